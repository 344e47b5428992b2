//! Replaces a block parameter that only ever takes one value, or itself, with that value.

use cranelift_entity::SecondaryMap;

use super::edit::retain_params;
use crate::analysis::{Cfg, incoming};
use crate::ir::{Function, Value};

pub fn remove_trivial_params(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let mut same = SecondaryMap::<Value, Option<Value>>::new();
    let mut removed = 0;
    loop {
        let before = removed;
        for &block in &cfg.order {
            for (index, &param) in function[block].params.iter().enumerate() {
                let resolve = |arg| std::iter::successors(Some(arg), |&arg| same[arg]).last();
                let args = incoming(function, &cfg, block).filter_map(|(_, edge)| resolve(edge.args[index]));
                if same[param].is_none()
                    && let Some(only) = the_only(args.filter(|&arg| arg != param))
                {
                    same[param] = Some(only);
                    removed += 1;
                }
            }
        }
        if removed == before {
            break;
        }
    }
    if removed > 0 {
        retain_params(function, &cfg, |param| same[param].is_none());
        function.replace_uses(&same);
    }
    removed > 0
}

/// The value, if they are all the same.
pub fn the_only(mut values: impl Iterator<Item = Value>) -> Option<Value> {
    values.next().filter(|&first| values.all(|other| other == first))
}

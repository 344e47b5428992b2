//! Finds accesses that together cover an array of small records, such as the four lanes of a `float4`.
//! They become a few wide accesses and shuffles.

use std::collections::HashMap;

use cranelift_entity::EntitySet;

use super::indices::scaled;
use crate::analysis::{Shape, Shapes};
use crate::ir::{Binary, Block, Elem, Function, Op, Value};

const MOST_FIELDS: i64 = 16;

/// An address without its constant part: a sum of scaled values.
type Terms = Vec<(Value, i64)>;

/// Each is all loads or all stores, in the order of their addresses. Nothing between them disturbs them,
/// so the loads may all happen with the first, and the stores with the last.
pub fn find(function: &Function, block: Block, shapes: &Shapes, small: &EntitySet<Value>) -> Vec<Vec<Value>> {
    let mut records = Vec::new();
    let mut open: HashMap<(Terms, Elem, bool), Vec<(i64, Value)>> = HashMap::new();
    for &value in &function[block].body {
        let inst = &function[value];
        let (elem, is_store) = match inst.op {
            Op::Load(access) if !access.volatile => (inst.ty.elem, false),
            Op::Store(access) if !access.volatile => (function[inst.args[1]].ty.elem, true),
            ref op => {
                open.retain(|_, _| !op.has_effect());
                continue;
            }
        };
        let (mut terms, size) = (Terms::new(), elem.bytes() as i64);
        let offset = expand(function, small, inst.args[0], 1, &mut terms, 8);
        let key = (terms, elem, is_store);
        open.retain(|other, _| *other == key || !is_store && !other.2);
        let count = match shapes[inst.args[0]] {
            Shape::Strided(stride) if stride % size == 0 && (2..=MOST_FIELDS).contains(&(stride / size)) => {
                stride / size
            }
            _ => continue,
        };
        let fields = open.entry(key).or_default();
        fields.push((offset, value));
        if fields.len() as i64 == count {
            let mut fields = std::mem::take(fields);
            fields.sort();
            if fields.windows(2).all(|pair| pair[1].0.wrapping_sub(pair[0].0) == size) {
                records.push(fields.into_iter().map(|(_, value)| value).collect());
            }
        }
    }
    records
}

/// Adds the terms of `value * scale`, and gives its constant part.
fn expand(
    function: &Function,
    small: &EntitySet<Value>,
    value: Value,
    scale: i64,
    terms: &mut Terms,
    depth: u32,
) -> i64 {
    let inst = &function[value];
    let mut deeper =
        |value, by: i64| expand(function, small, value, scale.wrapping_mul(by), terms, depth - 1);
    match (&inst.op, scaled(function, value)) {
        (&Op::Const(bits), _) => return inst.ty.elem.signed(bits).wrapping_mul(scale),
        _ if depth == 0 => {}
        (_, Some((factor, by))) => return deeper(factor, by),
        (Op::PtrAdd | Op::Binary { op: Binary::Add, .. }, _) => {
            return deeper(inst.args[0], 1).wrapping_add(deeper(inst.args[1], 1));
        }
        _ if small.contains(value) => return deeper(inst.args[0], 1),
        _ => {}
    }
    terms.push((value, scale));
    0
}

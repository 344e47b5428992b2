//! Lays out the private arrays of many work-items.
//!
//! An array that is only indexed, always for elements of one size, is *interleaved*: element 0 of every item
//! comes first, then element 1. The same index in all lanes is then one vector.

use cranelift_entity::SecondaryMap;

use crate::analysis::Cfg;
use crate::back::cpu::frame::LINE;
use crate::ir::{Binary, Function, Op, Ty, Value};
use crate::split::Split;

#[derive(Debug, Clone, Copy)]
pub struct Array {
    /// From one work-item's start to that of the next.
    pub stride: u64,
    /// For all work-items.
    pub bytes: u64,
    pub align: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Use {
    None,
    Elements(u64),
    Other,
}

/// Gives an array for each `Alloca`, with room for so many items, and rewrites offsets into those that it interleaves.
pub fn lay_out(split: &mut Split, items: u64) -> Vec<Array> {
    let declared: Vec<_> = split.private_arrays().collect();
    let mut uses = vec![Use::None; declared.len()];
    let owners: Vec<_> = split.regions.values().map(|region| trace(region, &mut uses)).collect();
    // An odd number of cache lines between elements spreads them over all sets of the cache.
    let pitch = |element: u64| ((items * element).div_ceil(LINE) | 1) * LINE / element;
    let element_of = |array: usize| match uses[array] {
        Use::Elements(element) if declared[array].align >= element => Some(element),
        _ => None,
    };
    for (region, owners) in split.regions.values_mut().zip(owners) {
        scale_offsets(region, |pointer| owners[pointer].and_then(element_of).map(pitch));
    }
    let arrays = declared.iter().enumerate().map(|(array, own)| {
        let (size, align) = (own.stride(), own.align);
        match element_of(array) {
            Some(element) => Array { stride: element, bytes: size * pitch(element), align },
            None => Array { stride: size, bytes: size * items, align },
        }
    });
    arrays.collect()
}

/// Notes how each array is used, and gives the array that each pointer is into.
fn trace(region: &Function, uses: &mut [Use]) -> SecondaryMap<Value, Option<usize>> {
    let mut owners = SecondaryMap::<Value, Option<usize>>::new();
    region.private_arrays().enumerate().for_each(|(array, own)| owners[own.start] = Some(array));
    let mut note = |owner: Option<usize>, new: Use| {
        if let Some(old) = owner.map(|array| &mut uses[array]) {
            *old = if [Use::None, new].contains(old) { new } else { Use::Other };
        }
    };
    for block in Cfg::new(region).order {
        for &value in &region[block].body {
            let inst = &region[value];
            for (index, &arg) in inst.args.iter().enumerate() {
                let (access, size) = match (&inst.op, index) {
                    (Op::PtrAdd, 0) => {
                        owners[value] = owners[arg];
                        continue;
                    }
                    (Op::Load(access), 0) => (Some(access), inst.ty.bytes()),
                    (Op::Store(access), 0) => (Some(access), region[inst.args[1]].ty.bytes()),
                    _ => (None, 0),
                };
                let is_element = access.is_some_and(|access| access.align >= size);
                note(owners[arg], if is_element { Use::Elements(size) } else { Use::Other });
            }
        }
        region[block].end.operands().for_each(|operand| note(owners[operand], Use::Other));
    }
    owners
}

fn scale_offsets(region: &mut Function, factor_of: impl Fn(Value) -> Option<u64>) {
    for block in Cfg::new(region).order {
        for value in std::mem::take(&mut region.blocks[block].body) {
            if let (Op::PtrAdd, Some(factor)) = (&region[value].op, factor_of(value)) {
                let factor = region.append(block, Op::Const(factor), &[], Ty::I64, None);
                let args = [region[value].args[1], factor];
                region.insts[value].args[1] =
                    region.append(block, Op::binary(Binary::Mul), &args, Ty::I64, None);
            }
            region.blocks[block].body.push(value);
        }
    }
}

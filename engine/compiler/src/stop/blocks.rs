//! Lets a kernel that was written for whole buffers run on a block of each.

use cranelift_entity::SecondaryMap;

use crate::ir::{Function, Op, Space, Ty};
use crate::pass::edit::add_kernel_param;

/// Makes the kernel take a `ulong` for each buffer, in their order. It is added to the buffer's address, and so is
/// minus the offset at which the block begins.
pub fn allow_blocks(kernel: &mut Function) {
    let is_buffer = |ty| ty == Ty::ptr(Space::Global) || ty == Ty::ptr(Space::Constant);
    let buffers =
        Vec::from_iter(kernel.params().iter().copied().filter(|&param| is_buffer(kernel[param].ty)));
    let (mut wholes, mut prologue) = (SecondaryMap::new(), Vec::new());
    for (index, block) in buffers.into_iter().enumerate() {
        let bias = add_kernel_param(kernel, &format!("bias{index}"), Ty::I64);
        let whole = kernel.create(Op::PtrAdd, &[block, bias], kernel[block].ty, None);
        wholes[block] = Some(whole);
        prologue.push((whole, block));
    }
    kernel.replace_uses(&wholes);
    prologue.iter().for_each(|&(whole, block)| kernel.insts[whole].args[0] = block);
    kernel.blocks[kernel.entry].body.splice(..0, prologue.into_iter().map(|(whole, _)| whole));
}

//! The thread-based way to keep barriers: each work-item has a stack, and hands over to the next at
//! every barrier, without a system call.

// Built code calls back with a raw pointer, and is left in the middle after a fault.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;

use clferry_compiler::cpu::abi::{Fault, Status};
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::trap;
use super::workspace::Stack;

type Barrier = u32;
type Item<'stack> = Coroutine<(), Barrier, Status, &'stack mut Stack>;

/// Runs one group with a work-item on each stack. `item` gets its index, and the context for [`barrier`].
pub fn run_group(stacks: &mut [Stack], item: &impl Fn(u64, *mut c_void) -> Status) -> Option<Fault> {
    let mut items = Vec::with_capacity(stacks.len());
    for (index, stack) in (0..).zip(stacks) {
        let body =
            move |yielder: &Yielder<(), Barrier>, ()| item(index, ptr::from_ref(yielder).cast_mut().cast());
        // SAFETY: every coroutine ends or is reset before this function returns, and so before `item` goes.
        items.push((stack.end(), unsafe { Coroutine::with_stack_unchecked(stack, body) }));
    }
    let fault = take_turns(&mut items).err();
    for (_, item) in &mut items {
        // SAFETY: built code has no destructors to run, and cannot be unwound.
        unsafe { item.force_reset() };
    }
    fault
}

fn take_turns(items: &mut [(usize, Item)]) -> Result<(), Fault> {
    loop {
        let mut stops = items.iter_mut().map(|(end, item)| match trap::guarded(*end, || item.resume(())) {
            CoroutineResult::Yield(barrier) => Ok(Some(barrier)),
            CoroutineResult::Return(status) => status.fault().map_or(Ok(None), Err),
        });
        let first = stops.next().unwrap_or(Ok(None))?;
        for stop in stops {
            let stop = stop?;
            if let Some(barrier) = first.or(stop).filter(|_| stop != first) {
                return Err(Fault::DivergentBarrier(barrier));
            }
        }
        if first.is_none() {
            return Ok(());
        }
    }
}

/// # Safety
/// `context` is what [`run_group`] gave the calling work-item.
pub unsafe extern "C" fn barrier(context: *mut c_void, barrier: Barrier) {
    // SAFETY: the yielder lives as long as its work-item.
    unsafe { &*context.cast::<Yielder<(), Barrier>>() }.suspend(barrier);
}

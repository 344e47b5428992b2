//! The memory that one worker runs kernels in. It grows to the largest kernel's needs, and stays.

// corosensei has to take a stack's bounds on trust.
#![allow(unsafe_code)]

use std::io;
use std::num::NonZeroUsize;

use corosensei::stack::StackPointer;

use super::memory::{Mapping, PAGE};

/// For the callbacks, on top of what built code says it needs. Untouched pages cost nothing.
const STACK_MARGIN: usize = 256 << 10;
const SIGNAL_STACK: usize = 128 << 10;
const CACHE_LINE: usize = 64;

pub struct Workspace {
    scratch: Mapping,
    stacks: Vec<Stack>,
    signal_stack: Mapping,
}

impl Workspace {
    pub fn new() -> io::Result<Self> {
        let (scratch, signal_stack) = (Mapping::lazy(*PAGE)?, Mapping::stack(SIGNAL_STACK)?);
        Ok(Self { scratch, stacks: Vec::new(), signal_stack })
    }

    pub fn signal_stack(&self) -> &Mapping {
        &self.signal_stack
    }

    /// Scratch of at least `scratch_bytes`, and `count` stacks of at least `stack_bytes`.
    pub fn provide(
        &mut self,
        scratch_bytes: usize,
        count: usize,
        stack_bytes: usize,
    ) -> io::Result<(*mut u8, &mut [Stack])> {
        if self.scratch.size() < scratch_bytes {
            self.scratch = Mapping::lazy(scratch_bytes)?;
        }
        let stack_bytes = (stack_bytes + STACK_MARGIN).next_multiple_of(*PAGE);
        if self.stacks.last().is_some_and(|smallest| smallest.pages.size() < stack_bytes) {
            self.stacks.clear();
        }
        let stack_bytes = self.stacks.last().map_or(stack_bytes, |stack| stack.pages.size());
        for index in self.stacks.len()..count {
            self.stacks.push(Stack { pages: Mapping::stack(stack_bytes)?, skew: index * CACHE_LINE % *PAGE });
        }
        Ok((self.scratch.start(), &mut self.stacks[..count]))
    }
}

pub struct Stack {
    pages: Mapping,
    /// Keeps the tops of many stacks out of one cache set.
    skew: usize,
}

impl Stack {
    /// The lowest address that may be used.
    pub fn end(&self) -> usize {
        self.pages.start().expose_provenance()
    }
}

// SAFETY: the pages are this stack's alone, the base is aligned, and a guard page lies at the limit.
unsafe impl corosensei::stack::Stack for Stack {
    fn base(&self) -> StackPointer {
        pointer(self.end() + self.pages.size() - self.skew)
    }

    fn limit(&self) -> StackPointer {
        pointer(self.end() - *PAGE)
    }
}

fn pointer(address: usize) -> StackPointer {
    NonZeroUsize::new(address).unwrap_or(NonZeroUsize::MIN)
}

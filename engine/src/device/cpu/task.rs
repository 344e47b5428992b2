//! One call of a task. OpenMP brings its own threads.

// Calls into built code cannot be checked.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use super::memory::Span;
use super::queue::Task;
use super::trap;
use super::workspace::Workspace;

/// What a C program's main thread usually has, eight times over. Untouched pages cost nothing.
const STACK_BYTES: usize = 64 << 20;

pub struct Call {
    pub library: Arc<libloading::Library>,
    pub name: Arc<str>,
    pub block: Vec<u64>,
    /// The block holds their addresses.
    pub _buffers: Vec<Span>,
}

impl Task for Call {
    fn name(&self) -> String {
        format!("the task {}", self.name)
    }

    fn units(&self) -> u64 {
        1
    }

    fn run(&self, _: Range<u64>, workspace: &mut Workspace) -> Result<(), String> {
        let (_, stacks) =
            workspace.provide(0, 1, STACK_BYTES).map_err(|error| format!("it has no stack: {error}"))?;
        // SAFETY: clferry wrote the entry, with this type. What the task does with its buffers is up to its author.
        unsafe {
            let entry = self
                .library
                .get::<unsafe extern "C" fn(*const u64) -> u64>(clferry_compiler::task::symbol(&self.name));
            let entry = *entry.map_err(|error| error.to_string())?;
            trap::guarded(stacks[0].end(), || {
                corosensei::on_stack(&mut stacks[0], || entry(self.block.as_ptr()))
            });
            nix::libc::fflush(ptr::null_mut());
        }
        Ok(())
    }
}

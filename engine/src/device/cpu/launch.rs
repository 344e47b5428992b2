//! One launch: its arguments as built code reads them, and the calls into that code.

// Calls into built code cannot be checked.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use clferry_compiler::cpu::abi::{ALIGNMENT, Dispatch};
use clferry_compiler::cpu::{KernelLayout, Passing, host_functions};
use clferry_protocol::{Arg, View};

use super::library::Entry;
use super::memory::Span;
use super::program::{Build, Code};
use super::queue::Task;
use super::shape::Grid;
use super::workspace::Workspace;
use super::{threads, trap};
use crate::device::{calling, printf};

/// Well above what sharing an empty launch among many workers takes.
const LONG: Duration = Duration::from_micros(100);

pub struct Launch {
    pub arguments: Arguments,
    pub dimensions: u8,
    /// Their groups are numbered one grid after the other. There is at least one.
    pub grids: Vec<(Grid, Arc<Build>)>,
}

pub struct Arguments {
    block: Vec<Line>,
    /// The block holds their addresses.
    _buffers: Vec<Span>,
    /// Where in the block the offsets of `local` arguments lie. They count from the first of them.
    locals: Vec<usize>,
    local_bytes: u64,
}

#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Line([u8; ALIGNMENT]);

const _: () = assert!(align_of::<Line>() == ALIGNMENT);

impl Arguments {
    pub fn new(
        kernel: &KernelLayout,
        args: &[Arg],
        span: impl Fn(View) -> Result<Span, String>,
    ) -> Result<Self, String> {
        let mut block = vec![Line([0; ALIGNMENT]); (kernel.args_bytes as usize).div_ceil(ALIGNMENT)];
        let mut buffers = Vec::new();
        let local_bytes =
            calling::lay_out(kernel, args, bytes(&mut block), |view| Ok(span(view)?.kept_in(&mut buffers)))?;
        let locals = kernel.params.iter().filter(|param| param.kind == Passing::Local);
        let locals = locals.map(|param| param.offset as usize).collect();
        Ok(Self { block, _buffers: buffers, locals, local_bytes })
    }

    /// The block with the `local` arguments moved behind the code's own scratch, if there are any.
    fn behind(&self, scratch_bytes: u64) -> Option<Vec<Line>> {
        let mut block = (!self.locals.is_empty()).then(|| self.block.clone())?;
        for &at in &self.locals {
            let offset = bytes(&mut block)[at..].first_chunk_mut()?;
            *offset = (u64::from_ne_bytes(*offset) + scratch_bytes).to_ne_bytes();
        }
        Some(block)
    }
}

fn bytes(block: &mut [Line]) -> &mut [u8] {
    // SAFETY: lines are bytes without padding.
    unsafe { std::slice::from_raw_parts_mut(block.as_mut_ptr().cast(), size_of_val(block)) }
}

impl Task for Launch {
    fn name(&self) -> String {
        format!("the kernel {}", self.grids[0].1.kernel().name)
    }

    fn units(&self) -> u64 {
        self.grids.iter().map(|(grid, _)| grid.group_count()).sum()
    }

    fn is_likely_long(&self) -> bool {
        self.grids[0].1.was_long.load(Relaxed)
    }

    fn took(&self, time: Duration) {
        // Every launch reads this cache line, so it is written only for news.
        if self.is_likely_long() != (time > LONG) {
            self.grids[0].1.was_long.store(time > LONG, Relaxed);
        }
    }

    fn get_ready(&self) -> Result<(), String> {
        self.grids.iter().try_for_each(|(_, build)| build.code().map(drop).map_err(ToString::to_string))
    }

    fn run(&self, mut groups: Range<u64>, workspace: &mut Workspace) -> Result<(), String> {
        for (grid, build) in &self.grids {
            let count = grid.group_count();
            if groups.start < groups.end.min(count) {
                let code = build.code().map_err(ToString::to_string)?;
                self.run_groups(grid, build.kernel(), code, groups.start..groups.end.min(count), workspace)?;
            }
            groups = groups.start.saturating_sub(count)..groups.end.saturating_sub(count);
        }
        Ok(())
    }
}

impl Launch {
    fn run_groups(
        &self,
        grid: &Grid,
        kernel: &KernelLayout,
        code: &Code,
        mut groups: Range<u64>,
        workspace: &mut Workspace,
    ) -> Result<(), String> {
        let (entry, layout) = (code.library.entry(), &code.layout);
        let stack_count = if matches!(entry, Entry::Item(_)) { grid.local.iter().product() } else { 1 };
        let scratch_bytes = layout.scratch_bytes.saturating_add(self.arguments.local_bytes);
        let (scratch, stacks) = workspace
            .provide(scratch_bytes as usize, stack_count as usize, layout.stack_bytes as usize)
            .map_err(|error| format!("there is no room for its private memory: {error}"))?;
        let moved = self.arguments.behind(layout.scratch_bytes);
        let dispatch = &Dispatch {
            args: moved.as_ref().unwrap_or(&self.arguments.block).as_ptr().cast(),
            num_groups: grid.groups,
            global_offset: grid.offset,
            work_dim: self.dimensions.into(),
            host_functions: host_functions(),
            printf: printf::print,
            printf_sink: ptr::from_ref(kernel).cast(),
            barrier: threads::barrier,
        };
        let fault = match entry {
            Entry::Groups(run) => {
                // SAFETY: the code was built for this kernel and local size, and the dispatch, the scratch
                // and the stack are as its layout asks. What the kernel's own pointers do is up to its author.
                let call = || unsafe { run(dispatch, groups.start, groups.end - groups.start, scratch) };
                trap::guarded(stacks[0].end(), || corosensei::on_stack(&mut stacks[0], call)).fault()
            }
            Entry::Item(run) => groups.find_map(|group| {
                // SAFETY: as above.
                threads::run_group(stacks, &|item, context| unsafe {
                    run(dispatch, group, item, scratch, context)
                })
            }),
        };
        fault.map_or(Ok(()), |fault| Err(calling::explain(fault, &layout.barriers)))
    }
}

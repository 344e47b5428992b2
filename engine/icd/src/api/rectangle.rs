//! Rectangular commands.
//!
//! The run takes strides on the program's side only. So gaps in a buffer cost a command for each stretch between them.
//! Where those are many and short, a kernel copies them instead, through a packed buffer if the host is involved.

use std::sync::{Arc, OnceLock};

use clferry_protocol::wire::{self, Action};
use clferry_protocol::{AllocationId, Arg, Launch, ProgramId, Range, View, Work};
use opencl_sys::*;

use super::buffer::{Allocation, Buffer};
use super::building;
use super::grid::Grid;
use super::program::Code;
use super::queue::{Events, Place, Queue, enqueue};
use crate::ffi::{In, Out};
use crate::schedule::Job;
use crate::state::{State, lock};
use crate::table::Id;
use crate::{Result, ensure};

const FEW_STRETCHES: u64 = 32;
/// Beside this many bytes, a command's own cost is small.
const LONG_STRETCH: u64 = 256 << 10;
/// The kernel's range is rounded up to this, so that the run can choose a good size of group.
const RANGE_MULTIPLE: u64 = 256;

/// Its type tells a read from a write.
pub trait HostPointer {
    const COMMAND: cl_command_type;

    fn address(self) -> u64;
}

impl HostPointer for Out {
    const COMMAND: cl_command_type = CL_COMMAND_READ_BUFFER_RECT;

    fn address(self) -> u64 {
        Out::address(self)
    }
}

impl HostPointer for In {
    const COMMAND: cl_command_type = CL_COMMAND_WRITE_BUFFER_RECT;

    fn address(self) -> u64 {
        In::address(self)
    }
}

/// A grid in a buffer, counted from the start of its allocation.
#[derive(Clone, Copy)]
struct Side {
    allocation: AllocationId,
    size: u64,
    grid: Grid,
}

impl Side {
    fn of(buffer: &Buffer, grid: Grid) -> Result<Self> {
        let View { allocation, offset, size } = buffer.view;
        Ok(Self { allocation, size: offset + size, grid: grid.within(offset, size)? })
    }

    fn rows(self, first: u64, count: u64) -> View {
        View {
            allocation: self.allocation,
            offset: self.grid.row_start(first),
            size: count * self.grid.region[0],
        }
    }
}

/// The first row of each stretch.
fn stretches(grid: Grid, rows_each: u64) -> impl Iterator<Item = u64> {
    (0..grid.rows()).step_by(rows_each as usize)
}

/// The program that copies, if it is worth having and can be had.
fn copier(grid: Grid, rows_each: u64) -> Option<ProgramId> {
    static COPIER: OnceLock<Option<Arc<Code>>> = OnceLock::new();
    let build = || {
        let source = include_str!("rectangle.cl").into();
        let request = wire::Build::Source {
            source,
            options: String::new(),
            folder: b"/".into(),
            headers: Vec::new(),
            only_compile: false,
        };
        building::ask(request).ok()?.ok()?.code
    };
    let is_worthwhile = grid.rows() / rows_each > FEW_STRETCHES && rows_each * grid.region[0] < LONG_STRETCH;
    is_worthwhile.then(|| COPIER.get_or_init(build).as_ref().map(|code| code.id))?
}

fn copy_by_kernel(program: ProgramId, from: Side, to: Side) -> Action {
    let layout = |side: Side| [side.grid.start, side.grid.row_pitch, side.grid.slice_pitch];
    let [width, height, _] = to.grid.region;
    let has_words = [layout(from), layout(to), [width; 3]].as_flattened().iter().all(|bytes| bytes % 4 == 0);
    let (kernel, unit) = if has_words { ("clferry_copy_uint", 4) } else { ("clferry_copy_uchar", 1) };
    let (count, value) = (to.grid.bytes() / unit, |number: u64| Arg::Value(number.to_le_bytes().into()));
    let mut args = Vec::new();
    for side in [from, to] {
        args.push(Arg::Buffer(View::whole(side.allocation, side.size)));
        args.extend(layout(side).map(|bytes| value(bytes / unit)));
    }
    args.extend([width / unit, height, count].map(value));
    let range = Range {
        dimensions: 1,
        offset: [0; 3],
        global: [count.next_multiple_of(RANGE_MULTIPLE), 1, 1],
        local: None,
    };
    Action::Work(Work::Launch(Launch { program, kernel: kernel.into(), range, args }))
}

/// Checks the call before anything is built or allocated for it, which cannot be done under the lock.
fn check_first<T>(queue: Id<Queue>, check: impl FnOnce(&State, Place) -> Result<T>) -> Result<(T, Place)> {
    let state = lock()?;
    let place = state.queues.get(queue)?.place;
    Ok((check(&state, place)?, place))
}

pub fn transfer<P: HostPointer>(
    queue: Id<Queue>,
    buffer: Id<Buffer>,
    blocking: cl_bool,
    origin: In<usize>,
    host_origin: In<usize>,
    region: In<usize>,
    row_pitch: usize,
    slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    pointer: P,
    events: Events,
) -> Result {
    let in_buffer = Grid::new(origin, region, row_pitch, slice_pitch);
    let on_host = Grid::new(host_origin, region, host_row_pitch, host_slice_pitch);
    let (mut job, address) = (Job::default(), pointer.address());
    let reads = P::COMMAND == CL_COMMAND_READ_BUFFER_RECT;
    let ((side, host), place) = check_first(queue, |state, place| {
        let buffer = job.uses(state, place.context, buffer)?;
        ensure(address != 0, CL_INVALID_VALUE)?;
        let grids = (Side::of(buffer, in_buffer?)?, on_host?.within(address, u64::MAX - address)?);
        buffer.check_host_access(reads, !reads).map(|()| grids)
    })?;
    let carry = |side: Side, first, count| match (side.rows(first, count), host.host_rows(first, count)) {
        (from, into) if reads => Action::Read { from, into },
        (to, from) => Action::Write { to, from },
    };
    let (grid, rows_each) = (side.grid, side.grid.adjacent_rows());
    let scratch = |program| Some((program, Allocation::new(grid.bytes(), place.device.slot).ok()?));
    if let Some((program, scratch)) = copier(grid, rows_each).and_then(scratch) {
        let packed = Side { allocation: scratch.0, size: grid.bytes(), grid: grid.packed() };
        job.until_sent.push(Arc::new(scratch));
        job.actions = match carry(packed, 0, grid.rows()) {
            read if reads => vec![copy_by_kernel(program, side, packed), read],
            write => vec![write, copy_by_kernel(program, packed, side)],
        };
    } else {
        job.actions.extend(stretches(grid, rows_each).map(|first| carry(side, first, rows_each)));
    }
    enqueue(queue, P::COMMAND, blocking, events, |_, _| Ok(job))
}

pub fn copy(
    queue: Id<Queue>,
    source: Id<Buffer>,
    target: Id<Buffer>,
    source_origin: In<usize>,
    target_origin: In<usize>,
    region: In<usize>,
    source_row_pitch: usize,
    source_slice_pitch: usize,
    target_row_pitch: usize,
    target_slice_pitch: usize,
    events: Events,
) -> Result {
    let mut job = Job::default();
    let ((from, to), _) = check_first(queue, |state, place| {
        let (source, target) =
            (job.uses(state, place.context, source)?, job.uses(state, place.context, target)?);
        let from = Side::of(source, Grid::new(source_origin, region, source_row_pitch, source_slice_pitch)?)?;
        Ok((from, Side::of(target, Grid::new(target_origin, region, target_row_pitch, target_slice_pitch)?)?))
    })?;
    let shares_a_pitch =
        from.grid.row_pitch == to.grid.row_pitch || from.grid.slice_pitch == to.grid.slice_pitch;
    ensure(source != target || shares_a_pitch, CL_INVALID_VALUE)?;
    ensure(from.allocation != to.allocation || !from.grid.overlaps(to.grid), CL_MEM_COPY_OVERLAP)?;

    let rows_each = from.grid.adjacent_rows().min(to.grid.adjacent_rows());
    let stretch =
        |first| Action::Work(Work::Copy { from: from.rows(first, rows_each), to: to.rows(first, rows_each) });
    job.actions = match copier(to.grid, rows_each) {
        Some(program) => vec![copy_by_kernel(program, from, to)],
        None => stretches(to.grid, rows_each).map(stretch).collect(),
    };
    enqueue(queue, CL_COMMAND_COPY_BUFFER_RECT, CL_FALSE, events, |_, _| Ok(job))
}

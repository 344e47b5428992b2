//! A stoppable kernel as a device has built it.

use std::ops::Range;
use std::sync::Arc;
use std::thread;

use clferry_compiler::stop::Stoppable;
use clferry_compiler::stop::abi::Slice;
use clferry_protocol::{Arg, Launch, ProgramId, Work};

use super::Launcher;
use super::board::{Board, MOST_FRESH};
use super::grid::Grid;
use super::route::{Route, Way};
use crate::device::{DeviceError, DeviceKind, Needs, Queue};

/// It miscompiles barriers under conditions, which every stoppable kernel has.
const POCL: &str = "Portable Computing Language";
/// Its threads have the usual stack of 8 MiB, and it crashes beyond that.
const MOST_BYTES_ON_POCL: u64 = 6 << 20;
/// On a CPU, each group that a stop leaves out still takes a moment to learn that.
pub const MOST_WAVES: u64 = 4096;
/// Unstarted groups in a shorter row than this many waves are queued one by one, so that a slice has enough.
pub const STRAY_WAVES: u64 = 16;
/// What slots may take so that all groups of a kernel that spins can be suspended at once.
const MOST_BYTES_FOR_SPINNERS: u64 = 256 << 20;

pub struct Code {
    pub starting: ProgramId,
    pub resuming: ProgramId,
    pub grid: Grid,
    /// What the device is told. It is 1 for serial code.
    local: [u64; 3],
    pub width: u64,
    pub source: Arc<Stoppable>,
    pub marks: Option<u64>,
    pub may_wait: bool,
}

impl Code {
    pub fn build(launcher: &Launcher, launch: &Launch, route: &Route) -> Result<Self, DeviceError> {
        let (device, grid) = (&launcher.device, route.grid(launch));
        let refused = |cause: &str| DeviceError::Refused {
            device: device.info().id.clone(),
            action: format!("slice {}", launch.kernel),
            cause: cause.into(),
        };
        let Way::Slices { ref code, marks, may_wait } = route.way else {
            return Err(refused("it is not stoppable"));
        };
        if grid.count() >= u32::MAX.into() {
            return Err(refused("it has 2^32 work-groups or more"));
        }
        let Stoppable { starting, resuming, serial, slot_bytes, .. } = &**code;
        let (starting, resuming, local) = match device.info().kind {
            DeviceKind::Other if device.info().platform == POCL => match *slot_bytes {
                ..=MOST_BYTES_ON_POCL => (serial, serial, [1; 3]),
                _ => return Err(refused("a work-group's private memory would overflow PoCL's stack")),
            },
            // These gain nothing from the simpler kernel, and build slowly.
            DeviceKind::Other | DeviceKind::Ve => (resuming, resuming, grid.local),
            _ => (starting, resuming, grid.local),
        };
        let build = |source: &str| {
            let program = launcher.programs.get(launch.program, source, &route.options)?;
            let local_memory_bytes =
                super::local_memory(launch, device.local_memory(program, &launch.kernel)?);
            Needs { local_memory_bytes, ..Needs::default() }.check(device.info())?;
            device.foresee(program, &[(launch.kernel.clone(), row_of(launch, local, 1))]).map(|()| program)
        };
        let (starting, resuming) = if launcher.programs.has(launch.program, resuming, &route.options) {
            (build(starting), build(resuming))
        } else {
            thread::scope(|scope| {
                let other = scope.spawn(|| build(starting));
                let resuming = build(resuming);
                (other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), resuming)
            })
        };
        let (width, source) = (launcher.tempo.lock().width(&grid), code.clone());
        Ok(Self { starting: starting?, resuming: resuming?, grid, local, width, source, marks, may_wait })
    }

    /// Launches it with the flag up, which runs nothing, since drivers leave work until a kernel's first launch.
    pub fn rehearse(&self, launcher: &Launcher, launch: &Launch) -> Result<(), DeviceError> {
        let mut board = self.board(launcher, 0)?;
        board.bar()?;
        // PoCL builds a kernel anew for a range of many work-items.
        for groups in [1, self.grid.count().min(MOST_FRESH).min(MOST_WAVES * self.width)] {
            let work = self.work(launch, self.resuming, &board, (0, 0..groups), 1);
            launcher.device.submit(Queue::Side, &work)?.wait()?;
        }
        launcher.boards.lock().push(board);
        Ok(())
    }

    /// With a slot for each group that can be in flight. If memory is short there are fewer, and slices are narrower.
    pub fn board(&self, launcher: &Launcher, suspended: u64) -> Result<Board, DeviceError> {
        let strays = if launcher.tempo.lock().is_gpu() { self.width } else { 2 * STRAY_WAVES * self.width };
        let spinners =
            if self.may_wait { MOST_BYTES_FOR_SPINNERS / self.source.slot_bytes.max(1024) } else { 0 };
        let mut count = (suspended + 2 * self.width + strays).max(spinners).min(self.grid.count()) as u32;
        let idle = launcher.boards.lock().pop().filter(|board| board.holds(count, self.source.slot_bytes));
        if let Some(mut board) = idle {
            return board.clear(count, self.source.slot_bytes).map(|()| board);
        }
        loop {
            match Board::new(&launcher.device, count, self.source.slot_bytes) {
                Err(DeviceError::Full { .. }) if u64::from(count) > suspended.max(1) => {
                    count = (count / 2).max(suspended as u32);
                }
                board => return board,
            }
        }
    }

    pub fn work(
        &self,
        launch: &Launch,
        program: ProgramId,
        board: &Board,
        groups: (usize, Range<u64>),
        budget: u32,
    ) -> Work {
        let (queued, fresh) = groups;
        let slice =
            Slice { queued: queued as u32, first_fresh: fresh.start as u32, slots: board.count, budget };
        let own = [
            self.grid.extent([0; 3]),
            Arg::Value(slice.to_bytes()),
            Arg::Buffer(board.control),
            Arg::Buffer(board.slots),
        ];
        Work::Launch(Launch {
            program,
            kernel: launch.kernel.clone(),
            range: row_of(launch, self.local, queued as u64 + fresh.end - fresh.start),
            args: launch.args.iter().cloned().chain(own).collect(),
        })
    }
}

fn row_of(launch: &Launch, local @ [x, y, z]: [u64; 3], groups: u64) -> clferry_protocol::Range {
    clferry_protocol::Range { offset: [0; 3], global: [groups * x, y, z], local: Some(local), ..launch.range }
}

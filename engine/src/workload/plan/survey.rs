//! A dry walk through the steps, which finds faults and the largest launches before anything runs.

use clferry_protocol::{AllocationId, Launch, Range, Work};

use super::position::{MAX_IDLE_TURNS, idles};
use super::{Plan, Position};
use crate::document::Fault;
use crate::workload::WorkloadError;
use crate::workload::expr::Turn;
use crate::workload::syntax::{Action, Block, Repeat, Step};

/// How many steps are tried in full. Beyond them, only the first and last turn of a loop are.
const BUDGET: i64 = 200_000;
/// How many of a step's launches are noted. A device may build a kernel for each.
const MOST_SAMPLES: usize = 32;

/// The most that the launches of one kernel step ask for.
#[derive(Debug, Clone, Default)]
pub(super) struct Peak {
    pub local_bytes: u64,
    pub group_size: u64,
    pub group_extent: [u64; 3],
    /// The first few that differ in their local size or, without one, in their global size.
    pub samples: Vec<Launch>,
}

impl Peak {
    fn include(&mut self, launch: &Launch) {
        self.local_bytes = self.local_bytes.max(crate::launch::local_memory(launch, 0));
        let group = launch.range.local.unwrap_or([1; 3]);
        self.group_size = self.group_size.max(group.iter().product());
        self.group_extent = [0, 1, 2].map(|axis| self.group_extent[axis].max(group[axis]));
        let shape = |range: &Range| range.local.ok_or(range.global);
        let is_new = || self.samples.iter().all(|known| shape(&known.range) != shape(&launch.range));
        if self.samples.len() < MOST_SAMPLES && is_new() {
            self.samples.push(launch.clone());
        }
    }
}

/// One peak for each kernel step.
pub(super) fn survey(plan: &Plan) -> Result<Vec<Peak>, WorkloadError> {
    let origin = Position::origin(plan.buffers.len());
    let peaks = vec![Peak::default(); plan.calls.len()];
    let mut survey = Survey { plan, names: origin.names(), loops: Vec::new(), peaks, budget: 0, floor: 0 };
    let steps = &plan.syntax().steps.steps;
    // An equal share each, so that one long loop does not leave the others untried.
    let share = BUDGET / steps.iter().filter_map(Step::as_repeat).count().max(1) as i64;
    for (index, step) in steps.iter().enumerate() {
        (survey.budget, survey.floor) = (share, -share.max(100));
        survey.step(index, step).map_err(|fault| plan.report_at(fault, &survey.loops))?;
    }
    Ok(survey.peaks)
}

struct Survey<'a> {
    plan: &'a Plan,
    names: &'a [AllocationId],
    loops: Vec<Turn>,
    peaks: Vec<Peak>,
    budget: i64,
    /// Where last turns are given up too: in a deep nest, even two turns a loop multiply.
    floor: i64,
}

/// Each method tells whether it met any work.
impl Survey<'_> {
    fn block(&mut self, block: &Block) -> Result<bool, Fault> {
        block
            .steps
            .iter()
            .enumerate()
            .try_fold(false, |busy, (index, step)| Ok(self.step(index, step)? || busy))
    }

    fn step(&mut self, index: usize, step: &Step) -> Result<bool, Fault> {
        self.budget -= 1;
        if let Some(repeat) = step.as_repeat() {
            return self.repeat(index, repeat);
        }
        let work = self.plan.work(&step.action, &self.loops, self.names)?;
        if let (Action::Kernel(kernel), Some((_, Work::Launch(launch)))) = (&step.action, &work) {
            self.peaks[*kernel].include(launch);
        }
        Ok(work.is_some() || matches!(step.action, Action::Transpose { .. }))
    }

    fn repeat(&mut self, step: usize, repeat: &Repeat) -> Result<bool, Fault> {
        let turns = repeat.turns(&self.loops)?;
        if let Some(until) = &repeat.until {
            until.every(&self.loops)?;
        }
        let (mut turn, mut busy) = (0, false);
        while turn < turns {
            self.loops.push(Turn { step, turn });
            repeat.pace(&self.loops)?;
            busy |= self.block(&repeat.body)?;
            if let Some(until) = &repeat.until {
                self.plan.reads(until, &self.loops, self.names)?;
                until.condition.foresee(&self.loops)?;
            }
            self.loops.pop();
            turn = match self.budget {
                _ if !repeat.uses_index => turns,
                1.. => turn + 1,
                budget if budget > self.floor => (turn + 1).max(turns - 1),
                _ => turns,
            };
        }
        if !busy && !repeat.uses_index && turns > MAX_IDLE_TURNS { Err(idles(repeat)) } else { Ok(busy) }
    }
}

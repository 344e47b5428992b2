//! Where a run is in its workload, and how it moves on.

use std::time::Duration;

use clferry_protocol::{AllocationId, DeviceSlot, View, Work};
use serde::{Deserialize, Serialize};

use super::{Joint, Plan};
use crate::document::Fault;
use crate::workload::BufferInfo;
use crate::workload::WorkloadError;
use crate::workload::expr::Turn;
use crate::workload::number::Number;
use crate::workload::syntax::{Action, Block, Repeat, Until};

/// The most turns in a row that may give a device nothing to do. No request is served among them.
pub(super) const MAX_IDLE_TURNS: u64 = 1_000_000;

/// Checkpoints store this, so its serialised form only ever gains optional fields.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Position {
    /// Outermost first.
    loops: Vec<Turn>,
    stage: Stage,
    /// What each buffer's name refers to, in the order of declaration.
    names: Vec<AllocationId>,
}

/// What comes next within the innermost loop, or outside of all.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    Pace,
    Step(usize),
    Until,
    Done,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Next {
    Work(DeviceSlot, Work),
    Joint(Joint),
    /// Read these for an `until`.
    Read(Vec<View>),
    /// The turn that starts now takes at least this long.
    Pace(Duration),
    Done,
}

impl Position {
    /// Before the first step, which may be a loop or a swap: only [`Plan::settle`] takes it.
    pub(super) fn origin(buffers: usize) -> Self {
        let names = (0..buffers as u32).map(AllocationId).collect();
        Self { loops: Vec::new(), stage: Stage::Step(0), names }
    }

    pub(super) fn names(&self) -> &[AllocationId] {
        &self.names
    }

    /// Starts the innermost loop's present turn.
    fn begin_turn(&mut self, repeat: &Repeat) -> Result<(), Fault> {
        repeat.pace(&self.loops)?;
        // Also a pace of zero, which is where the turn before it is waited out.
        self.stage = if repeat.pace.is_some() { Stage::Pace } else { Stage::Step(0) };
        Ok(())
    }

    /// Goes on to the innermost loop's next turn, or past the loop.
    fn end_turn(&mut self, repeat: &Repeat, leave: bool) -> Result<(), Fault> {
        let Some(Turn { step, turn }) = self.loops.pop() else { return Ok(()) };
        if leave {
            self.stage = Stage::Step(step + 1);
            return Ok(());
        }
        self.loops.push(Turn { step, turn: turn + 1 });
        self.begin_turn(repeat)
    }

    /// The number of the innermost loop's turns that are done once this one is, and the loops around it.
    fn turns_done(&self) -> (u64, &[Turn]) {
        self.loops.split_last().map_or((0, &[]), |(last, outer)| (last.turn + 1, outer))
    }
}

pub(crate) fn misplaced() -> WorkloadError {
    WorkloadError::new("the stored position does not belong to this workload")
}

impl Plan {
    pub(crate) fn start(&self) -> Position {
        self.start.clone()
    }

    /// What to do at this position.
    pub(crate) fn next(&self, at: &Position) -> Result<Next, WorkloadError> {
        let (block, repeat) = self.innermost(&at.loops).ok_or_else(misplaced)?;
        let next = match at.stage {
            Stage::Done => Ok(Some(Next::Done)),
            Stage::Pace => repeat.map(|repeat| repeat.pace(&at.loops).map(Next::Pace)).transpose(),
            Stage::Until => {
                let until = repeat.and_then(|repeat| repeat.until.as_ref());
                until.map(|until| self.reads(until, &at.loops, &at.names).map(Next::Read)).transpose()
            }
            Stage::Step(step) => {
                let action = &block.steps.get(step).ok_or_else(misplaced)?.action;
                let joint = || self.joint(action, &at.names).map(Next::Joint);
                let work = self.work(action, &at.loops, &at.names);
                work.map(|work| work.map(|(slot, work)| Next::Work(slot, work)).or_else(joint))
            }
        };
        next.map_err(|fault| self.report_at(fault, &at.loops))?.ok_or_else(misplaced)
    }

    /// Moves past what [`Self::next`] gave. `answers` are the bytes that a [`Next::Read`] asked for.
    /// An error leaves `at` as it was.
    pub(crate) fn advance(&self, at: &mut Position, answers: &[Vec<u8>]) -> Result<(), WorkloadError> {
        let mut moved = at.clone();
        match at.stage {
            Stage::Done => {}
            Stage::Pace => moved.stage = Stage::Step(0),
            Stage::Step(step) => moved.stage = Stage::Step(step + 1),
            Stage::Until => {
                let repeat =
                    self.innermost(&at.loops).and_then(|(_, repeat)| repeat).ok_or_else(misplaced)?;
                let until = repeat.until.as_ref().ok_or_else(misplaced)?;
                self.converged(repeat, until, at, answers)
                    .and_then(|converged| moved.end_turn(repeat, converged))
                    .map_err(|fault| self.report_at(fault, &moved.loops))?;
            }
        }
        *at = self.settle(moved)?;
        Ok(())
    }

    /// As [`Self::advance`], on the guess that every `until` loop takes all its turns.
    pub(crate) fn anticipate(&self, at: &mut Position) -> Result<(), WorkloadError> {
        let (Stage::Until, Some((_, Some(repeat)))) = (at.stage, self.innermost(&at.loops)) else {
            return self.advance(at, &[]);
        };
        let (mut moved, (done, outer)) = (at.clone(), at.turns_done());
        let ended = repeat.turns(outer).and_then(|turns| moved.end_turn(repeat, done >= turns));
        ended.map_err(|fault| self.report_at(fault, &at.loops))?;
        *at = self.settle(moved)?;
        Ok(())
    }

    /// The number of the kernel step that comes next, if one does.
    pub(crate) fn kernel_step(&self, at: &Position) -> Option<usize> {
        let Stage::Step(step) = at.stage else { return None };
        match self.innermost(&at.loops)?.0.steps.get(step)?.action {
            Action::Kernel(index) => Some(index),
            _ => None,
        }
    }

    /// The `timed` step that this position is in, by its place among the outermost steps.
    pub(crate) fn timed_step(&self, at: &Position) -> Option<usize> {
        at.loops.first().map(|outermost| outermost.step).filter(|&step| self.timed(step).is_some())
    }

    fn converged(
        &self,
        repeat: &Repeat,
        until: &Until,
        at: &Position,
        answers: &[Vec<u8>],
    ) -> Result<bool, Fault> {
        let (condition, (done, outer)) = (&until.condition, at.turns_done());
        let turns = || format!("{done} turn{}", if done == 1 { "" } else { "s" });
        let mut values = Vec::new();
        for (which, element) in condition.elements.iter().enumerate() {
            let BufferInfo { name, scalar, .. } = &self.buffers[element.buffer];
            let bytes = answers.get(which).filter(|bytes| bytes.len() as u64 == scalar.size());
            let bytes = bytes.ok_or_else(|| condition.span.fault(format!("`{name}` was not read")))?;
            let value = Number::decode(*scalar, bytes);
            if value.real().is_nan() {
                let index = element.index.evaluate(&at.loops)?;
                return Err(condition.span.fault(format!("`{name}[{index}]` is NaN after {}", turns())));
            }
            values.push(value);
        }
        let (holds, comparison) = condition.test(&at.loops, &values)?;
        if !holds && done >= repeat.turns(outer)? {
            let message = format!("the loop did not converge in {}: its last test was {comparison}", turns());
            return Err(condition.span.fault(message));
        }
        Ok(holds)
    }

    /// Goes through swaps and the edges of loops, up to something that the run must do.
    pub(super) fn settle(&self, mut at: Position) -> Result<Position, WorkloadError> {
        let mut idle_turns = 0;
        while let Stage::Step(step) = at.stage {
            let (block, repeat) = self.innermost(&at.loops).ok_or_else(misplaced)?;
            let moved = match (block.steps.get(step).map(|step| &step.action), repeat) {
                (Some(&Action::Swap(a, b)), _) => {
                    at.names.swap(a, b);
                    at.stage = Stage::Step(step + 1);
                    Ok(())
                }
                (Some(Action::Repeat(inner)), _) => enter(&mut at, step, inner),
                (Some(_), _) => break,
                (None, Some(repeat)) if idle_turns > MAX_IDLE_TURNS => Err(idles(repeat)),
                (None, Some(repeat)) => {
                    idle_turns += 1;
                    close_turn(&mut at, repeat)
                }
                (None, None) => return Ok(Position { stage: Stage::Done, ..at }),
            };
            moved.map_err(|fault| self.report_at(fault, &at.loops))?;
        }
        Ok(at)
    }

    /// The steps that `loops` lead to, and the loop that holds them.
    pub(super) fn innermost(&self, loops: &[Turn]) -> Option<(&Block, Option<&Repeat>)> {
        loops.iter().try_fold((&self.syntax().steps, None), |(block, _), at| {
            let repeat = block.steps.get(at.step)?.as_repeat()?;
            Some((&repeat.body, Some(repeat)))
        })
    }

    /// From 0 to 1. Unknown until the last outermost loop with an `until` has ended.
    pub(crate) fn progress(&self, at: &Position) -> Option<f64> {
        // A range of integers is narrowed level by level, so that rounding never moves it back.
        const WHOLE: u128 = 1 << 53;
        let (mut start, mut width) = (0, WHOLE);
        let mut narrow = |before: u64, part: u64, all: u64| {
            let all = u128::from(all.max(1));
            start += width * u128::from(before) / all;
            width = width * u128::from(part) / all;
        };
        let mut block = &self.syntax().steps;
        let step = match at.stage {
            Stage::Done => return Some(1.0),
            Stage::Pace => 0,
            Stage::Step(step) => step,
            Stage::Until => usize::MAX,
        };
        if at.loops.first().map_or(step, |outermost| outermost.step) < self.foreseeable_from {
            return None;
        }
        for (depth, turn) in at.loops.iter().enumerate() {
            let step = block.steps.get(turn.step)?;
            let repeat = step.as_repeat()?;
            narrow(step.weight_before, step.weight, block.weight);
            narrow(turn.turn, 1, repeat.turns(&at.loops[..depth]).ok()?);
            block = &repeat.body;
        }
        narrow(block.steps.get(step).map_or(block.weight, |step| step.weight_before), 0, block.weight);
        Some(start as f64 / WHOLE as f64)
    }

    /// What each name refers to at this position. A shape stays with its name.
    pub(crate) fn named(&self, at: &Position) -> Vec<(BufferInfo, AllocationId)> {
        self.buffers.iter().cloned().zip(at.names.iter().copied()).collect()
    }

    /// Refuses a position that this plan could not have reached. The other methods rely on it.
    pub(crate) fn validate(&self, at: &Position) -> Result<(), WorkloadError> {
        let mut sorted = at.names.clone();
        sorted.sort();
        let named = sorted == Position::origin(self.buffers.len()).names
            && at.names.iter().enumerate().all(|(name, id)| self.usage.may_refer(name, id.0 as usize));
        let within_count = |(depth, turn): (usize, &Turn)| {
            let repeat = self.innermost(&at.loops[..=depth]).and_then(|(_, repeat)| repeat);
            repeat.is_some_and(|repeat| repeat.turns(&at.loops[..depth]).is_ok_and(|turns| turn.turn < turns))
        };
        let finished_in_loop = at.stage == Stage::Done && !at.loops.is_empty();
        if !named || finished_in_loop || !at.loops.iter().enumerate().all(within_count) {
            return Err(misplaced());
        }
        // A step that fails to evaluate is still a place where a run can stand.
        match self.next(at) {
            Err(error) if error == misplaced() => Err(error),
            _ => Ok(()),
        }
    }
}

fn enter(at: &mut Position, step: usize, repeat: &Repeat) -> Result<(), Fault> {
    if repeat.turns(&at.loops)? == 0 {
        at.stage = Stage::Step(step + 1);
        return Ok(());
    }
    at.loops.push(Turn { step, turn: 0 });
    at.begin_turn(repeat)
}

fn close_turn(at: &mut Position, repeat: &Repeat) -> Result<(), Fault> {
    let (done, outer) = at.turns_done();
    let last = done >= repeat.turns(outer)?;
    match &repeat.until {
        Some(until) if last || done.is_multiple_of(until.every(outer)?) => {
            at.stage = Stage::Until;
            Ok(())
        }
        _ => at.end_turn(repeat, last),
    }
}

pub(super) fn idles(repeat: &Repeat) -> Fault {
    repeat.count.span.fault(format!("this loop makes over {MAX_IDLE_TURNS} turns in a row that hold no work"))
}

//! What a workload must keep to if its buffers are distributed, on any number of ranks.

use clferry_protocol::AllocationId;

use super::Plan;
use super::arguments::Bound;
use super::needs::Usage;
use crate::document::Fault;
use crate::workload::Reduction;
use crate::workload::syntax::{Action, Step, Syntax};

/// A step that all ranks take together.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Joint {
    Exchange(Vec<AllocationId>),
    Reduce(AllocationId),
    Transpose(Transpose),
}

/// `from` has so many rows and columns, of cells of so many bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Transpose {
    pub from: AllocationId,
    pub to: AllocationId,
    pub rows: u64,
    pub columns: u64,
    pub cell: u64,
}

/// A distributed buffer is cut along its first axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Rows {
    pub count: u64,
    pub bytes: u64,
    /// How many of its neighbours' rows a block holds on either side.
    pub ghosts: u64,
}

/// For each allocation, how the first step that may reduce it does so.
pub(super) fn reductions(syntax: &Syntax, usage: &Usage) -> Vec<Option<Reduction>> {
    let mut reductions = vec![None; syntax.buffers.len()];
    for step in syntax.steps.all() {
        if let Action::Reduce { buffer, with } = step.action
            && reductions[buffer].is_none()
        {
            let family = (0..reductions.len()).filter(|&allocation| usage.may_refer(buffer, allocation));
            family.for_each(|allocation| reductions[allocation] = Some(with));
        }
    }
    reductions
}

impl Plan {
    /// `None` if every rank has the whole buffer. Swaps keep this, so an allocation's index serves too.
    pub(super) fn rows(&self, buffer: usize) -> Option<Rows> {
        let (ghosts, info) = (self.syntax().buffers[buffer].ghosts?, &self.buffers[buffer]);
        let count = info.shape.first().copied().unwrap_or(1);
        Some(Rows { count, bytes: info.bytes / count, ghosts })
    }

    /// The distributed buffers among a kernel step's arguments.
    pub(super) fn distributed_args(&self, step: usize) -> impl Iterator<Item = usize> {
        let buffers = self.calls[step].args.iter().filter_map(Bound::buffer);
        buffers.filter(|&buffer| self.rows(buffer).is_some())
    }

    /// As some step reduces it, under any name that it may have.
    pub(crate) fn reduction(&self, allocation: AllocationId) -> Option<Reduction> {
        self.reductions[allocation.0 as usize]
    }

    pub(super) fn joint(&self, action: &Action, names: &[AllocationId]) -> Option<Joint> {
        Some(match *action {
            Action::Exchange(ref buffers) => Joint::Exchange(buffers.iter().map(|&it| names[it]).collect()),
            Action::Reduce { buffer, .. } => Joint::Reduce(names[buffer]),
            Action::Transpose { from, to } => {
                let info = &self.buffers[from];
                let &[rows, columns] = info.shape.first_chunk()?;
                let cell = info.bytes / rows / columns;
                Joint::Transpose(Transpose { from: names[from], to: names[to], rows, columns, cell })
            }
            _ => return None,
        })
    }

    pub(super) fn check_spread(&self) -> Result<(), Fault> {
        let syntax = self.syntax();
        if let Some(step) = syntax.kernels.iter().find(|step| step.is_placed())
            && syntax.is_spread()
        {
            let fault = step.name.span.fault("a workload that spans ranks can have no `on` and no `task`");
            return Err(fault.help("each rank has one device, which `--device` chooses"));
        }
        syntax.steps.all().into_iter().try_for_each(|step| self.check_step(step))
    }

    fn check_step(&self, step: &Step) -> Result<(), Fault> {
        let name = |buffer: usize| &self.buffers[buffer].name;
        let refuse = |message: String, help: &str| Err(step.span.fault(message).help(help));
        match step.action {
            Action::Swap(a, b) if self.rows(a) != self.rows(b) => refuse(
                format!("`{}` and `{}` are not distributed alike, so they cannot swap", name(a), name(b)),
                "give both the same `distributed`, `ghosts` and first length",
            ),
            Action::Exchange(ref buffers) => {
                match buffers.iter().find(|&&it| self.rows(it).is_none_or(|rows| rows.ghosts == 0)) {
                    Some(&bare) => refuse(
                        format!("`{}` has no ghosts to exchange", name(bare)),
                        "give it `\"distributed\": true` and `ghosts`",
                    ),
                    None => Ok(()),
                }
            }
            Action::Reduce { buffer, .. } if self.rows(buffer).is_some() => refuse(
                format!("`{}` is distributed, so no element of it is on two ranks", name(buffer)),
                "have a kernel add its block into a small buffer that is not distributed, and reduce that",
            ),
            Action::Reduce { buffer, with } if self.reduction(AllocationId(buffer as u32)) != Some(with) => {
                refuse(
                    format!("an earlier step reduces `{}` in another way", name(buffer)),
                    "take a buffer for each",
                )
            }
            Action::Transpose { from, to } => self.check_transpose(step, from, to),
            Action::Kernel(index) => self.check_launch(index),
            _ => Ok(()),
        }
    }

    fn check_transpose(&self, step: &Step, from: usize, to: usize) -> Result<(), Fault> {
        let (source, target) = (&self.buffers[from], &self.buffers[to]);
        let mut wanted = source.shape.clone();
        let message = if wanted.len() < 2 {
            format!("`{}` needs a `shape` of two or more axes to be transposed", source.name)
        } else {
            wanted.swap(0, 1);
            if (source.scalar, &wanted) != (target.scalar, &target.shape) {
                format!(
                    "`{}` must have the type `{}` and the shape {wanted:?}",
                    target.name,
                    source.scalar.name()
                )
            } else if self.rows(from).is_some() != self.rows(to).is_some() {
                format!("of `{}` and `{}`, both or neither must be distributed", source.name, target.name)
            } else {
                return Ok(());
            }
        };
        Err(step.span.fault(message))
    }

    fn check_launch(&self, index: usize) -> Result<(), Fault> {
        let step = &self.syntax().kernels[index];
        match self.distributed_args(index).next() {
            Some(buffer) if step.is_shared => Err(step.args.span.fault(format!(
                "any rank may run any part of a `shared` launch, so `{}` cannot be distributed",
                self.buffers[buffer].name
            ))),
            _ => Ok(()),
        }
    }
}

//! Turns a step into a command, given the loop indices and what each name refers to.

use std::time::Duration;

use clferry_protocol::{AllocationId, Arg, DeviceSlot, Launch, ProgramId, Range, View, Work};

use super::Plan;
use super::arguments::Bound;
use crate::device::TASKS;
use crate::document::{Fault, Spanned};
use crate::workload::BufferInfo;
use crate::workload::expr::{Expr, Turn};
use crate::workload::syntax::{Action, Kernel, Repeat, Until};

impl Plan {
    /// `None` for a step that is no command.
    pub(super) fn work(
        &self,
        action: &Action,
        loops: &[Turn],
        names: &[AllocationId],
    ) -> Result<Option<(DeviceSlot, Work)>, Fault> {
        let whole = |buffer: usize| View::whole(names[buffer], self.buffers[buffer].bytes);
        Ok(Some(match *action {
            Action::Repeat(_) | Action::Swap(..) => return Ok(None),
            Action::Exchange(_) | Action::Reduce { .. } | Action::Transpose { .. } => return Ok(None),
            Action::Copy { from, to } => {
                (self.usage.home(to), Work::Copy { from: whole(from), to: whole(to) })
            }
            Action::Fill { buffer, ref value } => {
                let scalar = self.buffers[buffer].scalar;
                let mut pattern = vec![0; scalar.size() as usize];
                value.encode(loops, scalar, &mut pattern)?;
                (self.usage.home(buffer), Work::Fill { to: whole(buffer), pattern })
            }
            Action::Kernel(index) => {
                let (step, call) = (&self.syntax().kernels[index], &self.calls[index]);
                let range = self.range_of(index, loops)?;
                let mut args = Vec::with_capacity(call.args.len());
                for arg in &call.args {
                    args.push(match arg {
                        Bound::Buffer { buffer, .. } => Arg::Buffer(whole(*buffer)),
                        Bound::Local(bytes) => Arg::Local(bytes.count(loops, "a size of local memory", 1)?),
                        Bound::Value(template) => Arg::Value(template.evaluate(loops)?),
                    });
                }
                let program = if step.is_task() { TASKS } else { ProgramId(0) };
                let launch = Launch { program, kernel: call.kernel.clone(), range, args };
                (step.on.slots[0], Work::Launch(launch))
            }
        }))
    }

    pub(super) fn range_of(&self, step: usize, loops: &[Turn]) -> Result<Range, Fault> {
        range(&self.syntax().kernels[step], self.calls[step].required_group, loops)
    }

    /// The elements that an `until` reads.
    pub(super) fn reads(
        &self,
        until: &Until,
        loops: &[Turn],
        names: &[AllocationId],
    ) -> Result<Vec<View>, Fault> {
        let views = until.condition.elements.iter().map(|element| {
            let buffer = &self.buffers[element.buffer];
            let size = buffer.scalar.size();
            let offset = index_into(buffer, &element.index, loops)? * size;
            Ok(View { allocation: names[element.buffer], offset, size })
        });
        views.collect()
    }
}

pub(super) fn index_into(buffer: &BufferInfo, index: &Expr, loops: &[Turn]) -> Result<u64, Fault> {
    let (name, count) = (&buffer.name, buffer.count());
    match index.count(loops, "an index", 0)? {
        at if at < count => Ok(at),
        at => Err(index
            .span
            .fault(format!("the index {at} is past the end of `{name}`, whose count is {count}"))),
    }
}

fn range(step: &Kernel, required: Option<[u64; 3]>, loops: &[Turn]) -> Result<Range, Fault> {
    let sizes = |exprs: &Spanned<Vec<Expr>>, what, least| {
        let mut sizes = [least; 3];
        for (size, expr) in sizes.iter_mut().zip(&exprs.value) {
            *size = expr.count(loops, what, least)?;
        }
        Ok::<_, Fault>(sizes)
    };
    let global = sizes(&step.global, "a global size", 1)?;
    if global.into_iter().try_fold(1, u64::checked_mul).is_none() {
        return Err(step.global.span.fault("overflow: the number of work-items does not fit 64 bits"));
    }
    let offset = step.offset.as_ref().map_or(Ok([0; 3]), |offset| sizes(offset, "an offset", 0))?;
    let given = step.local.as_ref().map(|local| sizes(local, "a local size", 1)).transpose()?;
    let local = given.or(required);
    let place = step.local.as_ref().unwrap_or(&step.global);
    let requirement = |group| format!("`{}` requires work-groups of {group:?}", step.name.value);
    if let (Some(given), Some(required)) = (given, required)
        && given != required
    {
        let message = format!("{}, and this step gives {given:?}", requirement(required));
        return Err(place.span.fault(message).help("leave `local` out to take the required size"));
    }
    if let Some(local) = local
        && let Some(axis) = (0..3).find(|&axis| !global[axis].is_multiple_of(local[axis]))
    {
        let span = place.value.get(axis).map_or(place.span, |expr| expr.span);
        let (global, size) = (global[axis], local[axis]);
        let fault = span.fault(format!("the local size {size} does not divide the global size {global}"));
        return Err(match given {
            Some(_) => {
                fault.help(format!("write `roundup(..., {size})`, and let extra work-items do nothing"))
            }
            None => fault.help(requirement(local)),
        });
    }
    Ok(Range { dimensions: step.global.value.len() as u8, offset, global, local })
}

impl Repeat {
    /// `outer` are the loops around this one.
    pub(super) fn turns(&self, outer: &[Turn]) -> Result<u64, Fault> {
        match self.until {
            Some(_) => self.count.count(outer, "the number of turns of a loop with `until`", 1),
            None => self.count.count(outer, "the number of turns", 0),
        }
    }

    /// The least time that the turn in `loops` takes.
    pub(super) fn pace(&self, loops: &[Turn]) -> Result<Duration, Fault> {
        const MAX_SECONDS: f64 = 86_400.0;
        let Some(pace) = &self.pace else { return Ok(Duration::ZERO) };
        match pace.evaluate(loops)?.real() {
            seconds if (0.0..=MAX_SECONDS).contains(&seconds) => Ok(Duration::from_secs_f64(seconds.abs())),
            seconds => {
                Err(pace.span.fault(format!("`pace` must be from 0 to a day, and this is {seconds} s")))
            }
        }
    }
}

impl Until {
    pub(super) fn every(&self, outer: &[Turn]) -> Result<u64, Fault> {
        self.every.count(outer, "`check_every`", 1)
    }
}

//! The walk of one rank among several.

use std::time::Instant;

use clferry_protocol::DeviceSlot;

use super::{STEPS_A_TURN, Walk};
use crate::runner::JobError;
use crate::runner::job::Fed;
use crate::runner::ranks::{Acted, Part};
use crate::runner::stream::Stream;
use crate::workload::Next;

impl Walk {
    pub(super) fn give_out_part(
        &mut self,
        part: &mut Part,
        stream: &mut Stream,
        mark: Option<f64>,
    ) -> Result<Fed, JobError> {
        for _ in 0..STEPS_A_TURN {
            if !part.is_within_step()
                && let Some(obstacle) = self.begin_step(part, stream, mark)?
            {
                return Ok(obstacle);
            }
            match part.act(stream)? {
                Acted::Offer(work) if self.offer(stream, DeviceSlot::HOME, &work)? => part.given(),
                Acted::Offer(_) | Acted::Busy => break,
                Acted::Waiting => {
                    self.stopwatch.start(&stream.executor.device(DeviceSlot::HOME).info().id, Instant::now());
                    return Ok(Fed::Early(part.wait(&stream.executor)));
                }
                Acted::Stepped(answers) => self.plan.advance(&mut self.position, &answers)?,
                Acted::Met => _ = self.turn_stopwatch(&stream.executor),
            }
        }
        Ok(Fed::Busy)
    }

    /// Tells why not, if it does not.
    fn begin_step(
        &mut self,
        part: &mut Part,
        stream: &Stream,
        mark: Option<f64>,
    ) -> Result<Option<Fed>, JobError> {
        let (executor, timed) = (&stream.executor, self.plan.timed_step(&self.position));
        let next = self.plan.next(&self.position)?;
        if next == Next::Done && !part.must_meet(timed) && !executor.has_flights() {
            part.wait(executor);
            return Ok(Some(Fed::All));
        } else if !part.may_begin() {
            return Ok(Some(Fed::Early(part.wait(executor))));
        } else if part.must_meet(timed) {
            part.meet(timed);
            return Ok(None);
        }
        match next {
            _ if executor.has_flights() => return Ok(Some(Fed::Busy)),
            Next::Work(..) if self.has_reached(executor, mark) => return Ok(Some(Fed::Held)),
            Next::Pace(_) if Instant::now() < self.paced_until && !part.is_halting() => {
                return Ok(Some(Fed::Early(self.paced_until)));
            }
            Next::Pace(turn) => self.paced_until = self.paced_until.max(Instant::now()) + turn,
            _ => {}
        }
        part.begin(&self.plan, &self.position, next);
        Ok(None)
    }
}

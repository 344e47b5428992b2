//! One rank's way through the steps. It counts those that it has begun, so that all can be halted at the same one.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use clferry_cluster::Distance;
use clferry_cluster::job::{Channel, Patience, Team};
use clferry_protocol::{DeviceSlot, Launch, Op, Work};

use super::acts::{Act, Debts, Move};
use super::clock::{Clock, Doing};
use super::holdings::Holdings;
use super::moves::Underway;
use super::orders::{Figures, Report};
use crate::event::Sent;
use crate::runner::JobError;
use crate::runner::executor::Executor;
use crate::runner::stream::Stream;
use crate::workload::{Block, Next, Plan, Position};

pub struct Part {
    pub(super) team: Arc<Team>,
    pub(super) block: Arc<Block>,
    pub(super) debts: Debts,
    pub(super) begun: u64,
    pub(super) halt: Option<Halt>,
    pub(super) clock: Clock,
    /// The device must stay as it is while anything holds these.
    pub(super) lent: parking_lot::Mutex<Weak<Holdings>>,
    pub(super) last_report: Instant,
    /// By rank, at the last resizing.
    pub(super) had_room: Vec<bool>,
    step: Option<Step>,
    /// The `timed` step that all ranks have met in.
    timed: Option<usize>,
    patience: Patience,
    is_waiting: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Halt {
    Begun,
    At(u64),
    Reported,
}

/// What is left of a step.
#[derive(Default)]
struct Step {
    acts: VecDeque<Act>,
    underway: Option<Underway>,
    /// The last move's bytes have yet to leave.
    is_sending: bool,
    ticket: Ticket,
    answers: Vec<Vec<u8>>,
    /// It is none of the workload's.
    is_meeting: bool,
}

#[derive(Default, Clone, Copy)]
enum Ticket {
    #[default]
    None,
    Asked,
    Drawn(u64),
}

/// Why [`Part::act`] went no further.
pub enum Acted {
    /// The step's own command is next. [`Part::given`] follows once the device has it.
    Offer(Work),
    /// The device has to end something first.
    Busy,
    /// Another rank has to come.
    Waiting,
    /// The workload's step is over, and these are the answers for its `until`.
    Stepped(Vec<Vec<u8>>),
    Met,
}

impl Part {
    pub(super) fn new(team: Arc<Team>, block: Arc<Block>) -> Self {
        let (debts, begun, halt, lent, had_room, step, timed, is_waiting) = Default::default();
        let (clock, last_report, patience) = (Clock::start(), Instant::now(), Patience::begin());
        Self {
            team,
            block,
            debts,
            begun,
            halt,
            clock,
            lent,
            last_report,
            had_room,
            step,
            timed,
            patience,
            is_waiting,
        }
    }

    /// Whether it is to come to a step that others have begun, past any mark or pace.
    pub fn is_halting(&self) -> bool {
        self.halt.is_some()
    }

    pub fn is_within_step(&self) -> bool {
        self.step.is_some()
    }

    pub fn may_begin(&self) -> bool {
        let is_due = |halt| matches!(halt, Halt::At(steps) if self.begun < steps);
        self.halt.is_none_or(is_due) && self.lent.lock().strong_count() == 0
    }

    /// The ranks meet where a `timed` step begins or ends, since its time is that of the slowest.
    pub fn must_meet(&self, timed: Option<usize>) -> bool {
        self.timed != timed
    }

    pub fn meet(&mut self, timed: Option<usize>) {
        self.timed = timed;
        self.start(Step { acts: [Act::Move(Move::Meet)].into(), is_meeting: true, ..Step::default() });
    }

    pub fn begin(&mut self, plan: &Plan, at: &Position, next: Next) {
        let acts = self.debts.acts(plan, &self.block, at, next).into();
        self.start(Step { acts, ..Step::default() });
    }

    fn start(&mut self, step: Step) {
        (self.step, self.begun, self.patience) = (Some(step), self.begun + 1, Patience::begin());
        self.clock.turn(Doing::Computing);
    }

    /// Goes on with the step that has been begun.
    pub fn act(&mut self, stream: &mut Stream) -> Result<Acted, JobError> {
        while let Some(step) = &mut self.step {
            if let Some(underway) = &mut step.underway {
                self.team.poll()?;
                let Poll::Ready(arrivals) = underway.as_mut().poll(&mut Context::from_waker(Waker::noop()))
                else {
                    return Ok(Acted::Waiting);
                };
                self.clock.turn(Doing::Computing);
                (step.underway, step.answers) = (None, arrivals.store(stream)?);
                self.patience = Patience::begin();
                step.is_sending = true;
            }
            // A rank that computes polls too seldom to get its bytes out quickly.
            step.is_sending = step.is_sending && self.team.push_out(Channel::Steps, &self.patience)?;
            if step.is_sending {
                return Ok(Acted::Waiting);
            }
            let obstacle = match step.acts.pop_front() {
                None => break,
                Some(Act::Move(wanted)) if stream.executor.is_idle() && !stream.executor.has_flights() => {
                    self.clock.turn(Doing::Computing);
                    step.underway = Some(wanted.begin(&self.team, &self.block, stream)?);
                    self.patience = Patience::begin();
                    None
                }
                Some(act @ Act::Move(_)) => Some((act, Acted::Busy)),
                Some(Act::Work(work)) => Some((Act::Work(work.clone()), Acted::Offer(work))),
                Some(Act::Draw(launch)) => {
                    let obstacle =
                        step.ticket.draw(&self.team, &self.block, (self.begun, &launch), stream)?;
                    obstacle.map(|obstacle| (Act::Draw(launch), obstacle))
                }
            };
            if let Some((act, obstacle)) = obstacle {
                step.acts.push_front(act);
                return Ok(obstacle);
            }
        }
        Ok(match self.step.take() {
            Some(Step { is_meeting: false, answers, .. }) => Acted::Stepped(answers),
            _ => Acted::Met,
        })
    }

    pub fn given(&mut self) {
        self.step.iter_mut().for_each(|step| _ = step.acts.pop_front());
    }

    /// Notes that it can do nothing until another rank has, and tells when to look again.
    pub fn wait(&mut self, executor: &Executor) -> Instant {
        if executor.is_idle() && !executor.has_flights() {
            self.is_waiting = true;
            self.clock.turn(Doing::Waiting);
        } else {
            self.patience = Patience::begin();
            return Instant::now() + Patience::LONGEST;
        }
        Instant::now() + self.team.pause(&self.patience)
    }

    /// Comes once in every turn of the rank's loop. Tells whether the job is under way.
    pub fn tick(&mut self, executor: &Executor) -> bool {
        let is_waiting = mem::take(&mut self.is_waiting);
        if !is_waiting {
            self.clock.turn(if executor.is_idle() { Doing::Nothing } else { Doing::Computing });
        }
        is_waiting && self.is_within_step() || !executor.is_idle()
    }

    pub(super) fn figures(&self) -> Figures {
        let [within_node, between_nodes, between_sites] =
            [Distance::WithinNode, Distance::BetweenNodes, Distance::BetweenSites]
                .map(|it| self.team.sent(it));
        let [computing, waiting]: [Duration; 2] =
            [Doing::Computing, Doing::Waiting].map(|it| self.clock.total(it));
        Figures { computing, waiting, sent: Sent { within_node, between_nodes, between_sites } }
    }
}

impl Ticket {
    /// Gives the device slabs. `None` once the counter has run out.
    fn draw(
        &mut self,
        team: &Team,
        block: &Block,
        (step, launch): (u64, &Launch),
        stream: &mut Stream,
    ) -> Result<Option<Acted>, JobError> {
        let slabs = block.slabs(launch);
        loop {
            *self = match *self {
                // One is asked for while another runs, which hides the way to rank 0.
                Self::None if stream.executor.depth() > 1 || stream.executor.has_flights() => break,
                Self::None => {
                    Report::Draw { step, slabs }.send(team);
                    Self::Asked
                }
                Self::Asked => match team.take(0, Channel::Tickets) {
                    Some(ticket) => Self::Drawn(team.understand(0, &ticket)?),
                    None => return Ok(Some(Acted::Waiting)),
                },
                Self::Drawn(index) => {
                    let Some(slab) = block.slab(launch, index).filter(|_| index < slabs) else {
                        return Ok(None);
                    };
                    if stream.offer(DeviceSlot::HOME, Op::Queue(&Work::Launch(slab)))?.is_none() {
                        break;
                    }
                    Self::None
                }
            };
        }
        Ok(Some(Acted::Busy))
    }
}

//! The ranks of a group, and how they keep in step.
//!
//! Every collective call begins with a *meeting*, at which the ranks compare what they are about to do. So ranks that
//! disagree get an error where MPI would hang. Meetings also free what all ranks have dropped, which is why no drop waits.

use std::cell::{Cell, RefCell};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem;
use std::rc::Rc;

use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};

use super::levels::Levels;
use super::{Error, Result};
use crate::{Place, Topology};

/// Something that all members have made together. Dropping the last reference to it is collective.
pub trait Joint {
    /// Whether something that was made from it is still in use.
    fn has_dependents(&self) -> bool {
        false
    }

    /// Ends this rank's operations on it, and makes those that others have ended visible.
    fn complete(&self) {}

    /// Collective, right after a meeting. Makes its copies on hosts and devices agree.
    fn reconcile(&self, _members: &Members) -> Result<()> {
        Ok(())
    }
}

pub struct Members {
    /// The same list on every rank.
    joints: RefCell<Vec<Rc<dyn Joint>>>,
    meetings: Cell<u64>,
    is_out_of_step: Cell<bool>,
    pub levels: Levels,
    pub comm: SimpleCommunicator,
    pub topology: Topology,
    pub rank: usize,
    /// Whether all are in one place, and MPI too sees them on one node.
    pub share_memory: bool,
}

impl Members {
    /// Collective. Nobody else uses `comm`.
    pub fn new(comm: SimpleCommunicator, place: &Place) -> Self {
        let topology = Topology::new(exchange_places(&comm, place));
        let is_one_node = comm.split_shared(0).size() == comm.size();
        let (joints, meetings, is_out_of_step) = Default::default();
        Self {
            joints,
            meetings,
            is_out_of_step,
            levels: Levels::new(&comm, &topology),
            rank: comm.rank() as usize,
            share_memory: is_one_node && topology.places().iter().all(|other| other == place),
            topology,
            comm,
        }
    }

    /// Keeps it until all ranks have dropped theirs.
    pub fn hold<J: Joint + 'static>(&self, joint: J) -> Rc<J> {
        let joint = Rc::new(joint);
        self.joints.borrow_mut().push(joint.clone());
        joint
    }

    /// The same on all ranks, and different after each meeting.
    pub fn serial(&self) -> u64 {
        self.meetings.get()
    }

    /// A barrier that ends all one-sided operations, and fails unless all ranks have come for the same purpose.
    pub fn meet(&self, purpose: impl Hash) -> Result<()> {
        self.agree(purpose, Ok(()))
    }

    /// A meeting after something that may have failed on some ranks only. It then fails on all.
    pub fn agree<T>(&self, purpose: impl Hash, outcome: Result<T>) -> Result<T> {
        if self.is_out_of_step.get() {
            return Err(Error::OutOfStep);
        }
        let mut hasher = DefaultHasher::new();
        purpose.hash(&mut hasher);
        let purpose = hasher.finish() as i64;
        let failed = if outcome.is_err() { self.rank as i64 } else { -1 };
        let uses_all = self.joints.borrow().iter().all(is_used);

        // The greatest complement is that of the least purpose.
        let mut votes = [purpose, !purpose, failed, uses_all.into()];
        self.complete_all();
        self.levels.reduce(&mut votes, SystemOperation::max());
        self.complete_all();
        self.meetings.update(|count| count + 1);

        let [greatest, not_least, failed, someone_uses_all] = votes;
        if greatest != !not_least {
            self.is_out_of_step.set(true);
            return Err(Error::OutOfStep);
        }
        if someone_uses_all == 0 {
            self.free_unused();
        }
        let value = outcome?;
        usize::try_from(failed).map_or(Ok(value), |rank| Err(Error::Elsewhere { rank }))
    }

    /// Collective, right after a meeting.
    pub fn reconcile_all(&self) -> Result<()> {
        // No reference is held across the meetings of another joint, or they could not free it.
        let joints = Vec::from_iter(self.joints.borrow().iter().map(Rc::downgrade));
        joints.iter().filter_map(|joint| joint.upgrade()).try_for_each(|joint| joint.reconcile(self))
    }

    /// The last meeting. What some rank has leaked stays allocated on all.
    pub fn part(&self) -> Result<()> {
        self.meet("part").map(|()| mem::forget(self.joints.take()))
    }

    fn complete_all(&self) {
        self.joints.borrow().iter().for_each(|joint| joint.complete());
    }

    fn free_unused(&self) {
        let mut joints = self.joints.borrow_mut();
        let mut users = Vec::from_iter(joints.iter().map(|joint| i32::from(is_used(joint))));
        self.levels.reduce(&mut users, SystemOperation::max());
        let mut users = users.into_iter();
        joints.retain(|_| users.next() != Some(0));
    }
}

impl Joint for Members {
    fn has_dependents(&self) -> bool {
        self.joints.borrow().iter().any(is_used)
    }

    fn complete(&self) {
        self.complete_all();
    }
}

fn is_used(joint: &Rc<dyn Joint>) -> bool {
    Rc::strong_count(joint) > 1 || joint.has_dependents()
}

fn exchange_places(comm: &SimpleCommunicator, own: &Place) -> Vec<Place> {
    let own = format!("{}\0{}", own.site, own.node);
    let mut lengths = vec![0; comm.size() as usize];
    comm.all_gather_into(&(own.len() as i32), &mut lengths[..]);
    let starts = Vec::from_iter(lengths.iter().scan(0, |end, length| Some(mem::replace(end, *end + length))));
    let mut all = vec![0u8; lengths.iter().sum::<i32>() as usize];
    comm.all_gather_varcount_into(
        own.as_bytes(),
        &mut PartitionMut::new(&mut all[..], &lengths[..], &starts[..]),
    );
    let place = |(&start, &length): (&i32, &i32)| {
        let text = String::from_utf8_lossy(&all[start as usize..][..length as usize]);
        let (site, node) = text.split_once('\0').unwrap_or_default();
        Place::new(site, node)
    };
    starts.iter().zip(&lengths).map(place).collect()
}

//! Sets of ranks that hold arrays together.

use std::any::type_name;
use std::marker::PhantomData;
use std::rc::Rc;

use mpi::collective::SystemOperation;
use mpi::topology::Color;
use mpi::traits::Communicator;

use super::members::Members;
use super::transfer::LONGEST_RUN;
use super::{Element, Error, Result};
use crate::Topology;

/// Ranks that make collective calls together, numbered from 0. It cannot outlive its [`run`](super::run).
#[derive(Clone)]
pub struct Group<'run> {
    pub(super) members: Rc<Members>,
    run: PhantomData<&'run ()>,
}

impl Group<'_> {
    pub(super) fn new(members: Rc<Members>) -> Self {
        Self { members, run: PhantomData }
    }

    pub fn rank(&self) -> usize {
        self.members.rank
    }

    pub fn ranks(&self) -> usize {
        self.topology().places().len()
    }

    pub fn topology(&self) -> &Topology {
        &self.members.topology
    }

    /// Collective. Ranks that name the same team form a new group, in which they keep their order.
    pub fn split(&self, team: u16) -> Result<Self> {
        let members = &self.members;
        members.meet("split")?;
        let comm = members.comm.split_by_color(Color::with_value(team.into())).ok_or(Error::OutOfStep)?;
        Ok(Self::new(members.hold(Members::new(comm, &self.topology().places()[self.rank()]))))
    }

    /// Collective. [Syncs](super::GlobalArray::sync) every array of this group.
    pub fn sync(&self) -> Result<()> {
        self.members.meet("sync all")?;
        self.members.reconcile_all()
    }

    /// Collective. Replaces each value with its sum over all ranks.
    pub fn sum<T: Element>(&self, values: &mut [T]) -> Result<()> {
        self.members.meet(("sum", type_name::<T>(), values.len()))?;
        for values in values.chunks_mut(LONGEST_RUN) {
            self.members.levels.reduce(values, SystemOperation::sum());
        }
        Ok(())
    }
}

//! Reductions that go up from nodes to sites to the whole group, and down again. Only the first rank of a node talks
//! to other nodes, and only the first of a site to other sites.

use mpi::collective::SystemOperation;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::{Communicator, CommunicatorCollectives, Equivalence, Root};

use crate::{Distance, Topology};

/// Those in which this rank has company, the nearest first.
pub struct Levels(Vec<Level>);

struct Level {
    peers: SimpleCommunicator,
    /// Between them, its ranks stand for the whole group.
    is_top: bool,
}

impl Levels {
    /// Collective.
    pub fn new(all: &SimpleCommunicator, topology: &Topology) -> Self {
        let (rank, ranks) = (all.rank() as usize, all.size() as usize);
        let (mut levels, mut is_head) = (Vec::new(), true);
        for reach in [Distance::WithinNode, Distance::BetweenNodes, Distance::BetweenSites] {
            let is_near = |other: usize| topology.distance(rank, other) <= reach;
            let head = (0..rank).find(|&other| is_near(other)).unwrap_or(rank);
            let color = if is_head { Color::with_value(head as i32) } else { Color::undefined() };
            let peers = all.split_by_color(color).filter(|peers| peers.size() > 1);
            levels.extend(peers.map(|peers| Level { peers, is_top: (0..ranks).all(is_near) }));
            is_head = head == rank;
        }
        Self(levels)
    }

    /// Collective. No rank returns before all have called.
    pub fn reduce<T: Equivalence + Copy>(&self, values: &mut [T], operation: SystemOperation) {
        for Level { peers, is_top } in &self.0 {
            let (own, head) = (values.to_vec(), peers.process_at_rank(0));
            match (is_top, peers.rank()) {
                (true, _) => peers.all_reduce_into(&own[..], values, operation),
                (false, 0) => head.reduce_into_root(&own[..], values, operation),
                (false, _) => head.reduce_into(&own[..], operation),
            }
        }
        for level in self.0.iter().rev().filter(|level| !level.is_top) {
            level.peers.process_at_rank(0).broadcast_into(values);
        }
    }
}

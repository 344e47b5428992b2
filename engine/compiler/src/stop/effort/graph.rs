//! The expressions that loop bounds depend on, apart from the IR, and their ranges on one launch.

use std::ops::Index;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Facts;
use super::bound::Bound;
use super::range::Range;
use crate::ir::{Binary, Compare, Query};

/// Operands come before their users.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Graph {
    /// Each with its width in bits. An operand may be wider, and then only its low bits count.
    nodes: Vec<(Node, u8)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Id(u32);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Node {
    Any,
    Between(u64, u64),
    Argument {
        index: usize,
        offset: u64,
    },
    WorkItem(Query, u8),
    Binary(Binary, Id, Id),
    Compare {
        op: Compare,
        operands: [Id; 2],
        bits: u8,
    },
    Extend {
        operand: Id,
        bits: u8,
        signed: bool,
    },
    Select {
        condition: Id,
        arms: [Id; 2],
    },
    Either(Id, Id),
    Extreme {
        operands: [Id; 2],
        least: bool,
        signed: bool,
    },
    /// `base` to any power up to `exponent`.
    Power {
        base: u64,
        exponent: Id,
    },
    /// How often a test has passed so far. Anything, if there is no bound.
    Passes(Bound),
}

pub struct Ranges(SmallVec<[Range; 32]>);

impl Graph {
    pub fn add(&mut self, node: Node, bits: u32) -> Id {
        self.nodes.push((node, bits as u8));
        Id(self.nodes.len() as u32 - 1)
    }

    pub fn bound(&self, id: Id) -> Option<&Bound> {
        if let (Node::Passes(bound), _) = &self.nodes[id.0 as usize] { Some(bound) } else { None }
    }

    pub fn evaluate(&self, launch: &Facts) -> Ranges {
        let mut ranges = Ranges(SmallVec::with_capacity(self.nodes.len()));
        for (node, bits) in &self.nodes {
            let range = node.evaluate(*bits, &ranges, launch).unwrap_or(Range::ANY);
            ranges.0.push(range.reduced(*bits));
        }
        ranges
    }
}

impl Node {
    fn evaluate(&self, bits: u8, ranges: &Ranges, launch: &Facts) -> Option<Range> {
        let either = |a: Id, b: Id| ranges[a].reduced(bits).hull(ranges[b].reduced(bits));
        Some(match *self {
            Self::Any => return None,
            Self::Between(low, high) => Range::new(low, high),
            Self::Argument { index, offset } => {
                let bytes = launch.args.get(index)?.get(offset as usize..)?.get(..bits.div_ceil(8).into())?;
                Range::exactly(bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
            }
            Self::WorkItem(query, dimension) => answer(launch, query, dimension)?,
            Self::Binary(op, a, b) => Range::binary(op, ranges[a], ranges[b], bits)?,
            Self::Compare { op, operands: [a, b], bits } => Range::compare(op, ranges[a], ranges[b], bits),
            Self::Extend { operand, bits, signed } => ranges[operand].read(bits, signed),
            Self::Select { condition, arms } => match ranges[condition].read(1, false).only() {
                Some(truth) => ranges[arms[usize::from(truth == 0)]],
                None => either(arms[0], arms[1]),
            },
            Self::Either(a, b) => either(a, b),
            Self::Extreme { operands, least, signed } => {
                let [a, b] = operands.map(|operand| ranges[operand].read(bits, signed));
                let pick = if least { i128::min } else { i128::max };
                Range::new(pick(a.low, b.low), pick(a.high, b.high))
            }
            Self::Power { base, exponent } => {
                Range::new(1, base.checked_pow(ranges.most(exponent)?.try_into().ok()?)?)
            }
            Self::Passes(ref bound) => Range::new(0, bound.passes(ranges)?),
        })
    }
}

fn answer(launch: &Facts, query: Query, dimension: u8) -> Option<Range> {
    let at = usize::from(dimension);
    let [offset, global, local] = match dimension < launch.dimensions {
        true => [launch.offset[at], launch.global[at], launch.local[at]].map(i128::from),
        false => [0, 1, 1],
    };
    let below = |count: i128| Range::new(0, (count - 1).max(0));
    let groups = || (global + local - 1) / local;
    Some(match query {
        Query::WorkDim => Range::exactly(launch.dimensions),
        Query::GlobalOffset => Range::exactly(offset),
        Query::GlobalSize => Range::exactly(global),
        Query::GlobalId => Range::new(offset, offset + below(global).high),
        _ if local == 0 => return None,
        Query::LocalSize => Range::exactly(local),
        Query::LocalId => below(local),
        Query::NumGroups => Range::exactly(groups()),
        Query::GroupId => below(groups()),
    })
}

impl Ranges {
    /// Of a count of 64 bits, unless it may be anything.
    pub fn most(&self, count: Id) -> Option<u64> {
        Some(self[count].read(64, false).high as u64).filter(|&most| most < u64::MAX)
    }
}

impl Index<Id> for Ranges {
    type Output = Range;

    fn index(&self, id: Id) -> &Range {
        &self.0[id.0 as usize]
    }
}

//! How the ranks' copies of a buffer become what one process would have left there.

use std::collections::BTreeSet;
use std::iter;

use clferry_compiler::Scalar;
use clferry_compiler::stop::Change;

use super::Reduction;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Merger {
    By(Reduction, Scalar),
    And,
    Or,
    Xor,
}

impl Merger {
    /// For a buffer of `scalar` that a launch changes in these ways. `with` decides where they do not.
    pub fn choose(changes: &BTreeSet<Change>, with: Reduction, scalar: Scalar) -> Self {
        let mut updates = updates(changes);
        match (updates.next(), updates.next(), changes.first()) {
            (Some(&update), None, _) => Self::of(update),
            // Of values that are only stored, one process would keep one, so any will do. The narrowest is first.
            (None, _, Some(&Change::Store(bytes))) if with == Reduction::Sum || bytes < scalar.size() => {
                let words = [Scalar::Uchar, Scalar::Ushort, Scalar::Uint, Scalar::Ulong];
                words.into_iter().find(|it| it.size() == bytes).map(|word| Self::By(Reduction::Max, word))
            }
            _ => None,
        }
        .unwrap_or(Self::By(with, scalar))
    }

    /// What the kernel does that this cannot be sure to make up for.
    pub fn doubt(self, changes: &BTreeSet<Change>) -> Option<&'static str> {
        if updates(changes).count() > 1 {
            return Some("updates it in several ways");
        }
        changes.iter().find_map(|&change| match (change, self) {
            (Change::Store(_), Self::By(Reduction::Sum, _) | Self::Xor) => Some(
                "both updates it and stores to it, and what several ranks store in one place is added up",
            ),
            (Change::Store(bytes), Self::By(_, scalar)) if bytes < scalar.size() => {
                Some("both updates its elements and stores to parts of them")
            }
            (Change::Rework(bytes), Self::By(_, scalar)) if bytes != scalar.size() => {
                Some("updates it in pieces of another size than its type has")
            }
            _ => None,
        })
    }

    /// Whether the buffer's earlier contents must be known, unless they are zeros.
    pub fn counts_from_base(self) -> bool {
        !matches!(self, Self::By(Reduction::Min | Reduction::Max, _))
    }

    /// As [`Reduction::merge`].
    pub fn merge(self, base: &[u8], into: &mut [u8], more: &[u8]) {
        let join = match self {
            Self::By(with, scalar) => return with.merge(scalar, base, into, more),
            // A bit that any rank has changed is changed, which also keeps what one has stored.
            Self::And | Self::Or => |a, b| a | b,
            Self::Xor => |a, b| a ^ b,
        };
        for ((own, other), base) in into.iter_mut().zip(more).zip(base.iter().chain(iter::repeat(&0))) {
            *own = base ^ join(*own ^ base, other ^ base);
        }
    }

    fn of(update: Change) -> Option<Self> {
        Some(match update {
            Change::Add(scalar) => Self::By(Reduction::Sum, scalar),
            Change::Min(scalar) => Self::By(Reduction::Min, scalar),
            Change::Max(scalar) => Self::By(Reduction::Max, scalar),
            Change::And => Self::And,
            Change::Or => Self::Or,
            Change::Xor => Self::Xor,
            _ => return None,
        })
    }
}

fn updates(changes: &BTreeSet<Change>) -> impl Iterator<Item = &Change> {
    changes.iter().filter(|change| !matches!(change, Change::Store(_)))
}

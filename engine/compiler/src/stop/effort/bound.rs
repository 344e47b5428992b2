//! How often a test of a counter can pass in a row. No promise against overflow is trusted.

use serde::{Deserialize, Serialize};

use super::graph::{Id, Ranges};
use super::induction::{Relation, Scale};
use super::range::Range;

/// A range of so many values comes from a type, and tells nothing about the launch.
const VAGUE: i128 = 1 << 30;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Bound {
    /// What is tested in the first iteration.
    pub first: Id,
    pub progress: Progress,
    pub relation: Relation,
    pub limit: Id,
    /// The width and the sign of what is tested, before its extension.
    pub counter_type: (u8, bool),
    pub limit_type: (u8, bool),
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Progress {
    /// For a limit that stays, `gap` is how far it lies above `first`, or below for [`Relation::Above`], given
    /// that the first test passes. It is often known better than the two themselves.
    Add {
        step: Id,
        gap: Option<Id>,
    },
    Scale(Scale),
}

/// A test that counts upwards, as mathematical integers. One that counts down is its mirror image.
struct Ascent {
    first: Range,
    step: Range,
    /// The greatest value that may pass.
    last: i128,
    /// The greatest value before the counter wraps.
    ceiling: i128,
    or_equal: bool,
    gap: Option<Range>,
}

impl Bound {
    pub fn passes(&self, ranges: &Ranges) -> Option<u64> {
        let (first, limit, domain) = self.operands(ranges);
        let passes = match (self.progress, self.relation) {
            _ if !domain.contains(first) => None,
            (Progress::Add { step, gap }, Relation::Differs) => {
                let (bits, _) = self.counter_type;
                let step = ranges[step].read(bits, true).only().filter(|&step| step != 0)?;
                let gap = ranges[gap.filter(|_| domain.contains(limit))?];
                let gap = if step < 0 { -gap } else { gap }.read(bits, false);
                (step.abs() == 1 || gap.only()? % step == 0).then(|| gap.high / step.abs())
            }
            (Progress::Add { .. }, _) => self.ascent(ranges)?.passes(),
            (Progress::Scale(scale), _) => self.scalings(scale, first, limit, domain),
        }?;
        if passes >= VAGUE && (is_vague(first) || is_vague(limit)) { None } else { passes.try_into().ok() }
    }

    /// Whether the counter moves towards its limit, and the launch gives no sign that it wraps on the way.
    /// A nearer limit would otherwise never be reached either.
    pub fn approaches(&self, ranges: &Ranges) -> bool {
        let (first, limit, _) = self.operands(ranges);
        self.ascent(ranges).map_or(self.relation == Relation::Differs, |ascent| {
            ascent.step.low > 0 && (is_vague(first) || is_vague(limit) || ascent.passes().is_some())
        })
    }

    /// With the values of the counter that mean the same to the comparison.
    fn operands(&self, ranges: &Ranges) -> (Range, Range, Range) {
        let ((bits, signed), (limit_bits, limit_signed)) = (self.counter_type, self.limit_type);
        let all = Range::of_type(bits, signed);
        let domain = if limit_signed { all } else { Range { low: 0, ..all } };
        (ranges[self.first].read(bits, signed), ranges[self.limit].read(limit_bits, limit_signed), domain)
    }

    fn ascent(&self, ranges: &Ranges) -> Option<Ascent> {
        let Progress::Add { step, gap } = self.progress else { return None };
        let ((first, limit, domain), (bits, _)) = (self.operands(ranges), self.counter_type);
        let gap = gap.filter(|_| domain.contains(limit)).map(|gap| ranges[gap].read(bits, false));
        let upwards = [first, ranges[step].read(bits, true), limit, domain];
        let ([first, step, limit, domain], or_equal) = match self.relation {
            Relation::Below { or_equal } => (upwards, or_equal),
            Relation::Above { or_equal } => (upwards.map(|range| -range), or_equal),
            Relation::Differs => return None,
        };
        Some(Ascent {
            first,
            step,
            last: limit.high - i128::from(!or_equal),
            ceiling: domain.high,
            or_equal,
            gap,
        })
    }

    fn scalings(&self, scale: Scale, first: Range, limit: Range, domain: Range) -> Option<i128> {
        match (scale, self.relation) {
            (Scale::Multiply(by), Relation::Below { or_equal }) if first.low > 0 => {
                let (by, last) = (i128::from(by), (limit.high - i128::from(!or_equal)).min(domain.high));
                let (mut value, mut passes) = (first.low, 0);
                while value <= last {
                    (value, passes) = (value * by, passes + 1);
                }
                let reached = if first.only().is_some() { value } else { last.checked_mul(by)? };
                (reached <= domain.high).then_some(passes)
            }
            (Scale::Divide { by, signed }, relation) => {
                let least = match relation {
                    Relation::Above { or_equal } => limit.low + i128::from(!or_equal),
                    Relation::Differs if limit.only() == Some(0) && first.low >= 0 => 1,
                    _ => return None,
                };
                let is_positive = !signed || first.high <= Range::of_type(self.counter_type.0, true).high;
                let values = std::iter::successors(Some(first.high), |value| Some(value / i128::from(by)));
                (least > 0 && is_positive).then(|| values.take_while(|&value| value >= least).count() as i128)
            }
            _ => None,
        }
    }
}

impl Ascent {
    fn passes(&self) -> Option<i128> {
        let Self { first, step, last, ceiling, or_equal, gap } = *self;
        let span = (last - first.low).min(gap.map_or(i128::MAX, |gap| gap.high - i128::from(!or_equal)));
        if span < 0 {
            return Some(0);
        } else if step.low < 1 {
            return None;
        }
        let passes = span / step.low + 1;
        let reached = (last + step.high).min(first.high.saturating_add(passes.saturating_mul(step.high)));
        let lands_on_limit = || {
            !or_equal && gap.and_then(Range::only).zip(step.only()).is_some_and(|(gap, step)| gap % step == 0)
        };
        (reached <= ceiling || lands_on_limit()).then_some(passes)
    }
}

fn is_vague(range: Range) -> bool {
    range.high - range.low >= VAGUE
}

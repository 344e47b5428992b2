//! Where a job can be cut into blocks: at the fractions where every distributed buffer ends a row, and every launch
//! over one ends a row of groups.

use clferry_protocol::AllocationId;
use num_integer::Integer;

use super::Plan;
use super::habits::BlockCode;
use crate::document::Fault;
use crate::workload::WorkloadError;

/// The least part of the job that a rank can have, as a fraction. The last unit may be smaller.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Grain {
    above: u64,
    below: u64,
}

impl Grain {
    /// The least at which `count` things are cut after a multiple of `step`.
    fn of(step: u64, count: u64) -> Self {
        let common = step.gcd(&count);
        Self { above: step / common, below: count / common }
    }

    /// The least that is a multiple of both.
    fn and(self, other: Self) -> Self {
        let above = (self.above / self.above.gcd(&other.above)).saturating_mul(other.above);
        Self { above, below: self.below.gcd(&other.below) }
    }

    pub fn units(self) -> u64 {
        self.below.div_ceil(self.above)
    }

    /// How many of `count` things lie before this unit.
    pub fn before(self, unit: u64, count: u64) -> u64 {
        if unit < self.units() { unit * self.above * (count / self.below) } else { count }
    }
}

impl Plan {
    /// How many ids of a launch's last dimension, from 0, lie over the rows of its first distributed buffer, if it has one.
    pub(super) fn spanning_ids(&self, index: usize) -> Result<Option<u64>, Fault> {
        let step = &self.syntax().kernels[index];
        let first = self.distributed_args(index).next();
        let Some((buffer, rows)) = first.and_then(|it| Some((it, self.rows(it)?.count))) else {
            return Ok(None);
        };
        let sizes = [Some(&step.global), step.local.as_ref(), step.offset.as_ref()];
        if let Some(size) = sizes.into_iter().flatten().flat_map(|it| &it.value).find(|it| !it.is_constant())
        {
            return Err(size
                .span
                .fault("the sizes of a launch over a distributed buffer cannot use a loop index"));
        }
        let range = self.range_of(index, &[])?;
        let axis = usize::from(range.dimensions) - 1;
        let wanted = step.global.value[axis].unrounded().filter(|&it| it > 0).unwrap_or(range.global[axis]);
        let end = range.offset[axis].saturating_add(wanted);
        // More ids than elements can only have been rounded up.
        let is_padded = end > self.buffers[buffer].count();
        if rows.is_multiple_of(end) || end.is_multiple_of(rows) && !is_padded {
            return Ok(Some(end));
        } else if end / 2 < rows && rows / 2 < end || is_padded && self.buffers[buffer].shape.len() == 1 {
            return Ok(Some(rows));
        }
        let name = &self.buffers[buffer].name;
        let message = format!("the last dimension's {end} ids do not span the {rows} rows of `{name}`");
        Err(step
            .global
            .span
            .fault(message)
            .help("`shape` says what a row is: the buffer is cut along its first axis"))
    }

    /// Refuses a launch whose parts would not add up to it.
    pub(crate) fn grain(&self, code: &BlockCode) -> Result<Grain, WorkloadError> {
        let rows = (0..self.buffers.len()).filter_map(|buffer| self.rows(buffer));
        let mut grains = Vec::from_iter(rows.map(|rows| Grain::of(1, rows.count)));
        for index in 0..self.calls.len() {
            grains.extend(self.grain_of(index, code).map_err(|fault| self.report(fault))?);
        }
        Ok(grains.into_iter().reduce(Grain::and).unwrap_or(Grain::of(1, 1)))
    }

    fn grain_of(&self, index: usize, code: &BlockCode) -> Result<Option<Grain>, Fault> {
        let (step, ids) = (&self.syntax().kernels[index], self.spanning_ids(index)?);
        let habits = code.kernels.get(&step.name.value);
        let habits =
            habits.ok_or_else(|| step.name.span.fault("the compiler cannot run this kernel on a block"))?;
        let is_split = ids.is_some() || step.is_shared;
        for (at, arg) in
            self.calls[index].args.iter().enumerate().filter(|&(at, _)| is_split && habits.writes[at])
        {
            let Some(buffer) = arg.buffer().filter(|&it| self.rows(it).is_none()) else { continue };
            let (name, place) = (&self.buffers[buffer].name, step.args.value[at].span);
            if self.reduction(AllocationId(buffer as u32)).is_none() {
                let fault = place.fault(format!("each rank would write its own `{name}`"));
                return Err(fault.help("distribute it, or add a `reduce` step for it"));
            } else if habits.usage.draws[at] {
                let fault =
                    place.fault(format!("each rank would draw the same numbers from its own `{name}`"));
                return Err(fault
                    .help("a divided launch cannot use what an atomic sum, count or exchange finds there"));
            }
        }
        let Some(ids) = ids else { return Ok(None) };
        let range = self.range_of(index, &[])?;
        let axis = usize::from(range.dimensions) - 1;
        // The inner rows of a flat n by n grid end at n - 1 ids for each row, by chance.
        let first = self.distributed_args(index).next().map(|buffer| &self.buffers[buffer]);
        if let Some(buffer) = first.filter(|it| range.offset[axis] > 0 && !it.count().is_multiple_of(ids)) {
            let message = format!("it is unclear which ids lie over which rows of `{}`", buffer.name);
            let help = "if each id is an element, give the buffer a `count` in place of its `shape`, and `ghosts` in elements";
            return Err(step.global.span.fault(message).help(help));
        }
        let group = habits.group(&range).map_or(1, |local| local[axis]);
        if !range.offset[axis].is_multiple_of(group) {
            let message =
                format!("this kernel uses its groups, so its last offset must be a multiple of {group}");
            return Err(step.offset.as_ref().map_or(step.name.span, |it| it.span).fault(message));
        }
        Ok(Some(Grain::of(group, ids)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cut_falls_between_rows_and_between_groups() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..1000 {
            let n = random.u64(1..300);
            let demands = [(); 3].map(|()| (random.u64(1..9), n * random.u64(1..5)));
            let grain =
                demands.map(|(step, count)| Grain::of(step, count)).into_iter().reduce(Grain::and).unwrap();
            for (step, count) in demands {
                let cuts = Vec::from_iter((0..grain.units()).map(|unit| grain.before(unit, count)));
                assert!(cuts.iter().all(|cut| cut % step == 0 && *cut < count), "{demands:?}");
                let same_fraction =
                    |(unit, cut)| cut * demands[0].1 == grain.before(unit, demands[0].1) * count;
                assert!((0..).zip(cuts).all(same_fraction), "{demands:?}");
            }
        }
        assert_eq!(Grain::of(1, 1000).and(Grain::of(16, 1000)).units(), 63);
    }
}

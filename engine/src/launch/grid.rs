//! A launch as numbered work-groups, the same on every device.

use std::array::from_fn;

use clferry_compiler::stop::abi::Extent;
use clferry_compiler::stop::{Estimate, Facts, Survey};
use clferry_protocol::{Arg, Launch, Range};

use crate::device::{DeviceInfo, dividing_local};

/// Of work-items in a group whose size the user left open. Every device takes so many.
pub const LARGEST_CHOSEN: u64 = 256;
/// A kernel that cannot tell gets groups of this width, rather than smaller ones that divide its range.
const RAGGED_WIDTH: u64 = 64;

#[derive(Debug, Clone, Copy)]
pub struct Grid {
    pub local: [u64; 3],
    pub groups: [u64; 3],
    offset: [u64; 3],
    global: [u64; 3],
}

/// The ids of a box's first group, and its size in groups.
pub type Part = ([u64; 3], [u64; 3]);

impl Grid {
    pub fn new(range: &Range, local: [u64; 3]) -> Self {
        let groups = from_fn(|axis| range.global[axis].div_ceil(local[axis].max(1)));
        Self { local, groups, offset: range.offset, global: range.global }
    }

    /// `None` if the range is not valid, which the device will say.
    pub fn choose(range: &Range, survey: &Survey, device: &DeviceInfo) -> Option<Self> {
        range.global.into_iter().try_fold(1, u64::checked_mul).filter(|&items| items > 0)?;
        if let Some(local) = range.local.or(survey.required_group) {
            let is_valid = survey.required_group.is_none_or(|required| required == local);
            return Some(Self::new(range, local)).filter(|grid| is_valid && !grid.is_ragged());
        }
        let dividing = dividing_local(range.global, LARGEST_CHOSEN.min(device.max_group_size));
        let is_poor = dividing[0] < RAGGED_WIDTH / 4 && range.global[0] > RAGGED_WIDTH;
        Some(Self::new(range, if is_poor && !survey.sees_groups { [RAGGED_WIDTH, 1, 1] } else { dividing }))
    }

    /// Whether some groups reach past the range.
    pub fn is_ragged(&self) -> bool {
        (0..3).any(|axis| !self.global[axis].is_multiple_of(self.local[axis]))
    }

    pub fn count(&self) -> u64 {
        self.groups.iter().product()
    }

    /// In one group.
    pub fn items(&self) -> u64 {
        self.local.iter().product()
    }

    pub fn estimate(&self, launch: &Launch, survey: &Survey) -> Estimate {
        let args: Vec<_> = launch
            .args
            .iter()
            .map(|arg| if let Arg::Value(bytes) = arg { &bytes[..] } else { &[] })
            .collect();
        let Self { local, offset, global, .. } = *self;
        survey.estimate(&Facts { args: &args, dimensions: launch.range.dimensions, offset, global, local })
    }

    pub fn extent(&self, origin: [u64; 3]) -> Arg {
        Arg::Value(
            Extent { origin, groups: self.groups, offset: self.offset, global: self.global }.to_bytes(),
        )
    }

    /// The largest box of at most `most` groups that follow each other from `first` on.
    pub fn box_from(&self, first: u64, most: u64) -> Part {
        let [width, height, _] = self.groups;
        let origin = [first % width, first / width % height, first / (width * height)];
        let (mut size, mut most) = ([1; 3], most.max(1));
        for axis in 0..3 {
            size[axis] = most.min(self.groups[axis] - origin[axis]);
            if size[axis] < self.groups[axis] {
                break;
            }
            most /= size[axis];
        }
        (origin, size)
    }

    /// The launch of a plain kernel that runs this box.
    pub fn part(
        &self,
        whole: &Launch,
        (origin, size): Part,
        local: Option<[u64; 3]>,
        takes_extent: bool,
    ) -> Launch {
        let before: [u64; 3] = from_fn(|axis| origin[axis] * self.local[axis]);
        let range = Range {
            offset: from_fn(|axis| self.offset[axis].wrapping_add(before[axis])),
            global: from_fn(|axis| {
                size[axis].saturating_mul(self.local[axis]).min(self.global[axis] - before[axis])
            }),
            local,
            ..whole.range
        };
        let args = whole.args.iter().cloned().chain(takes_extent.then(|| self.extent(origin))).collect();
        Launch { program: whole.program, kernel: whole.kernel.clone(), range, args }
    }
}

/// The launch of a plain kernel over those groups whose ids in the last dimension are among `ids`, if any are.
pub fn slab(
    whole: &Launch,
    local: Option<[u64; 3]>,
    ids: std::ops::Range<u64>,
    takes_extent: bool,
) -> Option<Launch> {
    let (grid, axis) =
        (Grid::new(&whole.range, local.unwrap_or([1; 3])), usize::from(whole.range.dimensions) - 1);
    let group = |id: u64| (id.saturating_sub(grid.offset[axis]) / grid.local[axis]).min(grid.groups[axis]);
    let (mut origin, mut size) = ([0; 3], grid.groups);
    (origin[axis], size[axis]) = (group(ids.start), group(ids.end) - group(ids.start));
    (size[axis] > 0).then(|| grid.part(whole, (origin, size), local, takes_extent))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boxes_hold_every_group_once_and_in_order() {
        let grid =
            Grid::new(&Range { dimensions: 3, offset: [0; 3], global: [10, 3, 4], local: None }, [2, 1, 1]);
        for most in 1..70 {
            let mut numbers = Vec::new();
            while (numbers.len() as u64) < grid.count() {
                let ([x, y, z], [width, height, depth]) = grid.box_from(numbers.len() as u64, most);
                assert!(width * height * depth <= most);
                for row in (z..z + depth).flat_map(|z| (y..y + height).map(move |y| z * 3 + y)) {
                    numbers.extend((x..x + width).map(|x| row * 5 + x));
                }
            }
            assert_eq!(numbers, Vec::from_iter(0..60), "at most {most}");
        }
    }
}

//! Transfers between the host and a device, within a device, and between two.

use std::time::Instant;

use clferry_protocol::{AllocationId, View, Work};

use super::sampling::{OSU_LARGEST, Rounds};
use super::{Curve, End, HostMemory, Plan, Point, Shared, Survey, Test};
use crate::device::{self, DeviceError, DeviceInfo, DeviceKind, HostBlock, Queue, transfer};

type Result<T = ()> = std::result::Result<T, DeviceError>;

const INBOX: AllocationId = AllocationId(100);
const OUTBOX: AllocationId = AllocationId(101);
/// A migration is timed with a whole inbox, and with one in so many parts of it.
const MIGRATION_PARTS: u64 = 32;

/// A device with room for messages. Fields drop in order, and pinned memory must go before its device.
pub struct Station {
    /// For each kind of host memory, a block for any message and one for those that go the other way. Pinned
    /// memory is first.
    pub blocks: Vec<(HostMemory, [HostBlock; 2])>,
    /// Of a message.
    pub largest: u64,
    pub device: Shared,
}

/// Something that messages can be sent through.
struct Link<'a> {
    ends: (End, End),
    memory: Option<HostMemory>,
    /// Of the sizes of a quick probe.
    step: u64,
    largest: u64,
    /// Sends so many messages of so many bytes, and waits for them.
    send: &'a mut dyn FnMut(u64, u32) -> Result,
}

impl Station {
    pub fn new(device: Shared, plan: &Plan) -> Result<Self> {
        let largest = plan.largest_on(device.info(), 1);
        let sizes = [largest, largest.min(OSU_LARGEST)];
        device.allocate(INBOX, largest)?;
        device.allocate(OUTBOX, largest)?;
        let mut blocks = Vec::new();
        if let (Some(first), Some(second)) = (device.pin(sizes[0])?, device.pin(sizes[1])?) {
            blocks.push((HostMemory::Pinned, [first, second]));
        }
        blocks
            .push((HostMemory::Pageable, sizes.map(|size| Box::new(vec![0u8; size as usize]) as HostBlock)));
        blocks.iter_mut().flat_map(|(_, blocks)| blocks).for_each(|block| (**block).as_mut().fill(b'a'));
        Ok(Self { blocks, largest, device })
    }

    pub fn end(&self) -> End {
        End::of(self.device.info())
    }

    /// Its links with the host and with itself.
    pub fn measure(&mut self, survey: &mut Survey) -> Result {
        let (own, device, largest) = (self.end(), &self.device, self.largest);
        let (inward, outward) = ((End::host(), own.clone()), (own.clone(), End::host()));
        for (memory, [block, other]) in &mut self.blocks {
            let (block, other, memory) = ((**block).as_mut(), (**other).as_mut(), Some(*memory));
            let mut measure = |ends: &(End, End), tests, send: &mut dyn FnMut(u64, u32) -> Result| {
                Link { ends: ends.clone(), memory, step: 4, largest, send }.measure(tests, survey)
            };
            measure(&inward, ONE_WAY, &mut |size, count| {
                device.exchange(Some(put(block, size)), None, count)
            })?;
            measure(&outward, ONE_WAY, &mut |size, count| {
                device.exchange(None, Some(get(block, size)), count)
            })?;
            measure(&inward, BOTH_WAYS, &mut |size, count| {
                device.exchange(Some(put(block, size)), Some(get(other, size)), count)
            })?;
        }
        let send = &mut |size, count| {
            let copy = Work::Copy { from: View::whole(OUTBOX, size), to: View::whole(INBOX, size) };
            (0..count)
                .try_fold(None, |_, _| device.submit(Queue::Untimed, &copy).map(Some))?
                .map_or(Ok(()), |last| last.wait().map(drop))
        };
        Link { ends: (own.clone(), own), memory: None, step: 16, largest, send }.measure(ONE_WAY, survey)
    }

    /// The links between both, which lead through the host.
    pub fn measure_with(&mut self, other: &mut Self, survey: &mut Survey) -> Result {
        let largest = self.largest.min(other.largest);
        let [one, another] = [self.device.clone(), other.device.clone()];
        let ways = [(&one, &another), (&another, &one)]
            .map(|(from, to)| ((End::of(from.info()), End::of(to.info())), from, to));
        // Memory is pinned for one driver only, and it is a GPU that gains by it.
        let rank = |station: &Self| (station.device.info().kind == DeviceKind::Gpu, station.blocks.len());
        let owner = if rank(self) >= rank(other) { self } else { other };
        for (memory, [forth, back]) in &mut owner.blocks {
            let (forth, back, memory) = ((**forth).as_mut(), (**back).as_mut(), Some(*memory));
            let mut measure = |ends: &(End, End), tests, send: &mut dyn FnMut(u64, u32) -> Result| {
                Link { ends: ends.clone(), memory, step: 16, largest: largest.min(OSU_LARGEST), send }
                    .measure(tests, survey)
            };
            for (ends, from, to) in &ways {
                measure(ends, ONE_WAY, &mut |size, count| {
                    from.exchange(None, Some(get(forth, size)), count)?;
                    to.exchange(Some(put(forth, size)), None, count)
                })?;
            }
            // Each passes on what the other has just left, and leaves the next.
            measure(&ways[0].0, BOTH_WAYS, &mut |size, count| {
                one.exchange(Some(put(back, size)), Some(get(forth, size)), count)?;
                another.exchange(Some(put(forth, size)), Some(get(back, size)), count)
            })?;
        }
        for ((from, to), source, target) in ways {
            survey.measure(Test::Migration, |plan| {
                let point = |size: u64| {
                    let carry = || {
                        transfer::between(&**source, &**target, View::whole(INBOX, size), |_| Ok(()))
                            .map(drop)
                    };
                    Ok(Point::of_rates(size, size as f64, plan.time(Rounds(0, 10), carry)?))
                };
                let points =
                    [largest / MIGRATION_PARTS, largest].into_iter().map(point).collect::<Result<_>>()?;
                Ok(Curve { to: Some(to), ..Curve::new(Test::Migration, from, points) })
            })?;
        }
        Ok(())
    }
}

const ONE_WAY: &[Test] = &[Test::Latency, Test::Bandwidth];
const BOTH_WAYS: &[Test] = &[Test::BidirectionalBandwidth];

impl Link<'_> {
    fn measure(self, tests: &[Test], survey: &mut Survey) -> Result {
        tests.iter().try_for_each(|&test| {
            survey.measure(test, |plan| {
                // Beyond OSU's sizes, no cache helps.
                let largest =
                    if test == Test::Bandwidth { self.largest } else { self.largest.min(OSU_LARGEST) };
                let sizes = plan.sizes(largest, self.step);
                let points =
                    sizes.map(|size| plan.link_point(test, size, 1, |count| (self.send)(size, count)));
                let curve = Curve::new(test, End::default(), points.collect::<Result<_>>()?);
                Ok(Curve {
                    from: self.ends.0.clone(),
                    to: Some(self.ends.1.clone()),
                    memory: self.memory,
                    ..curve
                })
            })
        })
    }
}

pub fn put(block: &[u8], size: u64) -> (View, &[u8]) {
    (View::whole(INBOX, size), &block[..size as usize])
}

pub fn get(block: &mut [u8], size: u64) -> (View, &mut [u8]) {
    (View::whole(OUTBOX, size), &mut block[..size as usize])
}

/// For each list, the seconds that buffers of its sizes take from the host's pageable memory to a device and back, as a run moves them.
pub fn round_trip(device: &DeviceInfo, sizes: &[Vec<u64>]) -> Result<Vec<f64>> {
    let (device, largest) = (device::open(device)?, sizes.iter().flatten().copied().max().unwrap_or(0));
    let mut block = vec![b'a'; largest as usize];
    device.allocate(OUTBOX, largest.max(1))?;
    let mut trip = |sizes: &[u64]| {
        let began = Instant::now();
        for &size in sizes {
            let (view, bytes) = get(&mut block, size);
            transfer::write(&*device, view, bytes)?;
            transfer::read(&*device, view, bytes)?;
        }
        Ok::<_, DeviceError>(began.elapsed().as_secs_f64())
    };
    sizes.iter().map(|sizes| Ok(trip(sizes)?.min(trip(sizes)?))).collect::<Result<_>>()
}

//! The tests that run kernels on one device.

use std::cell::OnceCell;
use std::iter::successors;
use std::time::Instant;

use clferry_protocol::{AllocationId, Arg, Launch, Program, ProgramId, Range, View, Work};

use super::sampling::Rounds;
use super::{Curve, End, Plan, Point, Shared, Survey, Test, chase};
use crate::device::{DeviceError, DeviceKind, Queue, Timing};

type Result<T = ()> = std::result::Result<T, DeviceError>;

const PROGRAM: ProgramId = ProgramId(0);
const DATA: AllocationId = AllocationId(0);
const CURSOR: View = View { allocation: AllocationId(1), offset: 0, size: 4 };

/// Of each work-item that streams.
const LOADS: u64 = 16;
/// Of a work-item in one round of `arithmetic`.
const FLOPS: u64 = 128;
const GROUP: u64 = 256;
/// Beyond this, local memory is the global memory by another name.
const MOST_LOCAL_BYTES: u64 = 256 << 10;
/// A sample of `arithmetic` takes at least this long.
const STEADY_S: f64 = 5e-3;

pub struct Bench<'a> {
    device: &'a Shared,
    plan: &'a Plan,
    is_gpu: bool,
    /// Of its data.
    bytes: u64,
    ready: OnceCell<Result>,
}

impl<'a> Bench<'a> {
    pub fn new(device: &'a Shared, plan: &'a Plan) -> Self {
        let is_gpu = device.info().kind == DeviceKind::Gpu;
        // A GPU reads the plan's limit so fast that the launch's start and end would count, and a large cache may hold it.
        let is_cached = chase::stated_size("L3").is_some_and(|cache| 4 * cache > plan.most_bytes);
        let bytes = plan.largest_on(device.info(), if is_gpu || is_cached { 8 } else { 1 });
        Self { device, plan, is_gpu, bytes, ready: OnceCell::new() }
    }

    pub fn measure(&self, survey: &mut Survey) -> Result {
        let curve = |test, points| Curve::new(test, End::of(self.device.info()), points);
        let mut measure = |test, points: &dyn Fn() -> Result<Vec<Point>>| {
            survey.measure(test, |_| {
                self.prepare().and_then(|()| points()).map(|points| chase::with_levels(curve(test, points)))
            })
        };
        measure(Test::LaunchLatency, &|| self.launches(|timing, _| timing.wait().as_secs_f64()))?;
        measure(Test::LaunchRoundTrip, &|| self.launches(|_, began| began.elapsed().as_secs_f64()))?;
        measure(Test::Arithmetic, &|| self.arithmetic())?;
        // Before the rings are linked, since those words would be denormals.
        measure(Test::MemoryBandwidth, &|| self.streams())?;
        measure(Test::GlobalLatency, &|| self.global_chases())?;
        measure(Test::LocalLatency, &|| self.local_chases())?;
        self.device.free(DATA);
        Ok(())
    }

    fn prepare(&self) -> Result {
        let program =
            Program { source: include_str!("kernels.cl").into(), options: format!("-DLOADS={LOADS}") };
        let prepare = || {
            self.device.build(PROGRAM, &program)?;
            self.device.allocate(CURSOR.allocation, CURSOR.size)?;
            self.device.allocate(DATA, self.bytes)
        };
        self.ready.get_or_init(prepare).clone()
    }

    fn launches(&self, seconds: impl Fn(Timing, Instant) -> f64) -> Result<Vec<Point>> {
        let empty = || {
            let began = Instant::now();
            self.run("empty", 1, vec![Arg::Buffer(CURSOR)]).map(|timing| seconds(timing, began))
        };
        // The first launch builds, and a driver takes some hundreds more to settle.
        let mut samples = Vec::new();
        for turn in 0..if self.plan.is_full { 2 } else { 16 } {
            samples.extend(self.plan.sample(Rounds::of_latency(0), empty)?.into_iter().filter(|_| turn > 0));
        }
        Ok(vec![Point::of_times(0, samples)])
    }

    fn arithmetic(&self) -> Result<Vec<Point>> {
        let items = u64::from(self.device.info().compute_units.max(1)) * self.group() * 16;
        let run = |rounds: u32| {
            let args =
                vec![Arg::Buffer(CURSOR), Arg::Value(0.5f32.to_le_bytes().into()), word(rounds.into())];
            self.run("arithmetic", items, args).map(|timing| timing.run().as_secs_f64())
        };
        let mut rounds = 1;
        run(rounds)?;
        while run(rounds)? < STEADY_S && rounds < 1 << 20 {
            rounds *= 2;
        }
        let flops = (items * FLOPS * u64::from(rounds)) as f64;
        Ok(vec![Point::of_rates(0, flops, self.plan.sample(Rounds(0, 20), || run(rounds))?)])
    }

    fn streams(&self) -> Result<Vec<Point>> {
        let least = self.group() * LOADS * 64;
        let mut sizes = Vec::from_iter(
            successors(Some(self.bytes), |size| Some(size / 4)).take_while(|&size| size >= least),
        );
        sizes.reverse();
        let point = |size: u64| {
            let by_width = |(kernel, width): (&str, u64)| {
                let args = || vec![Arg::Buffer(View::whole(DATA, size)), Arg::Buffer(CURSOR)];
                let run = || {
                    self.run(kernel, size / width / LOADS, args()).map(|timing| timing.run().as_secs_f64())
                };
                Ok::<_, DeviceError>(Point::of_rates(
                    size,
                    size as f64,
                    self.plan.sample(Rounds(2, 20), run)?,
                ))
            };
            let (narrow, wide) = (by_width(("stream_float4", 16))?, by_width(("stream_float16", 64))?);
            Ok(if narrow.p50 > wide.p50 { narrow } else { wide })
        };
        sizes.into_iter().map(point).collect()
    }

    fn global_chases(&self) -> Result<Vec<Point>> {
        let (line, largest) = (self.line_bytes(), self.bytes.min(self.plan.most_bytes));
        let point = |size: u64| {
            let (ring, lines) = (Arg::Buffer(View::whole(DATA, size)), size / line);
            self.run(
                "link",
                lines.next_multiple_of(self.group()),
                vec![ring.clone(), word(lines), word(line / 4)],
            )?;
            self.device.write(CURSOR, &mut |bytes| bytes.fill(0))?;
            chase::point(self.plan, size, lines, |hops| {
                self.run("chase", 1, vec![ring.clone(), Arg::Buffer(CURSOR), word(hops)]).map(Timing::run)
            })
        };
        chase::sizes(largest).map(point).collect()
    }

    fn local_chases(&self) -> Result<Vec<Point>> {
        // A driver keeps some for itself.
        let (line, largest) =
            (self.line_bytes(), MOST_LOCAL_BYTES.min(self.device.info().local_memory_bytes * 7 / 8));
        let point = |size: u64| {
            let args = |hops| {
                vec![Arg::Local(size), Arg::Buffer(CURSOR), word(size / line), word(line / 4), word(hops)]
            };
            chase::point(self.plan, size, size / line, |hops| {
                self.run("chase_local", 1, args(hops)).map(Timing::run)
            })
        };
        chase::sizes(largest).map(point).collect()
    }

    /// A chase goes to the queue that keeps to one thread, and so to one core's caches.
    fn run(&self, kernel: &str, items: u64, args: Vec<Arg>) -> Result<Timing> {
        let local = Some([items.min(self.group()), 1, 1]);
        let range = Range { dimensions: 1, offset: [0; 3], global: [items, 1, 1], local };
        let queue = if kernel.starts_with("chase") { Queue::Side } else { Queue::Main };
        self.device
            .submit(queue, &Work::Launch(Launch { program: PROGRAM, kernel: kernel.into(), range, args }))?
            .wait()
    }

    fn group(&self) -> u64 {
        1 << GROUP.min(self.device.info().max_group_size).max(1).ilog2()
    }

    fn line_bytes(&self) -> u64 {
        if self.is_gpu { 128 } else { chase::HOST_LINE_BYTES }
    }
}

fn word(value: u64) -> Arg {
    Arg::Value((value as u32).to_le_bytes().into())
}

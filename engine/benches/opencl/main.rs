//! Times transfers and launches beside direct OpenCL calls, on the default device or the one named.

mod direct;

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use clferry_engine::control::Request;
use clferry_engine::device::internals::Allocation;
use clferry_engine::device::{self, DeviceInfo};
use clferry_engine::event::State;
use clferry_engine::runner::{Origin, Settings, Started, Starter};
use clferry_engine::runs::Home;

use direct::Direct;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const BYTES: usize = 1 << 30;
const TRIES: usize = 5;
const CHAIN: &str = include_str!("../../../assets/workloads/chain.cl");
const ITEMS: usize = 4096;
const KERNEL_S: f64 = 100e-6;
const LAUNCHES: u32 = 20_000;

fn main() -> Result<()> {
    let wanted = std::env::args().skip(1).find(|arg| !arg.starts_with('-'));
    let device = device::select(&device::discover().devices, wanted.as_deref())?;
    println!("{} ({}), medians of {TRIES}", device.name, device.driver);
    let direct = Direct::open(device)?;
    transfers(device, &direct)?;
    launches(device, &direct)
}

fn transfers(device: &DeviceInfo, direct: &Direct) -> Result<()> {
    let (mut theirs, ours) = (direct.buffer(BYTES)?, Allocation::new(device, BYTES as u64)?);
    let (pinned, mut pageable) = (direct.pinned(BYTES)?, vec![1; BYTES]);
    let compare = |what: &str, ours: f64, peer: &str, theirs: f64| {
        let rate = |seconds: f64| BYTES as f64 / seconds / 1e9;
        println!(
            "1 GiB {what:26} {:5.1} GB/s, direct {peer:8} {:5.1} GB/s: {:.2}x",
            rate(ours),
            rate(theirs),
            theirs / ours
        );
    };
    let (a, b) = (
        median(|| time(|| Ok(ours.write_from_pool()?)))?,
        median(|| time(|| direct.write(&mut theirs, pinned)))?,
    );
    compare("to device, from the pool", a, "pinned", b);
    let (a, b) =
        (median(|| time(|| Ok(ours.read_into_pool()?)))?, median(|| time(|| direct.read(&theirs, pinned)))?);
    compare("to host, into the pool", a, "pinned", b);
    let (a, b) = (
        median(|| time(|| Ok(ours.write(&pageable)?)))?,
        median(|| time(|| direct.write(&mut theirs, &pageable)))?,
    );
    compare("to device, end to end", a, "pageable", b);
    let (a, b) = (
        median(|| time(|| Ok(ours.read(&mut pageable)?)))?,
        median(|| time(|| direct.read(&theirs, &mut pageable)))?,
    );
    compare("to host, end to end", a, "pageable", b);
    Ok(())
}

fn launches(device: &DeviceInfo, direct: &Direct) -> Result<()> {
    let (chain, out) = (direct.chain(CHAIN)?, direct.buffer(ITEMS * 4)?);
    let each = |rounds, launches| {
        Ok(median(|| time(|| direct.launch(&chain, &out, ITEMS, rounds, launches)))? / f64::from(launches))
    };
    let mut rounds = 1000;
    for _ in 0..4 {
        let took: Result<f64> = each(rounds, 200);
        rounds = (f64::from(rounds) * KERNEL_S / took?).ceil() as u32;
    }
    let theirs = each(rounds, LAUNCHES)?;
    for (what, is_watched) in [("with telemetry", false), ("and latency samples", true)] {
        let ours = median(|| run_chain(device, rounds, is_watched))? / f64::from(LAUNCHES);
        println!(
            "{LAUNCHES} launches {what:19} {:.1} us each, direct {:.1} us: {:.3}x the time",
            ours * 1e6,
            theirs * 1e6,
            ours / theirs
        );
    }
    Ok(())
}

/// The time that a whole run takes from its first launch until its results are saved.
fn run_chain(device: &DeviceInfo, rounds: u32, is_watched: bool) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let home = Home::at(folder.path())?;
    let mut settings = Settings::default();
    settings.device = Some(device.uuid.clone());
    settings.options.out = Some(folder.path().to_owned());
    let set = [("n", ITEMS as u32), ("rounds", rounds), ("launches", LAUNCHES)];
    let origin = Origin::Workload {
        path: "chain".into(),
        set: set.map(|(name, value)| (name.into(), value.to_string())).into(),
    };
    let began = Instant::now();
    let Started::Ready(runner) = Starter::new(home.clone(), settings, |_, _| {}).start(&origin)? else {
        return Err("a new run counts as finished".into());
    };
    let (run, has_ended) = (home.run(runner.name())?, AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            while is_watched
                && !has_ended.load(Ordering::Relaxed)
                && run.request(&Request::Watch, &mut |_| {}).is_ok()
            {
                thread::sleep(Duration::from_millis(500));
            }
        });
        let before = began.elapsed().as_secs_f64();
        let outcome = runner.run();
        has_ended.store(true, Ordering::Relaxed);
        match outcome.state {
            State::Finished => Ok(outcome.elapsed_s - before),
            _ => Err(format!("the run did not finish: {:?}", outcome.cause).into()),
        }
    })
}

fn time(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let began = Instant::now();
    work().map(|()| began.elapsed().as_secs_f64())
}

fn median(mut sample: impl FnMut() -> Result<f64>) -> Result<f64> {
    let mut samples = (0..TRIES).map(|_| sample()).collect::<Result<Vec<_>>>()?;
    samples.sort_by(f64::total_cmp);
    Ok(samples[TRIES / 2])
}

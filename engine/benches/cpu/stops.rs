//! Times `pause` as a client sees it, from sending the request until the device is idle.

use std::thread;
use std::time::{Duration, Instant};

use clferry_engine::control::Request;
use clferry_engine::device::{self, DeviceInfo};
use clferry_engine::runner::{Origin, Settings, Started, Starter};
use clferry_engine::runs::{Home, Run};

use crate::{Result, median, parse};

const PAUSES: u64 = 20;
/// For a driver that builds at a kernel's first launch.
const WARM_UP: Duration = Duration::from_secs(2);

pub fn measure(wanted: Option<&str>, workloads: &[&str]) -> Result<()> {
    let all = &device::discover().devices;
    let devices = if wanted.is_some() { std::slice::from_ref(device::select(all, wanted)?) } else { all };
    println!("\n{:20}{:>12}{:>12}", "ms to stop", "median", "worst");
    for device in devices {
        for workload in workloads {
            let times = run(device, workload)?;
            let (name, worst) = (parse(workload).0, times.iter().copied().fold(0.0, f64::max));
            println!("{:8}{:12}{:12.2}{worst:12.2}", device.id, name.display(), median(times));
        }
    }
    Ok(())
}

fn run(device: &DeviceInfo, workload: &str) -> Result<Vec<f64>> {
    let (folder, (path, set)) = (tempfile::tempdir()?, parse(workload));
    let (home, mut settings) = (Home::at(folder.path())?, Settings::default());
    settings.device = Some(device.uuid.clone());
    let origin = Origin::Workload { path, set };
    let Started::Ready(runner) = Starter::new(home.clone(), settings, |_, _| {}).start(&origin)? else {
        return Err("a new run counts as finished".into());
    };
    let run = home.run(runner.name())?;
    thread::scope(|scope| {
        let client = scope.spawn(|| {
            let times = pause_often(&run).map_err(|error| error.to_string());
            run.request(&Request::Discard, &mut |_| {}).map_err(|error| error.to_string()).and(times)
        });
        runner.run();
        Ok(client.join().map_err(|_| "the client panicked")??)
    })
}

/// In milliseconds. It leaves the run paused.
fn pause_often(run: &Run) -> Result<Vec<f64>> {
    let ask = |request| run.request(&request, &mut |_| {});
    thread::sleep(WARM_UP);
    let pause = |turn| {
        ask(Request::Resume)?;
        // Uneven, so that requests meet slices at any point.
        thread::sleep(Duration::from_micros(20_000 + turn * 3_779));
        let began = Instant::now();
        ask(Request::Pause)?;
        Ok(began.elapsed().as_secs_f64() * 1e3)
    };
    (0..PAUSES).map(pause).collect()
}

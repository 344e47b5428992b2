//! Times `pause`: from sending the request until the device is idle, and until the answer, which waits for the disk.

use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use clferry_engine::control::Request;
use clferry_engine::device::{self, DeviceInfo};
use clferry_engine::event::Event;
use clferry_engine::runner::{Origin, Settings, Started, Starter};
use clferry_engine::runs::{Home, Run};

use crate::{Result, median, parse};

const PAUSES: u64 = 20;
/// For a driver that builds at a kernel's first launch.
const WARM_UP: Duration = Duration::from_secs(2);

pub fn measure(wanted: Option<&str>, workloads: &[&str]) -> Result<()> {
    let all = &device::discover().devices;
    let devices = if wanted.is_some() { std::slice::from_ref(device::select(all, wanted)?) } else { all };
    println!("\n{:20}{:>12}{:>12}{:>12}", "ms to stop", "median", "worst", "answered");
    for device in devices {
        for workload in workloads {
            let [times, answered] = run(device, workload)?;
            let (name, worst) = (parse(workload).0, times.iter().copied().fold(0.0, f64::max));
            println!(
                "{:8}{:12}{:12.2}{worst:12.2}{:12.2}",
                device.id,
                name.display(),
                median(times),
                median(answered)
            );
        }
    }
    Ok(())
}

fn run(device: &DeviceInfo, workload: &str) -> Result<[Vec<f64>; 2]> {
    let (folder, (path, set)) = (tempfile::tempdir()?, parse(workload));
    let (home, mut settings) = (Home::at(folder.path())?, Settings::default());
    settings.device = Some(device.uuid.clone());
    let origin = Origin::Workload { path, set };
    let (tell, stops) = mpsc::channel();
    let observer = move |_: &str, event: &Event| {
        if matches!(event, Event::Paused) {
            let _ = tell.send(Instant::now());
        }
    };
    let Started::Ready(runner) = Starter::new(home.clone(), settings, observer).start(&origin)? else {
        return Err("a new run counts as finished".into());
    };
    let run = home.run(runner.name())?;
    thread::scope(|scope| {
        let client = scope.spawn(move || {
            let times = pause_often(&run, &stops).map_err(|error| error.to_string());
            run.request(&Request::Discard, &mut |_| {}).map_err(|error| error.to_string()).and(times)
        });
        runner.run();
        Ok(client.join().map_err(|_| "the client panicked")??)
    })
}

/// In milliseconds.
fn pause_often(run: &Run, stops: &Receiver<Instant>) -> Result<[Vec<f64>; 2]> {
    let (mut stopped, mut answered) = (Vec::new(), Vec::new());
    thread::sleep(WARM_UP);
    for turn in 0..PAUSES {
        run.request(&Request::Resume, &mut |_| {})?;
        // Uneven, so that requests meet slices at any point.
        thread::sleep(Duration::from_micros(20_000 + turn * 3_779));
        let began = Instant::now();
        run.request(&Request::Pause, &mut |_| {})?;
        answered.push(began.elapsed().as_secs_f64() * 1e3);
        stopped.push((stops.recv()? - began).as_secs_f64() * 1e3);
    }
    Ok([stopped, answered])
}

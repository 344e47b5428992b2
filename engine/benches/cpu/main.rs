//! Times the compiler's code: `cpu` beside OpenCL drivers, generated kernels beside their originals, and stops.
//!
//! The binary holds all that it needs but clang, so it can be copied to another machine.

mod contestant;
mod ptx;
mod stops;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use clferry_engine::device::internals::{Form, cpu_build_time};
use clferry_engine::device::{self, DeviceKind};
use clferry_engine::workload::Workload;

use contestant::Contestant;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const WORKLOADS: [&str; 10] =
    ["chain", "heat", "histogram", "mandelbrot", "nbody", "options", "reduce", "scan", "sgemm", "spmv"];
const WITH_BARRIERS: [&str; 5] = ["histogram", "nbody", "reduce", "scan", "sgemm"];
/// Launches that fill a large GPU for a while.
const LARGE: [&str; 10] = [
    "chain:n=270336,rounds=100000",
    "heat:n=16384",
    "histogram:n=268435456",
    "mandelbrot:n=8192",
    "nbody:n=131072",
    "options:n=134217728",
    "reduce:n=268435456",
    "scan:n=268435456",
    "sgemm:n=4096",
    "spmv:n=4096000",
];
/// Launches that take long on any device.
const ENDLESS: [&str; 4] = [
    "chain:n=270336,rounds=4000000000",
    "nbody:n=4194304,launches=1000",
    "sgemm:n=8192,launches=1000",
    "mandelbrot:n=8192,launches=100000",
];

#[derive(Parser)]
struct Args {
    /// Workload files or bundled names, such as chain:n=64,rounds=9; the last kernel of each is timed [default: ten bundled ones]
    workloads: Vec<String>,
    /// The parts to run [default: all]
    #[arg(long, value_enum, value_delimiter = ',')]
    only: Vec<Part>,
    /// A conda prefix that holds an OpenCL driver, to time beside the system's
    #[arg(long, value_name = "PREFIX")]
    peer: Vec<PathBuf>,
    /// Where generated kernels run [default: the first device with a driver, and all for `stops`]
    #[arg(long)]
    device: Option<String>,
    /// How often each contestant takes its turn
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    #[arg(long, hide = true)]
    measure: Option<String>,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    /// `cpu` beside the drivers
    Peers,
    /// Splitting beside the thread-based strategy
    Strategies,
    /// The same for PTX; only when asked for, since it needs the checkout and libclc
    Ptx,
    /// An empty launch, and building with and without the cache
    Overheads,
    /// Regenerated OpenCL C beside the original
    Regenerated,
    /// Kernels as a run launches them, beside the original; on a GPU also at large sizes
    Stoppable,
    /// From a request to pause until a long kernel has stopped
    Stops,
    /// `cpu` by itself, which is quick enough to tune with; only when asked for
    Alone,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let ran = args.measure.as_deref().map_or_else(|| args.run(), contestant::obey);
    ran.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

impl Args {
    fn run(&self) -> Result<()> {
        let all =
            [Part::Peers, Part::Strategies, Part::Overheads, Part::Regenerated, Part::Stoppable, Part::Stops];
        if self.only.is_empty() { &all[..] } else { &self.only }.iter().try_for_each(|part| match part {
            Part::Peers => self.peers(),
            Part::Strategies => self.strategies(&WITH_BARRIERS),
            Part::Ptx => self.strategies_on_ptx(),
            Part::Overheads => self.overheads(),
            Part::Regenerated => self.beside_originals("regenerated", Form::Regenerated),
            Part::Stoppable => self.beside_originals("stoppable", Form::Stoppable),
            Part::Stops => stops::measure(self.device.as_deref(), &self.chosen(&ENDLESS)),
            Part::Alone => self.race(&[Contestant::cpu("cpu", "split")], &WORKLOADS).map(drop),
        })
    }

    fn peers(&self) -> Result<()> {
        let system = device::discover().devices.iter().filter(|device| device.kind == DeviceKind::Other);
        let mut field = vec![Contestant::cpu("cpu", "split")];
        field.extend(system.map(|device| Contestant::on(&device.id, &device.uuid, Form::Original)));
        for prefix in &self.peer {
            field.push(Contestant::peer(&std::path::absolute(prefix)?)?);
        }
        if field.len() == 1 {
            return Err("there is no driver to compare with; install one, or name a --peer".into());
        }
        summarize("the speed of the fastest peer", &self.race(&field, &WORKLOADS)?);
        Ok(())
    }

    fn strategies(&self, workloads: &[&str]) -> Result<()> {
        let field = ["split", "threads"].map(|strategy| Contestant::cpu(strategy, strategy));
        summarize("the speed of the thread-based strategy", &self.race(&field, workloads)?);
        Ok(())
    }

    fn strategies_on_ptx(&self) -> Result<()> {
        let folder = tempfile::tempdir()?;
        self.strategies(&Vec::from_iter(ptx::workloads(folder.path())?.iter().map(String::as_str)))
    }

    fn beside_originals(&self, name: &str, form: Form) -> Result<()> {
        let mut drivers = device::discover().devices.clone();
        drivers.retain(|device| device.kind != DeviceKind::Cpu);
        let device = device::select(&drivers, self.device.as_deref())?;
        let field = [("original", Form::Original), (name, form)];
        let field = field.map(|(name, form)| Contestant::on(name, &device.uuid, form));
        summarize("the time of the original", &self.race(&field, &WORKLOADS)?);
        if form == Form::Stoppable && device.kind == DeviceKind::Gpu && self.workloads.is_empty() {
            summarize("the time of the original", &self.race(&field, &LARGE)?);
        }
        Ok(())
    }

    fn overheads(&self) -> Result<()> {
        let (cpu, folder) = (Contestant::cpu("cpu", "split"), tempfile::tempdir()?);
        let file = folder.path().join("empty.json");
        fs::write(file.with_extension("cl"), "kernel void empty(global int *unused) {}")?;
        println!();
        for items in [1, 16_384] {
            let launch = serde_json::json!({ "kernel": "empty", "global": [items], "args": ["unused"] });
            let workload = serde_json::json!({
                "name": "empty", "source": "empty.cl", "buffers": { "unused": { "type": "int", "count": 1 } },
                "steps": [{ "repeat": 10_000, "steps": [launch] }],
            });
            fs::write(&file, workload.to_string())?;
            let seconds = self.median_of(|| Ok(cpu.measure(&file.to_string_lossy())?.seconds))?;
            println!("an empty launch of {items} work-items, there and back: {:.2} us", seconds * 1e6);
        }
        println!("\n{:12}{:>12}{:>12}", "ms to build", "cold", "cached");
        for name in self.chosen(&WORKLOADS) {
            let (workload, kernel) = (load(name)?, cpu.measure(name)?.kernel);
            let build =
                |cache: &Path| Ok(cpu_build_time(workload.clone(), &kernel, cache)?.as_secs_f64() * 1e3);
            let cold = self.median_of(|| build(tempfile::tempdir()?.path()))?;
            build(folder.path())?;
            println!("{name:12}{cold:12.0}{:12.2}", self.median_of(|| build(folder.path()))?);
        }
        Ok(())
    }

    /// Contestants take turns, so that all meet the same noise. Gives for each workload the time of the
    /// fastest of the others over that of the first.
    fn race(&self, field: &[Contestant], default: &[&str]) -> Result<Vec<f64>> {
        let names: String = field.iter().map(|contestant| format!("{:>12}", contestant.name)).collect();
        println!("\n{:16}{names}", "ms a launch");
        let (mut ratios, mut drivers) = (Vec::new(), vec![String::new(); field.len()]);
        for workload in self.chosen(default) {
            let mut samples = vec![Vec::new(); field.len()];
            for (index, contestant) in (0..self.rounds).flat_map(|_| field.iter().enumerate()) {
                let measurement = contestant.measure(workload)?;
                samples[index].push(measurement.seconds * 1e3);
                drivers[index] = measurement.driver;
            }
            let times: Vec<_> = samples.into_iter().map(median).collect();
            let ratio = times[1..].iter().copied().reduce(f64::min).map(|best| best / times[0]);
            let cells: String = times.iter().map(|time| format!("{time:12.3}")).collect();
            println!(
                "{:16}{cells}{}",
                parse(workload).0.file_stem().unwrap_or_default().display(),
                ratio.map(|ratio| format!("{ratio:9.2}x")).unwrap_or_default()
            );
            ratios.extend(ratio);
        }
        field.iter().zip(drivers).for_each(|(contestant, driver)| println!("{}: {driver}", contestant.name));
        Ok(ratios)
    }

    fn chosen<'a>(&'a self, default: &[&'a str]) -> Vec<&'a str> {
        if self.workloads.is_empty() {
            default.to_vec()
        } else {
            self.workloads.iter().map(String::as_str).collect()
        }
    }

    fn median_of(&self, sample: impl Fn() -> Result<f64>) -> Result<f64> {
        (0..self.rounds).map(|_| sample()).collect::<Result<_>>().map(median)
    }
}

/// The name or path, and the params that follow it.
fn parse(workload: &str) -> (PathBuf, Vec<(String, String)>) {
    let (name, params) = workload.split_once(':').unwrap_or((workload, ""));
    let params = params.split(',').filter_map(|param| param.split_once('='));
    (name.into(), params.map(|(name, value)| (name.into(), value.into())).collect())
}

fn load(workload: &str) -> Result<Workload> {
    let (path, set) = parse(workload);
    Ok(Workload::load(&path, &set)?)
}

fn summarize(of_what: &str, ratios: &[f64]) {
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    let [least, most] = [f64::min, f64::max].map(|pick| ratios.iter().copied().fold(mean, pick));
    println!("geometric mean: {mean:.3}x {of_what}, from {least:.2}x to {most:.2}x");
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

//! `probe`: measures the machine, and shows and compares what was measured.

mod launched;

use bytesize::ByteSize;
use clap::ValueEnum;
use clferry_cluster::job::Seat;
use clferry_engine::device::{self, DeviceInfo};
use clferry_engine::probe::{Finding, Plan, Probe, Ranks, Test, store};
use clferry_engine::runs::Home;
use clferry_sessions::probe;
use clferry_sessions::state::Measures;
use serde_json::json;

pub use self::launched::refuse;
use super::Result;
use crate::exit::{BadInput, Status};
use crate::output::{Output, note, table};
use crate::progress::Progress;
use crate::text;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A device to probe; give it again for more [default: all]
    #[arg(short, long, value_delimiter = ',')]
    device: Vec<String>,
    /// Take every size, and as many rounds as the OSU benchmarks do. That takes minutes
    #[arg(long)]
    full: bool,
    /// Only these tests, such as latency,bandwidth
    #[arg(long, value_name = "TEST,...", value_delimiter = ',', value_parser = test)]
    only: Vec<Test>,
    /// Under mpirun or srun, only the links between ranks
    #[arg(long, conflicts_with_all = ["show", "list"])]
    ranks_only: bool,
    /// The largest message or working set
    #[arg(long, value_name = "SIZE", default_value_t = ByteSize(Plan::MOST_BYTES), value_parser = size)]
    max_size: ByteSize,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Show the change since an earlier probe: a name or a file [default: each test's last result]
    #[arg(long, value_name = "PROBE")]
    compare: Option<Option<String>>,
    /// Measure nothing, and show a stored probe or a file
    #[arg(long, value_name = "PROBE", num_args = 0..=1, default_missing_value = "last")]
    #[arg(conflicts_with_all = ["device", "full", "only", "max_size"])]
    show: Option<String>,
    /// List the stored probes
    #[arg(long, conflicts_with_all = ["device", "full", "only", "max_size", "format", "compare", "show"])]
    list: bool,
    /// For the workbench: print each curve as a line of JSON, once it is measured.
    #[arg(long, hide = true)]
    lines: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// A summary
    #[default]
    Text,
    /// Every point, laid out as by the OSU benchmarks
    Osu,
    Csv,
    Json,
}

impl Format {
    /// Makes `--format json` and `--json` the same.
    pub fn settle(self, out: &mut Output) -> anyhow::Result<()> {
        if out.json && !matches!(self, Self::Text | Self::Json) {
            return Err(BadInput("--json and this format both need stdout".into()).into());
        }
        out.json |= self == Self::Json;
        Ok(out.guard_stdout()?)
    }
}

pub fn probe(home: &Home, args: &Args, out: &mut Output) -> Result {
    // The workbench's child is no rank, whatever started the workbench.
    match Seat::from_env().filter(|_| !args.lines) {
        Some(seat) => launched::probe(seat, home, args, out),
        None => report(home, args, None, out),
    }
}

/// The whole command, as a process by itself or rank 0 does it.
fn report(home: &Home, args: &Args, ranks: Option<&mut Ranks>, out: &mut Output) -> Result {
    args.format.settle(out)?;
    if args.list {
        return list(home, out);
    }
    if args.compare.is_some() && args.format == Format::Osu {
        return Err(
            BadInput("the OSU layout has no column for --compare; take text, csv or json".into()).into()
        );
    }
    let named = args.compare.iter().flatten().next().map(|name| store::find(home, name)).transpose()?;
    let probe = args
        .show
        .as_ref()
        .map_or_else(|| measure(home, args, ranks, out), |name| Ok(store::find(home, name)?))?;
    let is_sweep = probe.curves.first().is_some_and(|it| it.workload.is_some());
    if is_sweep && args.compare.is_some() && args.format == Format::Text && !out.json {
        return Err(BadInput("a sweep's table has no column for --compare; take csv or json".into()).into());
    }
    let earlier =
        args.compare.as_ref().map(|_| named.map_or_else(|| before(home, &probe), |it| as_peer(it, &probe)));
    if earlier
        .as_ref()
        .is_some_and(|it| !it.latest().any(|it| probe.curves.iter().any(|now| now.is_like(it))))
    {
        note("warning: there is no earlier result of these tests to compare with");
    }
    let earlier = earlier.as_ref();
    match args.format {
        _ if args.lines => {}
        Format::Osu => out.line(&probe::osu(&probe.curves))?,
        Format::Csv => out.bytes(&probe::csv(&probe.curves, earlier)?)?,
        Format::Text | Format::Json => {
            let mut value = json!(probe);
            earlier.into_iter().for_each(|it| value["earlier"] = json!(Vec::from_iter(it.latest())));
            out.result(&value, || match is_sweep {
                true => probe::sweep_table(&probe.curves),
                false => probe::summary(&probe, earlier),
            })?;
        }
    }
    Ok(Status::passed(probe.problems.is_empty() || args.show.is_some()))
}

/// Those that were asked for, each once, or else all that can take a job. It warns of runs that would spoil a timing.
pub fn devices_to_time(home: &Home, wanted: &[String]) -> anyhow::Result<Vec<DeviceInfo>> {
    let (present, gate, mut devices) = (&device::discover().devices, home.gate(), Vec::new());
    for name in wanted {
        let device = gate.select(present, Some(name))?;
        devices.extend((!devices.contains(&device)).then_some(device));
    }
    if wanted.is_empty() {
        devices
            .extend(present.iter().filter(|it| it.unusable.is_none() && gate.closure(it).is_none()).cloned());
    }
    let host = nix::unistd::gethostname().unwrap_or_default();
    for run in home.runs()?.iter().filter_map(|run| run.status().ok()) {
        if run.state == clferry_engine::event::State::Running && *run.host == *host {
            note(&format!(
                "warning: {} is running on {}, and each will slow the other",
                run.name, run.device
            ));
        }
    }
    Ok(devices)
}

/// A result that cannot be stored is still shown.
pub fn keep(probe: &Probe, home: &Home) {
    if let Err(error) = probe.save(home) {
        note(&format!("warning: this was not stored: {error}"));
    }
}

fn measure(home: &Home, args: &Args, ranks: Option<&mut Ranks>, out: &mut Output) -> anyhow::Result<Probe> {
    let mut plan = Plan::new(devices_to_time(home, &args.device)?);
    (plan.is_full, plan.tests, plan.most_bytes) = (args.full, args.only.clone(), args.max_size.0);
    if args.ranks_only && ranks.is_none() {
        let advice = "--ranks-only needs two ranks or more, as in `mpirun -n 2 clferry probe --ranks-only`";
        return Err(BadInput(advice.into()).into());
    }
    if args.ranks_only && !Test::BETWEEN_RANKS.into_iter().any(|test| plan.wants(test)) {
        let tests = Test::BETWEEN_RANKS.map(Test::name).join(", ");
        return Err(BadInput(format!("the tests between ranks are {tests}")).into());
    }
    let mut probe = Probe::begin(plan.devices.clone(), args.full);
    probe.ranks = ranks.as_deref().map(Ranks::count);
    Progress::during("probing", |progress| {
        let tell = &mut |finding| match finding {
            Finding::Begun(what) => progress.show("probing", None, &what),
            Finding::Measured(curve) => {
                args.lines.then(|| out.line(&json!(curve).to_string()));
                probe.curves.push(curve);
            }
            Finding::Problem(problem) => {
                progress.note(&format!("error: {problem}"));
                probe.problems.push(problem);
            }
            _ => {}
        };
        if !args.ranks_only {
            plan.run(tell);
        }
        ranks.map_or(Ok(()), |ranks| ranks.measure(&plan, &home.gate(), tell))
    })?;
    if probe.curves.is_empty() && probe.problems.is_empty() {
        return Err(BadInput("these tests need two devices; give --device again".into()).into());
    }
    keep(&probe, home);
    Ok(probe)
}

fn before(home: &Home, probe: &Probe) -> Measures {
    let earlier = store::list(home).flatten().filter(|it| it.host == probe.host && it.taken < probe.taken);
    let curves = earlier.flat_map(|it| it.curves).filter(|it| probe.curves.iter().any(|now| now.is_like(it)));
    Vec::from_iter(curves).iter().collect()
}

/// Another machine's devices stand for those with the same ids here.
fn as_peer(mut other: Probe, probe: &Probe) -> Measures {
    let own = || probe.curves.iter().flat_map(|curve| curve.to.iter().chain([&curve.from]));
    for end in other.curves.iter_mut().flat_map(|curve| curve.to.iter_mut().chain([&mut curve.from])) {
        let same = own().find(|it| it.uuid == end.uuid).or_else(|| own().find(|it| it.id == end.id));
        if let Some(same) = same {
            (end.id, end.uuid, end.emulated) = (same.id.clone(), same.uuid.clone(), same.emulated);
        }
    }
    other.curves.iter().collect()
}

fn list(home: &Home, out: &mut Output) -> Result {
    let readable =
        store::list(home).filter_map(|it| it.inspect_err(|error| note(&format!("warning: {error}"))).ok());
    let listed =
        Vec::from_iter(readable.map(|Probe { name, host, taken, full, devices, curves, .. }| {
            let sweep =
                curves.first().and_then(|curve| curve.workload.as_ref()).map(|it| format!("sweep of {it}"));
            let kind = sweep.unwrap_or(if full { "full" } else { "quick" }.into());
            (name, host, taken, kind, Vec::from_iter(devices.into_iter().map(|device| device.id)))
        }));
    let fields = listed.iter().map(|(name, host, taken, kind, devices)| {
        json!({ "name": name, "host": host, "taken": taken, "kind": kind, "devices": devices })
    });
    out.result(&Vec::from_iter(fields), || {
        let rows = listed.iter().map(|(name, host, taken, kind, devices)| {
            [name.clone(), host.clone(), text::age(*taken), kind.clone(), devices.join(", ")]
        });
        if listed.is_empty() {
            "no probes; `clferry probe` takes one".into()
        } else {
            table(["NAME", "HOST", "TAKEN", "KIND", "DEVICES"], rows)
        }
    })?;
    Ok(Status::SUCCESS)
}

fn test(text: &str) -> std::result::Result<Test, String> {
    let known = Test::PROBED
        .into_iter()
        .find(|test| test.name() == text.trim().to_lowercase().replace(['-', ' '], "_"));
    known.ok_or_else(|| format!("the tests are {}", Test::PROBED.map(Test::name).join(", ")))
}

fn size(text: &str) -> std::result::Result<ByteSize, String> {
    let size = text.parse().ok().filter(|size| (ByteSize::kib(64)..=ByteSize::gib(8)).contains(size));
    size.ok_or_else(|| "it is a size from 64KiB to 8GiB".into())
}

//! Times put, get and accumulate against Debian's Global Arrays, in alternating rounds, and prints the medians.
//!
//! `cargo bench -p clferry-cluster --features mpi --bench arrays [-- memory | tcp]`

mod measure;

use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;

use self::measure::SIDE;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const PEER_PACKAGES: &str =
    "libglobalarrays-dev libarmci-mpi-dev libscalapack-openmpi-dev liblapack-dev libblas-dev";
const PEER_LIBRARIES: &str =
    "-lga-openmpi -lscalapack-openmpi -llapack -lblas -larmci-openmpi -lgfortran -lm";

const ROUNDS: usize = 5;
const SECONDS_FOR_A_CASE: &str = "0.015";
const OPERATIONS: [&str; 3] = ["put", "get", "accumulate"];
/// Rows and columns of `f64`.
const PATCHES: [[usize; 2]; 9] =
    [[1, 1], [1, 128], [4, SIDE], [64, SIDE], [1024, SIDE], [8, 8], [64, 64], [512, 512], [1024, 1]];
/// With their options for `mpirun`.
const TRANSPORTS: [(&str, &str); 2] =
    [("memory", ""), ("tcp", "--mca btl self,tcp --mca btl_tcp_if_include lo --mca osc pt2pt")];

fn main() -> Result<()> {
    let arguments = Vec::from_iter(env::args().skip(1).filter(|it| it != "--bench"));
    if let Some((_, cases)) = arguments.split_first().filter(|(first, _)| *first == "--rank") {
        return measure::as_rank(cases);
    }
    let (ours, peer) = (env::current_exe()?, build_peer()?);
    for (name, options) in TRANSPORTS.iter().filter(|(name, _)| arguments.iter().all(|it| it == name)) {
        let (mut our_rounds, mut peer_rounds) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            our_rounds.push(time(mpirun(options).arg(&ours).arg("--rank"))?);
            peer_rounds.push(time(mpirun(options).arg(&peer))?);
        }
        println!("\n{name}: microseconds for one call, ours / Global Arrays (how many times as fast)\n");
        print_table(&medians(&our_rounds), &medians(&peer_rounds));
    }
    Ok(())
}

fn build_peer() -> Result<PathBuf> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/arrays/peer.c");
    let peer = Path::new(env!("CARGO_TARGET_TMPDIR")).join("global-arrays-peer");
    let built = output(
        Command::new("mpicc").args(["-O2", "-o"]).args([&peer, &source]).args(PEER_LIBRARIES.split(' ')),
    );
    built.map(|_| peer).map_err(|error| format!("{error}\nThe peer needs {PEER_PACKAGES}.").into())
}

fn mpirun(options: &str) -> Command {
    let mut command = Command::new("mpirun");
    command
        .args(["--allow-run-as-root", "--oversubscribe", "--timeout", "60", "-n", "2"])
        .args(options.split_whitespace());
    command
}

/// Gives seconds for each operation on each patch.
fn time(command: &mut Command) -> Result<Vec<f64>> {
    command.arg(SECONDS_FOR_A_CASE);
    for patch in PATCHES {
        OPERATIONS
            .iter()
            .for_each(|operation| _ = command.arg(operation).args(patch.map(|it| it.to_string())));
    }
    output(command)?.lines().map(|line| Ok(line.parse()?)).collect()
}

fn output(command: &mut Command) -> Result<String> {
    let (ended, program) = (command.output()?, command.get_program().display());
    if !ended.status.success() {
        return Err(format!("{program} failed: {}", String::from_utf8_lossy(&ended.stderr)).into());
    }
    Ok(String::from_utf8(ended.stdout)?)
}

fn medians(rounds: &[Vec<f64>]) -> Vec<f64> {
    let median = |case: usize| {
        let mut times = Vec::from_iter(rounds.iter().map(|round| round[case]));
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    };
    (0..PATCHES.len() * OPERATIONS.len()).map(median).collect()
}

fn print_table(ours: &[f64], peer: &[f64]) {
    let micros = |seconds: f64| {
        format!("{:.*}", (2.0 - (seconds * 1e6).log10().floor()).max(0.0) as usize, seconds * 1e6)
    };
    let cell = |(&ours, &peer)| format!("{} / {} ({:.2})", micros(ours), micros(peer), peer / ours);
    let cells = Vec::from_iter(ours.iter().zip(peer).map(cell));
    println!("| patch of `f64` | {} |\n|---|---|---|---|", OPERATIONS.join(" | "));
    for (&[rows, columns], cells) in PATCHES.iter().zip(cells.chunks(OPERATIONS.len())) {
        let kind = if rows == 1 || columns == SIDE { "contiguous" } else { "strided" };
        println!("| {rows} × {columns}, {kind} | {} |", cells.join(" | "));
    }
}

//! Checkpoints whose checksums are right and whose contents are not.

use std::io;

use clferry_mutation::{Mutator, try_inputs};
use serde_json::Value;

use super::*;
use crate::checkpoint::manifest::{HEADER_BYTES, Header, VERSION};
use crate::runs::SavedJob;
use crate::runs::saved::Content;

const CUT_LAUNCH: &str = "../tests/cli/stops/version-1.checkpoint";
const PROGRAMS: [&str; 2] =
    ["../tests/cli/programs/journal-1.checkpoint", "../tests/cli/programs/mark-1.checkpoint"];

/// An exported file, taken apart.
#[derive(Clone)]
struct Parts {
    index: Value,
    table: Vec<u8>,
    pack: Vec<u8>,
}

impl Parts {
    fn of(fixture: &str) -> Self {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(fixture);
        let (header, _) = Manifest::read(&File::open(&path).unwrap(), &path).unwrap();
        let bytes = fs::read(path).unwrap();
        let (index, rest) = bytes[HEADER_BYTES..].split_at(header.index_bytes as usize);
        let (table, rest) = rest.split_at(header.table_bytes as usize);
        let (table, pack) = (table.to_vec(), rest[blake3::OUT_LEN..].to_vec());
        Self { index: serde_json::from_slice(index).unwrap(), table, pack }
    }

    fn open(&self) -> Result<Checkpoint, CheckpointError> {
        let index = serde_json::to_vec(&self.index).unwrap();
        let (index_bytes, table_bytes) = (index.len() as u32, self.table.len() as u64);
        let header = Header { version: VERSION, index_bytes, table_bytes };
        let manifest = [&header.encode()[..], &index, &self.table].concat();
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, [&manifest[..], blake3::hash(&manifest).as_bytes(), &self.pack].concat()).unwrap();
        Checkpoint::open_file(file.path())
    }

    /// Without the generated code, which only a driver reads, and which is most of the file.
    fn of_cut_launch() -> Self {
        let mut parts = Self::of(CUT_LAUNCH);
        for code in ["resuming", "starting", "serial"] {
            parts.index["state"]["suspended"]["route"]["way"]["slices"]["code"][code] = json!("");
        }
        parts
    }

    /// Asks all that `inspect` asks, and what a restart asks before it needs a device.
    fn is_a_job(&self) -> bool {
        let Some(job) = self.open().ok().and_then(|it| SavedJob::new(it).ok()) else { return false };
        let _ = (job.launches(), job.program(), job.fingerprint());
        for buffer in job.buffers() {
            let _ = job.read_buffer(&buffer.name, &mut |_| {});
        }
        if let Content::Workload(state, plan) = &job.state.producer {
            let (mut at, _) = (state.standing.position.clone(), job.full_plan(state));
            assert!(plan.progress(&at).is_none_or(|progress| (0.0..=1.0).contains(&progress)));
            let _ = (0..5).try_for_each(|_| plan.next(&at).and_then(|_| plan.anticipate(&mut at)));
        }
        let Ok(kernels) = job.stopped_kernels() else { return false };
        assert!(kernels.iter().all(|kernel| (0.0..=1.0).contains(&kernel.progress)));
        true
    }

    fn damaged_at(&self, pointer: &str, mutator: &mut Mutator) -> Self {
        let mut parts = self.clone();
        mutator.json(parts.index.pointer_mut(pointer).unwrap());
        parts
    }
}

#[test]
fn a_damaged_manifest_is_refused_or_gives_only_checked_bytes() {
    let valid = Parts::of("src/checkpoint/tests/version-1/exported");
    try_inputs(150, |mutator| {
        let mut parts = valid.clone();
        match mutator.below(5) {
            0 | 1 => mutator.json(&mut parts.index),
            2 | 3 => mutator.bytes(&mut parts.table),
            _ => mutator.bytes(&mut parts.pack),
        }
        let Ok(checkpoint) = parts.open() else { return false };
        let read = |(name, size)| checkpoint.blob(name)?.read(0, &mut vec![0; size as usize]);
        let is_readable = checkpoint.blobs().try_for_each(read).is_ok();
        assert_eq!(checkpoint.export(&mut io::sink()).is_ok(), is_readable);
        assert!(is_readable || checkpoint.verify().is_err());
        is_readable
    });
}

#[test]
fn a_damaged_workload_job_is_refused_or_described() {
    let valid = Parts::of_cut_launch();
    assert!(valid.is_a_job());
    let places = ["", "/position", "/suspended", "/suspended/groups", "/suspended/route", "/workload"];
    try_inputs(60, |mutator| {
        valid.damaged_at(&format!("/state{}", mutator.pick(&places)), mutator).is_a_job()
    });
}

#[test]
fn a_damaged_program_job_is_refused_or_described() {
    let valid = PROGRAMS.map(Parts::of);
    assert!(valid.iter().all(Parts::is_a_job));
    try_inputs(40, |mutator| {
        let place = *mutator.pick(&["/state", "/state/program"]);
        mutator.pick(&valid).damaged_at(place, mutator).is_a_job()
    });
}

#[test]
fn a_cut_launch_names_each_of_its_groups_once() {
    let stopped_with = |unstarted: &[[u64; 2]], local: [u64; 3]| {
        let mut parts = Parts::of_cut_launch();
        let launch = &mut parts.index["state"]["suspended"];
        (launch["count"], launch["route"]["local"]) = (json!(10), json!(local));
        launch["groups"] = json!({
            "unstarted": Vec::from_iter(unstarted.iter().map(|[start, end]| json!({"start": start, "end": end}))),
            "suspended": [{"group": 1, "slot": 0, "station": 1, "marks": 0}],
        });
        SavedJob::new(parts.open().unwrap()).unwrap().stopped_kernel()
    };
    assert_eq!(stopped_with(&[[2, 4], [6, 10]], [4, 1, 1]).unwrap().unwrap().groups_finished, 3);
    let misnamed = [&[[5, 4]][..], &[[2, 11]], &[[2, 5], [4, 6]], &[[0, 3]]];
    let refusals = misnamed.map(|unstarted| stopped_with(unstarted, [4, 1, 1]));
    for refusal in refusals.into_iter().chain([stopped_with(&[], [1 << 32, 1 << 32, 1])]) {
        assert!(refusal.unwrap_err().to_string().ends_with("a cut launch has impossible work-groups"));
    }
}

//! Checkpoints and migrations that work beside the job, and move only what has changed.

use nix::sys::signal::Signal;
use procfs::process::Process;
use serde_json::{Value, json};

use crate::churn::mix32;
use crate::npy;
use crate::support::{Sandbox, wait_until};

const MIB: u64 = 1 << 20;
/// In elements, 1 MiB.
const STRIDE: u64 = 1 << 18;

const SOURCE: &str = "
kernel void stamp(global uint *pages, uint stride, uint t) { pages[get_global_id(0) * stride] += t; }
";

/// Each launch adds its number to one word in each of the first `stamped` MiB of `pages`, so a torn copy shows.
/// Nothing writes to `table`. Neither compresses.
fn sandbox(pages_mib: u64, stamped: u64, table_mib: u64) -> Sandbox {
    let sandbox = Sandbox::new();
    let workload = json!({
        "source": "stamp.cl",
        "buffers": {
            "pages": {"type": "uint", "from": "pages.npy"},
            "table": {"type": "uint", "from": "table.npy"}
        },
        "steps": [{"repeat": 1_000_000_000, "index": "t", "pace": "1ms", "steps": [
            {"kernel": "stamp", "global": [stamped], "args": ["pages", STRIDE, "t"]}
        ]}]
    });
    sandbox.write("stamp.cl", SOURCE);
    sandbox.write("stamp.json", workload.to_string());
    sandbox.write("pages.npy", noise(0, pages_mib));
    sandbox.write("table.npy", noise(1, table_mib));
    sandbox
}

/// One MiB of noise again and again, each time with a mark of its own in its second word.
fn noise(seed: u32, mib: u64) -> Vec<u8> {
    let block = Vec::from_iter((0..STRIDE as u32).flat_map(|index| mix32(index).to_le_bytes()));
    let mut file = npy::header((mib * STRIDE) as usize);
    for index in 0..mib as u32 {
        file.extend([&[0; 4], &(index * 2 + seed).to_le_bytes(), &block[8..]].concat());
    }
    file
}

/// Checks every byte of the newest checkpoint against its place in the job.
#[track_caller]
fn audit(sandbox: &Sandbox, stamped: u64) {
    let launches = sandbox.json("inspect stamp")["launches"].as_u64().unwrap();
    let stamp = (launches * launches.saturating_sub(1) / 2) as u32;
    for (buffer, stamped) in [("pages", stamped), ("table", 0)] {
        sandbox.ok(&format!("inspect stamp --buffer {buffer} -o audit.npy"));
        let (held, mut file) = (sandbox.read("audit.npy"), sandbox.read(&format!("{buffer}.npy")));
        let header = file.len() % MIB as usize;
        let expected = &mut file[header..];
        for page in expected.chunks_mut(MIB as usize).take(stamped as usize) {
            page[..4].copy_from_slice(&stamp.to_le_bytes());
        }
        assert!(held.ends_with(expected), "{buffer} is wrong after {launches} launches");
    }
}

/// The MiB that were read and stored.
fn cost(checkpoint: &Value) -> [u64; 2] {
    ["read_bytes", "stored_bytes"].map(|field| checkpoint[field].as_u64().unwrap() / MIB)
}

#[test]
fn a_snapshot_is_of_one_moment_wherever_it_is_held() {
    // Oclgrind has 128 MiB of its own, so the last job fills 90% of it and gets every kind of place at once.
    for (platform, pages, table, memory) in [
        ("clferry", 40, 1, ""),
        ("Portable", 40, 1, "20MiB"),
        ("clferry", 8, 1, "0"),
        ("Oclgrind", 40, 1, ""),
        ("Oclgrind", 40, 76, "24MiB"),
    ] {
        let mut sandbox = sandbox(pages, pages, table);
        sandbox.set_env("CLFERRY_SNAPSHOT_MEMORY", memory);
        sandbox.add_oclgrind();
        sandbox.ok(&format!("run stamp.json --device {} --detach", sandbox.device_of(platform)));
        sandbox.goes_on("stamp");
        assert_eq!(cost(&sandbox.json("checkpoint stamp")), [pages + table; 2]);
        sandbox.goes_on("stamp");
        sandbox.kill("stamp");
        audit(&sandbox, pages);
    }
}

#[test]
fn a_snapshot_s_memory_is_given_back() {
    let sandbox = sandbox(40, 1, 1);
    for device in ["cpu".to_owned(), sandbox.add_oclgrind()] {
        let name =
            sandbox.json(&format!("run stamp.json --device {device} --paused --detach"))["name"].clone();
        let name = name.as_str().unwrap();
        let process = Process::new(sandbox.status(name)["pid"].as_i64().unwrap() as i32).unwrap();
        let resident = || process.status().unwrap().rssanon.unwrap() * 1024;
        let before = resident();
        sandbox.ok(&format!("checkpoint {name}"));
        wait_until("the memory to be free", || resident() < before + 30 * MIB);
    }
}

#[test]
fn only_what_has_changed_is_read_and_stored_also_after_a_restart() {
    let sandbox = sandbox(10, 1, 6);
    sandbox.ok("run stamp.json --keep 1 --detach");
    sandbox.goes_on("stamp");
    assert_eq!(cost(&sandbox.json("checkpoint stamp")), [16, 16]);
    sandbox.ok("migrate stamp cl");
    sandbox.goes_on("stamp");
    sandbox.ok("pause stamp");
    assert_eq!(cost(&sandbox.json("checkpoint stamp")), [10, 1]);
    assert_eq!(cost(&sandbox.json("checkpoint stamp --stop")), [0, 0]);
    sandbox.ok("restart stamp --detach");
    sandbox.goes_on("stamp");
    assert_eq!(cost(&sandbox.json("checkpoint stamp --stop")), [16, 1]);
    assert_eq!(sandbox.checkpoint_ids("stamp"), [4]);
    audit(&sandbox, 1);
}

#[test]
fn a_shared_chunk_that_is_damaged_is_stored_anew() {
    let sandbox = sandbox(2, 1, 2);
    sandbox.ok("run stamp.json --paused --detach");
    sandbox.ok("checkpoint stamp");
    sandbox.ok("checkpoint stamp");
    let pack = sandbox.json("checkpoints stamp")[0]["files"][1].as_str().unwrap().to_owned();
    let mut bytes = sandbox.read(&pack);
    bytes[100] ^= 1;
    sandbox.write(&pack, bytes);
    assert_eq!(cost(&sandbox.json("checkpoint stamp --stop")), [4, 1]);
    sandbox.run("verify stamp").exits(1).says("checkpoint 3 is intact");
    audit(&sandbox, 1);
}

#[test]
fn a_migration_moves_only_what_changes_in_its_pause() {
    let sandbox = sandbox(5, 5, 9);
    sandbox.ok("run stamp.json --detach");
    for device in ["cl:0", "cl:1", "cpu"] {
        let moved = sandbox.json(&format!("migrate stamp {device}"));
        // A target can be ready, and `pages` copied too, between two launches.
        assert!(moved["live_bytes"].as_u64() >= Some(9 * MIB), "{moved}");
        assert_eq!(moved["bytes"], 14 * MIB);
        sandbox.goes_on("stamp");
    }
    sandbox.ok("stop stamp");
    audit(&sandbox, 5);
}

#[test]
fn moves_and_signals_amid_checkpoints_tear_none() {
    let sandbox = sandbox(20, 20, 1);
    let (oclgrind, pocl) = (sandbox.add_oclgrind(), sandbox.device_of("Portable"));
    let mut run = sandbox.spawn("run stamp.json --every 1ms --keep 2");
    run.wait_to_say("started");
    for device in [&oclgrind, &pocl, "cpu", &oclgrind] {
        sandbox.ok(&format!("migrate stamp {device}"));
    }
    run.signal(Signal::SIGTERM);
    run.wait().exits(75);
    sandbox.ok("verify stamp");
    audit(&sandbox, 20);

    sandbox.ok("restart stamp --detach");
    sandbox.goes_on("stamp");
    sandbox.ok("stop stamp --discard");
    sandbox.ok("verify stamp");
    audit(&sandbox, 20);
}

#[test]
fn a_memory_limit_that_is_no_size_is_named() {
    let mut sandbox = sandbox(1, 1, 1);
    sandbox.set_env("CLFERRY_SNAPSHOT_MEMORY", "plenty");
    sandbox.ok("run stamp.json --detach");
    sandbox.run("checkpoint stamp").exits(1).says("CLFERRY_SNAPSHOT_MEMORY").says("plenty");
    sandbox.ok("stop stamp");
}

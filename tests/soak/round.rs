//! One job, from its start through its faults to its removal.

use std::time::Duration;
use std::{fs, thread};

use clferry_engine::control::Request;
use fastrand::Rng;
use serde_json::Value;

use crate::job::{self, TURNS};
use crate::support::{EVERY_MARK, Sandbox, wait_until};

const FAULTS: u32 = 8;

pub struct Round<'a> {
    sandbox: Sandbox,
    devices: &'a [&'a str],
    rng: Rng,
    /// No restart may go back beyond this checkpoint.
    committed: u64,
}

impl<'a> Round<'a> {
    pub fn begin(mut sandbox: Sandbox, devices: &'a [&'a str], seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        job::write(&sandbox);
        fs::create_dir(sandbox.path("tmp")).unwrap();
        sandbox.set_env("TMPDIR", sandbox.path("tmp"));
        if rng.bool() {
            sandbox.set_env("CLFERRY_STOPS", "everywhere");
        }
        let mut round = Self { sandbox, devices, rng, committed: 0 };
        let device = round.device();
        round.sandbox.ok(&format!("run job.json -n r -d {device} --store store --paused --detach"));
        round.checkpoint("");
        round
    }

    pub fn play(mut self) {
        for fault in 1..=FAULTS {
            // A few marks into a launch, if it has any.
            let turn = f64::from(fault * (TURNS / (FAULTS + 1))) + f64::from(self.rng.u8(..4)) * EVERY_MARK;
            self.sandbox.advance("r", turn / f64::from(TURNS));
            match self.rng.u8(..6) {
                0 => self.checkpoint(""),
                1 => {
                    let device = self.device();
                    assert_eq!(self.sandbox.json(&format!("migrate r {device}"))["to"], device);
                }
                2 => {
                    self.checkpoint("--stop");
                    self.restart();
                }
                3 => self.kill_amid_a_request(),
                4 => self.fill_the_disk(),
                _ => self.flip_a_byte(),
            }
        }
        self.finish();
    }

    fn device(&mut self) -> &'a str {
        self.devices[self.rng.usize(..self.devices.len())]
    }

    fn checkpoint(&mut self, option: &str) {
        self.committed = self.sandbox.json(&format!("checkpoint r {option}"))["id"].as_u64().unwrap();
    }

    fn restart(&mut self) {
        let device = self.device();
        self.sandbox.ok(&format!("restart r -d {device} --paused --detach"));
        let from = self.sandbox.status("r")["checkpoint"].as_u64().unwrap();
        assert!(from >= self.committed, "checkpoint {} is lost, and {from} was restored", self.committed);
        self.committed = from;
    }

    fn kill_amid_a_request(&mut self) {
        let line =
            if self.rng.bool() { "checkpoint r".into() } else { format!("migrate r {}", self.device()) };
        let request = self.sandbox.spawn(&format!("--json {line}"));
        thread::sleep(Duration::from_micros(1 << self.rng.u8(10..18)));
        self.sandbox.kill("r");
        self.committed = request.wait().json()["id"].as_u64().unwrap_or(self.committed);
        self.restart();
    }

    /// A limit on the size of files fails its writes as a full disk does.
    fn fill_the_disk(&mut self) {
        // Until then it may have to build a kernel.
        self.sandbox.ok("pause r");
        let pid = &self.sandbox.status("r")["pid"];
        let limit = |bytes: &str| {
            self.sandbox.shell(&format!("prlimit --pid {pid} --fsize={bytes}:")).wait().exits(0)
        };
        limit(&self.rng.u32(..1024).to_string());
        self.sandbox
            .run(if self.rng.bool() { "checkpoint r" } else { "stop r" })
            .exits(1)
            .says("the run goes on");
        limit("unlimited");
    }

    fn flip_a_byte(&mut self) {
        self.checkpoint("");
        self.sandbox.kill("r");
        let (listed, verdicts) =
            (self.sandbox.json("checkpoints r"), self.sandbox.run("verify r --json").json());
        let is_intact = |it: &&Value| {
            verdicts["checkpoints"]
                .as_array()
                .unwrap()
                .iter()
                .any(|own| own["id"] == it["id"] && own["problem"].is_null())
        };
        let intact = Vec::from_iter(listed.as_array().unwrap().iter().filter(is_intact));
        assert_eq!(intact.last().unwrap()["id"], self.committed);
        let files = |checkpoint: &Value| checkpoint["files"].as_array().unwrap().clone();
        // The oldest is spared, so that there is one to fall back to.
        let exposed = intact.iter().flat_map(|it| files(it)).filter(|file| !files(intact[0]).contains(file));
        if let Some(file) = self.rng.choice(Vec::from_iter(exposed)) {
            let mut bytes = fs::read(file.as_str().unwrap()).unwrap();
            let at = self.rng.usize(..bytes.len());
            bytes[at] ^= self.rng.u8(1..);
            fs::write(file.as_str().unwrap(), bytes).unwrap();
            self.committed =
                intact.iter().rfind(|it| !files(it).contains(&file)).unwrap()["id"].as_u64().unwrap();
        }
        self.restart();
    }

    fn finish(self) {
        let Self { sandbox, .. } = self;
        sandbox.request("r", &Request::Hold { at: None, then: None });
        sandbox.run("resume r");
        let outcome = sandbox.json("wait r");
        assert!(
            outcome["verified"] == true && outcome["kernels"]["stir"]["launches"] == TURNS - 1,
            "{outcome}"
        );

        let record: Value =
            serde_json::from_slice(&fs::read(sandbox.home().join("runs/r/run.json")).unwrap()).unwrap();
        sandbox.ok("rm r");
        let is_ours = |process: procfs::process::Process| {
            process.environ().is_ok_and(|variables| variables.values().any(|value| *value == sandbox.home()))
        };
        wait_until("the last process's end", || {
            !procfs::process::all_processes().unwrap().flatten().any(is_ours)
        });
        assert!(!fs::exists(record["socket"].as_str().unwrap()).unwrap());
        for folder in [sandbox.home().join("runs"), sandbox.path("store"), sandbox.path("tmp")] {
            let left = Vec::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            assert!(left.is_empty(), "{left:?} is left behind");
        }
    }
}

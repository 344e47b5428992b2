//! Takes a run from device to device at chosen marks of its progress, however fast the machine is.

use clferry_engine::control::Request;
use clferry_engine::runs::Home;
use serde_json::Value;

use super::Sandbox;

const RUN: &str = "journey";

/// What one mark adds to the progress of a group, with `CLFERRY_STOPS=everywhere`.
pub const EVERY_MARK: f64 = 1.0 / (1 << 20) as f64;

/// The job must have work left at each mark that it is taken to, also once the launch there has ended.
pub struct Journey<'a> {
    sandbox: &'a Sandbox,
    device: String,
}

/// How the job left a device.
#[derive(Debug)]
pub struct Cut {
    pub in_kernel: bool,
    /// What `inspect` says of the launch that was cut, if there was a checkpoint.
    pub kernel: Value,
}

impl<'a> Journey<'a> {
    /// `workload` may be followed by options. Its outputs go to the folder `journey`.
    #[track_caller]
    pub fn begin(sandbox: &'a Sandbox, workload: &str, device: &str) -> Self {
        sandbox.ok(&format!("run {workload} --name {RUN} --out {RUN} --device {device} --paused --detach"));
        Self { sandbox, device: device.into() }
    }

    #[track_caller]
    pub fn advance(&self, mark: f64) {
        self.sandbox.advance(RUN, mark);
    }

    /// What `inspect` says of the launch under way, or null.
    #[track_caller]
    pub fn launch(&self) -> Value {
        self.sandbox.ok(&format!("checkpoint {RUN}"));
        self.sandbox.json(&format!("inspect {RUN}"))["kernel"].take()
    }

    #[track_caller]
    pub fn migrate(&mut self, to: &str) -> Cut {
        let moved = self.sandbox.json(&format!("migrate {RUN} {to}"));
        assert_eq!([&moved["from"], &moved["to"]], [&self.device, to]);
        self.hear_oclgrind();
        self.device = to.into();
        Cut { in_kernel: moved["in_kernel"] == true, kernel: Value::Null }
    }

    /// In a new process.
    #[track_caller]
    pub fn restart(&mut self, on: &str) -> Cut {
        let in_kernel = self.sandbox.json(&format!("checkpoint {RUN} --stop"))["in_kernel"] == true;
        let kernel = self.sandbox.json(&format!("inspect {RUN}"))["kernel"].take();
        assert_eq!(in_kernel, !kernel.is_null());
        self.hear_oclgrind();
        self.sandbox.ok(&format!("restart {RUN} --device {on} --paused --detach"));
        self.device = on.into();
        Cut { in_kernel, kernel }
    }

    /// Goes through the marks, and hops at each.
    #[track_caller]
    pub fn tour(&mut self, marks: &[f64], devices: &[&str]) -> Vec<Cut> {
        let mut cuts = Vec::new();
        for &mark in marks {
            self.advance(mark);
            cuts.push(self.hop(cuts.len(), devices));
        }
        cuts
    }

    /// To the next of `devices`. Every third hop is a restart, and so is the first.
    #[track_caller]
    pub fn hop(&mut self, hops_before: usize, devices: &[&str]) -> Cut {
        let here = devices.iter().position(|&device| device == self.device);
        let next = devices[here.map_or(0, |here| (here + 1) % devices.len())];
        let migrates = next != self.device && !hops_before.is_multiple_of(3);
        if migrates { self.migrate(next) } else { self.restart(next) }
    }

    /// Gives the outcome.
    #[track_caller]
    pub fn finish(self) -> Value {
        self.sandbox.request(RUN, &Request::Hold { at: None, then: None });
        // The job may have ended by now.
        self.sandbox.run(&format!("resume {RUN}"));
        let outcome = self.sandbox.json(&format!("wait {RUN}"));
        self.hear_oclgrind();
        outcome
    }

    /// It empties its log whenever its device is opened.
    #[track_caller]
    fn hear_oclgrind(&self) {
        assert_eq!(self.sandbox.complaints(), "");
    }
}

impl Sandbox {
    /// Lets a run go on until it is so far.
    #[track_caller]
    pub fn advance(&self, run: &str, mark: f64) {
        for request in
            [Request::Hold { at: Some(mark), then: Some(mark) }, Request::Resume, Request::AwaitHold]
        {
            self.request(run, &request);
        }
    }

    #[track_caller]
    pub fn request(&self, run: &str, request: &Request) {
        let found = Home::at(&self.home()).expect("a home").run(run).expect("the run");
        if let Err(error) = found.request(request, &mut |_| {}) {
            panic!("{request:?}: {error}\n{}", self.run(&format!("logs {run}")));
        }
    }
}

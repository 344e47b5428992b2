//! Stops inside kernels, and going on from there on another device or in another process.

mod bundled;
mod obstacles;
mod requests;
mod state;

use serde_json::{Value, json};

use crate::npy;
use crate::support::{Cut, EVERY_MARK, Journey, Sandbox};

pub use bundled::{hops, same_bits};

const WORDS: u64 = 1024;
const PRELUDE: &str = "\
#define PARAMS global uint *a, global uint *b, uint rounds
#define SYNC barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
uint mix32(uint x) { x ^= x >> 16; x *= 0x7feb352du; return x ^ (x >> 15); }
kernel void noise(global uint *to, uint salt) { to[get_global_id(0)] = mix32(get_global_id(0) + salt); }
#line 1
";

/// One launch of the kernel `k`, whose parameters begin with `PARAMS`.
struct Case {
    sandbox: Sandbox,
}

impl Case {
    /// `changes` replace fields of the launch.
    fn new(source: &str, changes: &Value) -> Self {
        let mut launch = json!({ "kernel": "k", "global": [64], "local": [16], "args": ["a", "b", 12] });
        launch.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        launch.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let buffer = |name| json!({ "type": "uint", "count": WORDS, "save": format!("{name}.npy") });
        let noise = |name, salt| json!({ "kernel": "noise", "global": [WORDS], "args": [name, salt] });
        let workload = json!({
            "source": "k.cl",
            "buffers": { "a": buffer("a"), "b": buffer("b"), "spare": { "type": "uint", "count": 1 } },
            "steps": [noise("a", 1), noise("b", WORDS), launch, { "fill": "spare", "value": 0 }],
        });
        let mut sandbox = Sandbox::new();
        sandbox.write("k.cl", PRELUDE.to_owned() + source);
        sandbox.write("k.json", workload.to_string());
        sandbox.set_env("CLFERRY_STOPS", "everywhere");
        sandbox.watch_oclgrind();
        Self { sandbox }
    }

    /// The job's progress when so much of the launch is done.
    fn at(within: f64) -> f64 {
        (2.0 + within) / 4.0
    }

    /// Hops through `cpu`, PoCL, Oclgrind and the emulated VE, always inside the kernel.
    #[track_caller]
    fn tour(&self) -> Vec<Cut> {
        let (oclgrind, pocl) = (self.sandbox.add_oclgrind(), self.sandbox.device_of("Portable"));
        let mut journey = Journey::begin(&self.sandbox, "k.json", "cpu");
        let marks = [1.0, 2.0, 3.0, 4.0, 5.0].map(|marks| Self::at(marks * EVERY_MARK / 2.0));
        let cuts = journey.tour(&marks, &["cpu", &pocl, "ve:emu", &oclgrind]);
        journey.finish();
        assert!(cuts.iter().all(|cut| cut.in_kernel), "{cuts:?}");
        assert!(cuts[0].kernel["groups_suspended"].as_u64() > Some(0), "{cuts:?}");
        self.gives_the_bits_of_the_original();
        cuts
    }

    /// As a driver runs it, undisturbed.
    #[track_caller]
    fn gives_the_bits_of_the_original(&self) {
        let oclgrind = self.sandbox.add_oclgrind();
        let line = format!("CLFERRY_STOPS=launches \"$CLFERRY\" run k.json --device {oclgrind} --out calm");
        self.sandbox.shell(&line).wait().exits(0);
        assert_eq!(self.output("journey"), self.output("calm"));
    }

    fn output(&self, folder: &str) -> [Vec<u32>; 2] {
        ["a", "b"].map(|name| npy::decode(&self.sandbox.read(&format!("{folder}/{name}.npy"))))
    }

    fn log(&self) -> String {
        self.sandbox.ok("logs journey").stdout
    }
}

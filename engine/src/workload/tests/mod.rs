//! Workloads are written to a folder, planned against fixed signatures, and run on host memory.

mod arguments;
mod arrays;
mod benchmarks;
mod faults;
mod loading;
mod mutation;
mod results;
mod stream;

use std::fs;
use std::path::{Path, PathBuf};

use clferry_compiler::{Field, Interface, Kernel, Param, ParamKind, Type};
use clferry_protocol::{View, Work};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Next, Plan, Position, Results, Workload, WorkloadError};

pub(super) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

fn interface() -> Interface {
    use ParamKind::{Constant, Global, Local, Value};
    let field = |name: &str, offset, ty| Field { name: name.to_owned(), offset, ty };
    let pair = Type::Array { of: Box::new(Type::named("short")), length: 2 };
    let fields = vec![
        field("on", 0, Type::named("char")),
        field("dx", 4, Type::named("float")),
        field("ends", 8, pair),
    ];
    let grid = Type::Struct { name: "Grid".to_owned(), size: 12, fields };
    let fields = vec![field("i", 0, Type::named("int")), field("f", 0, Type::named("float"))];
    let either = Type::Struct { name: "Either".to_owned(), size: 4, fields };
    let kernel = |name: &str, params: &[(ParamKind, Type)]| {
        let param =
            |(kind, ty): &(ParamKind, Type)| Param { name: "x".to_owned(), kind: *kind, ty: ty.clone() };
        Kernel { name: name.to_owned(), params: params.iter().map(param).collect(), required_group: None }
    };
    let mut kernels = vec![
        kernel("scale", &[(Global, Type::named("float")), (Value, Type::named("int"))]),
        kernel("tile", &[(Constant, Type::named("float4")), (Local, Type::named("float"))]),
        kernel("records", &[(Global, grid.clone()), (Global, Type::named("void"))]),
        kernel("Grid", &[(Value, grid)]),
        kernel("Either", &[(Value, either)]),
        kernel("bare", &[]),
        Kernel { required_group: Some([8, 2, 1]), ..kernel("fixed", &[]) },
    ];
    let by_value =
        ["char", "int", "uint", "long", "ulong", "half", "float", "double", "float3", "real", "sampler_t"];
    kernels.extend(by_value.map(|ty| kernel(ty, &[(Value, Type::named(ty))])));
    Interface { kernels, uses_doubles: false }
}

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::Builder::new().prefix("mes données ").tempdir().unwrap());
        folder.write("k.cl", "kernel void bare() {}\n");
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    /// Writes a `.npy` file as numpy does.
    fn npy(&self, name: &str, dtype: &str, fortran: bool, shape: &str, data: &[u8]) {
        let order = if fortran { "True" } else { "False" };
        let header = format!(
            "{:117}\n",
            format!("{{'descr': {dtype}, 'fortran_order': {order}, 'shape': {shape}, }}")
        );
        let length = (header.len() as u16).to_le_bytes();
        self.write(name, [b"\x93NUMPY\x01\0".as_slice(), &length, header.as_bytes(), data].concat());
    }

    fn load(&self, text: impl AsRef<[u8]>, set: &[(&str, &str)]) -> Result<Workload, WorkloadError> {
        self.write("w.json", text);
        let set: Vec<_> = set.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        Workload::load(&self.path("w.json"), &set)
    }

    /// Plans a small workload whose top-level keys `changes` replaces.
    fn plan(&self, changes: Value) -> Result<Plan, WorkloadError> {
        let floats = json!({"type": "float", "count": "n"});
        let mut whole = json!({
            "source": "k.cl",
            "params": {"n": 4, "tol": 0.5, "mode": "fast"},
            "buffers": {"a": floats, "b": floats, "ids": {"type": "int", "count": "n"}},
            "steps": [],
        });
        whole.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        self.load(format!("{whole:#}"), &[])?.plan(interface())
    }
}

fn plan_steps(steps: Value) -> Result<Plan, WorkloadError> {
    Folder::new().plan(json!({"steps": steps}))
}

/// Asserts an error that names a place in the workload, and `cause`.
#[track_caller]
fn assert_fault<T>(result: Result<T, WorkloadError>, cause: &str) {
    let error = result.err().unwrap_or_else(|| panic!("accepted, and wanted: {cause}")).to_string();
    assert!(error.contains(cause) && error.contains("w.json:"), "wanted: {cause}\n{error}");
}

fn floats(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// Host memory that carries out everything but launches.
#[derive(Clone)]
struct Memory(Vec<Vec<u8>>);

impl Memory {
    fn load(plan: &Plan) -> Result<Self, WorkloadError> {
        let mut memory = Self(plan.buffers().iter().map(|buffer| vec![0; buffer.bytes as usize]).collect());
        plan.load_inputs::<WorkloadError>(&mut |view, data| {
            memory.at(view).copy_from_slice(data);
            Ok(())
        })?;
        Ok(memory)
    }

    fn at(&mut self, view: View) -> &mut [u8] {
        &mut self.0[view.allocation.0 as usize][view.offset as usize..][..view.size as usize]
    }

    fn step(&mut self, plan: &Plan, at: &mut Position) -> Result<Next, WorkloadError> {
        let next = plan.next(at)?;
        let mut answers = Vec::new();
        match &next {
            Next::Read(views) => answers.extend(views.iter().map(|view| self.at(*view).to_vec())),
            Next::Work(_, Work::Fill { to, pattern }) => {
                self.at(*to).chunks_mut(pattern.len()).for_each(|element| element.copy_from_slice(pattern));
            }
            Next::Work(_, Work::Copy { from, to }) => {
                let data = self.at(*from).to_vec();
                self.at(*to).copy_from_slice(&data);
            }
            _ => {}
        }
        plan.advance(at, &answers)?;
        Ok(next)
    }

    fn run(&mut self, plan: &Plan, at: &mut Position) -> Result<Vec<Next>, WorkloadError> {
        std::iter::repeat_with(|| self.step(plan, at)).take_while(|next| *next != Ok(Next::Done)).collect()
    }

    fn finish(&mut self, plan: &Plan, at: &Position, out: &Path) -> Result<Results, WorkloadError> {
        plan.finish(at, out, &mut |view, into| {
            into.copy_from_slice(self.at(view));
            Ok(())
        })
    }
}

fn stream(plan: &Plan) -> Result<Vec<Next>, WorkloadError> {
    Memory::load(plan)?.run(plan, &mut plan.start())
}

fn results(plan: &Plan, out: &Path) -> Result<Results, WorkloadError> {
    let (mut memory, mut at) = (Memory::load(plan)?, plan.start());
    memory.run(plan, &mut at)?;
    memory.finish(plan, &at, out)
}

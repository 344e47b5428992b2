use std::fs;

use serde_json::{Value, json};

use clferry_compiler::read_interface;

use super::*;
use crate::workload::Workload;

/// The scaffold for `source`, once it is known to load and plan.
fn planned(source: &str) -> Result<String, ScaffoldError> {
    let folder = tempfile::tempdir().unwrap();
    let [kernels, jobs] = ["my kérnels", "jobs"].map(|name| folder.path().join(name));
    [&kernels, &jobs].into_iter().try_for_each(fs::create_dir).unwrap();
    fs::write(kernels.join("real.h"), "typedef float real;").unwrap();
    fs::write(kernels.join("k.cl"), source).unwrap();

    let file = jobs.join("k.json");
    let text = scaffold(&kernels.join("k.cl"), &file)?;
    fs::write(&file, &text).unwrap();
    let workload = Workload::load(&file, &[]).unwrap_or_else(|error| panic!("{error}"));
    let interface = read_interface(&workload.program().source, "").unwrap();
    workload.plan(interface).unwrap_or_else(|error| panic!("{error}"));
    Ok(text)
}

fn parsed(source: &str) -> Value {
    serde_json::from_str(&planned(source).unwrap()).unwrap()
}

#[test]
fn reads_like_a_file_written_by_hand() {
    let source = "#include \"real.h\"
        kernel void saxpy(real a, global const real *x, global real *y, int count) {}
        kernel void sum(global const float *y, global float4 *sums, local float *part, uint offset) {}";
    let expected = r#"{
  "description": "Each kernel once, with guessed sizes and values",
  "source": "../my kérnels/k.cl",
  "params": {"n": 1024, "a": 1.0, "offset": 0},
  "buffers": {
    "x": {"type": "float", "count": "n"},
    "y": {"type": "float", "count": "n", "save": "y.npy"},
    "sums": {"type": "float", "shape": ["n", 4], "save": "sums.npy"}
  },
  "steps": [
    {"kernel": "saxpy", "global": ["n"], "local": [64], "args": ["a", "x", "y", "n"]},
    {"kernel": "sum", "global": ["n"], "local": [64], "args": ["y", "sums", {"local": "2*64*4"}, "offset"]}
  ]
}
"#;
    assert_eq!(planned(source).unwrap(), expected);
}

#[test]
fn buffers_grow_with_the_dimensions_that_kernels_index() {
    let file = parsed(
        "kernel void clear(global int *image, global int *line) {}
         kernel void plane(global int *image) { image[get_global_id(1)] = 0; }
         kernel void rows(global int *matrix, int num_cols) { matrix[get_global_id(0) * num_cols] = 0; }
         __attribute__((reqd_work_group_size(5, 1, 2))) kernel void odd(global int *cube) {}",
    );
    assert_eq!(file["params"], json!({"n": 320}));
    assert_eq!(file["buffers"]["line"]["count"], "n");
    assert_eq!(file["buffers"]["image"]["shape"], json!(["n", "n"]));
    assert_eq!(file["buffers"]["matrix"]["shape"], json!(["n", "n"]));
    assert_eq!(file["steps"][2]["global"], json!(["n"]));
    assert_eq!(file["steps"][3]["local"], json!([5, 1, 2]));
}

#[test]
fn vectors_structs_and_unions_are_filled_in() {
    let file = parsed(
        "typedef struct { int nx; float3 wind; short taps[2]; union { uint bits; float real; }; } Setup;
         typedef struct { float x, y, z; } Point;
         kernel void k(Setup setup, int2 size, global Point *points, constant Setup *setups, global void *raw) {}",
    );
    let setup = json!({"struct": {"nx": "n", "wind": [1.0, 1.0, 1.0], "taps": [1, 1], "bits": 1}});
    assert_eq!(file["steps"][0]["args"], json!([setup, ["n", "n"], "points", "setups", "raw"]));
    assert_eq!(file["buffers"]["points"], json!({"type": "float", "shape": ["n", 3], "save": "points.npy"}));
    assert_eq!(file["buffers"]["setups"], json!({"type": "uchar", "shape": ["n", 48]}));
}

#[test]
fn names_are_shared_only_when_types_agree() {
    let file = parsed(
        "kernel void a(global int *x, float n, uchar size, int sqrt) {}
         kernel void b(global float *x, global int *n, float size, int $) {}
         kernel void c(int x, long sqrt) {}
         kernel void d() {}",
    );
    let args: Vec<_> = (0..3).map(|step| &file["steps"][step]["args"]).collect();
    assert_eq!(
        json!(args),
        json!([["x", "n_2", "size", "sqrt"], ["x_2", "n_3", "size_2", "arg"], ["x_3", "sqrt"]])
    );
}

#[test]
fn every_bundled_source_gives_a_workload() {
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../assets/workloads")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "cl") {
            let source = fs::read_to_string(path).unwrap();
            let steps = parsed(&source)["steps"].as_array().unwrap().len();
            assert_eq!(steps, source.matches("kernel void").count());
        }
    }
}

#[test]
fn what_cannot_be_launched_is_named() {
    let blur = "kernel void blur(read_only image2d_t picture) {}";
    let file = parsed(&format!("{blur} kernel void k() {{}}"));
    assert!(file["description"].as_str().unwrap().ends_with("without blur, whose picture cannot be passed"));
    assert!(matches!(planned(blur), Err(ScaffoldError::UnsupportedParam { .. })));
    assert!(matches!(planned("void helper() {}"), Err(ScaffoldError::NoKernels(_))));
    assert!(planned("\nkernel void k() { oops; }").unwrap_err().to_string().contains("k.cl:2:19: error"));
}

//! `devices`, `workloads` and `doctor`.

use serde_json::json;

use crate::support::Sandbox;

#[test]
fn devices_have_ids_and_distinct_uuids() {
    let sandbox = Sandbox::new();
    let devices = sandbox.json("devices");
    let [cpu, first, second, _emulated] = &devices.as_array().unwrap()[..] else { panic!("{devices}") };
    assert_eq!([&first["id"], &second["id"]], ["cl:0", "cl:1"]);
    assert_eq!([&cpu["id"], &cpu["kind"], &cpu["emulated"]], [&json!("cpu"), &json!("cpu"), &json!(false)]);
    assert_eq!(cpu["uuid"].as_str().unwrap(), Sandbox::new().json("devices")[0]["uuid"]);
    assert!(cpu["uuid"] != first["uuid"] && cpu["uuid"] != second["uuid"]);
    assert_ne!(first["uuid"].as_str().unwrap(), second["uuid"].as_str().unwrap());
    assert_eq!([&first["kind"], &first["emulated"]], [&json!("other"), &json!(false)]);
    assert!(first["memory_bytes"].as_u64().unwrap() > 0);
    sandbox.ok("devices").says("cl:1").says(first["name"].as_str().unwrap());
}

#[test]
fn an_absent_device_is_an_error_that_lists_those_present() {
    let sandbox = Sandbox::new();
    for device in ["gpu", "cl:2", "ve:0"] {
        sandbox.run(&format!("run chain --device {device}")).exits(2).says(device).says("cl:0").says("cl:1");
    }
    assert_eq!(sandbox.json("ps"), json!([]));
}

#[test]
fn doctor_tries_each_device() {
    let report = Sandbox::new().json("doctor");
    assert_eq!(report["ok"], true);
    for name in ["cpu", "cl:0", "cl:1", "clang", "state"] {
        assert!(report["checks"].as_array().unwrap().iter().any(|check| check["name"] == name), "{report}");
    }
}

#[test]
fn without_a_driver_cpu_runs_and_without_clang_too_doctor_says_what_to_install() {
    let mut sandbox = Sandbox::new();
    sandbox.remove_drivers();
    assert_eq!(sandbox.json("devices").as_array().unwrap().len(), 2);
    sandbox.ok("doctor").says("only `cpu` and vector engines are there");
    assert_eq!(sandbox.json("run chain")["verified"], true);

    sandbox.set_env("CLFERRY_CLANG", sandbox.path("no clang"));
    sandbox.run("doctor").exits(1).says("none can run kernels").says("apt install clang");
    sandbox.run("run chain").exits(2).says("apt install clang");
}

#[test]
fn cpu_needs_no_opencl_loader() {
    let mut sandbox = Sandbox::new();
    sandbox.write("libOpenCL.so.1", "hides the real one");
    sandbox.set_env("LD_LIBRARY_PATH", sandbox.work());
    sandbox.ok("doctor").says("libOpenCL.so.1 is missing");
    assert_eq!(sandbox.json("run chain")["verified"], true);
}

#[test]
fn without_clferry_home_runs_live_in_the_xdg_folders() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("CLFERRY_HOME", "");
    sandbox.set_env("XDG_STATE_HOME", sandbox.path("state"));
    sandbox.set_env("XDG_CACHE_HOME", sandbox.path("cache"));
    sandbox.ok("run chain --set rounds=1");
    assert!(sandbox.path("cache/clferry/kernels").is_dir());
    assert!(sandbox.path("state/clferry/runs/chain").is_dir());
}

#[test]
fn the_schema_is_printed_as_json() {
    assert!(Sandbox::new().ok("workloads --schema").json()["properties"]["steps"].is_object());
}

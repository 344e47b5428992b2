//! PTX kernels stop in the middle, wherever their addresses can be traced.

use super::{compile_bundled, from_nvcc, write_workload};
use crate::stops::same_bits;
use crate::support::{EVERY_MARK, Sandbox};

const DEVICES: [&str; 3] = ["cpu", "cl:0", "ve:emu"];

#[test]
fn a_long_loop_goes_from_device_to_device() {
    let sandbox = Sandbox::new();
    compile_bundled(&sandbox, "clang -O2", "chain");
    let cuts =
        same_bits(&sandbox, "chain.json --set n=64 --set rounds=400000", 0, &[0.2, 0.4, 0.6], &DEVICES);
    let place = cuts[0].kernel["places"][0]["place"].as_str().unwrap();
    assert!(place.starts_with("chain.ptx:"), "{place}");
}

#[test]
fn shared_memory_and_addresses_in_registers_arrive() {
    sgemm_hops(Sandbox::new(), &DEVICES);
}

#[test]
#[ignore = "needs a GPU"]
fn they_also_arrive_on_a_gpu_and_leave_it() {
    sgemm_hops(Sandbox::with_every_device(), &["gpu:0", "cpu"]);
}

fn sgemm_hops(mut sandbox: Sandbox, devices: &[&str]) {
    sandbox.set_env("CLFERRY_STOPS", "everywhere");
    sandbox.write("sgemm.ptx", from_nvcc("sgemm"));
    write_workload(&sandbox, "sgemm");
    let marks = [0.1, 0.3, 0.5].map(|marks| marks * EVERY_MARK);
    let cuts = same_bits(&sandbox, "sgemm.json --set n=64", 2, &marks, devices);
    assert_ne!(cuts[0].kernel["groups_suspended"], 0);
}

/// What is said of a kernel that changes the address `%p` within a loop and after it.
fn stops(within: &str, after: &str) -> String {
    let sandbox = Sandbox::new();
    let source = format!(
        ".version 7.0 .target sm_70 .address_size 64
        .entry k(.param .u64 .ptr .global data, .param .u32 n) {{
            .reg .b64 %p; .reg .b32 %i, %x; .reg .pred %go;
            ld.param.u64 %p, [data]; ld.param.u32 %i, [n];
        again:
            {within};
            mad.lo.u32 %x, %x, %x, %i; sub.u32 %i, %i, 1; setp.ne.u32 %go, %i, 0; @%go bra again;
            {after};
            st.global.u32 [%p], %x;
        }}"
    );
    sandbox.write("k.ptx", source);
    sandbox.ok("compile k.ptx --emit stops").stdout
}

#[test]
fn no_stop_is_made_while_an_address_is_out_of_sight() {
    assert!(stops("add.u64 %p, %p, 4", "sub.u64 %p, %p, 4").contains("at k.ptx:7"));
    for (within, after) in
        [("not.b64 %p, %p", "not.b64 %p, %p"), ("ld.global.u64 %p, [%p]", "add.u64 %p, %p, 8")]
    {
        let said = stops(within, after);
        assert!(said.contains("obstacle") && !said.contains(", at k.ptx"), "{within}: {said}");
    }
}

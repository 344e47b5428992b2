//! `ve:N`, on a made-up machine: its device files, its sysfs, `libveo.c`, and the host's compiler as `ncc`.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::churn::{self, UNHELD};
use crate::stops::same_bits;
use crate::support::Sandbox;

const NCC: &str = r#"#!/bin/sh
echo "$@" >>"$VEO_LOG"
for word; do shift; case $word in -m*) ;; *) set -- "$@" "$word" ;; esac; done
exec gcc -ffp-contract=off -march=native "$@"
"#;

/// Slot 2 has a VE30 and slot 5 a VE10. Their device files lead to `/dev/null` and `/dev/zero`, which are 1:3 and 1:5.
fn machine() -> Sandbox {
    let mut sandbox = churn::sandbox();
    sandbox.use_own_cache();
    for (slot, file, number, gib, cores) in [(2, "null", "1:3", 96, "0xffff"), (5, "zero", "1:5", 48, "2f7")]
    {
        sandbox.write(&format!("machine/sys/dev/char/{number}/memory_size"), format!("{gib}\n"));
        sandbox.write(&format!("machine/sys/dev/char/{number}/cores_enable"), format!("{cores}\n"));
        sandbox.write("machine/dev/other", "");
        symlink(format!("/dev/{file}"), sandbox.path(&format!("machine/dev/veslot{slot}"))).unwrap();
    }
    sandbox.write("machine/sys/dev/char/1:3/ve_arch_class", "ve3\n");
    sandbox.write("machine/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages", "64\n");
    sandbox.write("machine/opt/nec/ve/bin/ncc", NCC);
    sandbox.write("machine/opt/nec/ve/veos/lib64/libveo.c", include_str!("libveo.c"));
    let build = "cd machine/opt/nec/ve && chmod +x bin/ncc && cd veos/lib64 && gcc -shared -fpic -o libveo.so.1 libveo.c";
    sandbox.shell(build).wait().exits(0);
    sandbox.set_env("VEO_LOG", sandbox.path("calls"));
    sandbox
}

fn calls(sandbox: &Sandbox) -> String {
    String::from_utf8(sandbox.read("calls")).unwrap()
}

#[test]
fn cards_are_found_through_their_device_files() {
    let mut sandbox = machine();
    let found = |sandbox: &Sandbox| {
        let devices = sandbox.json("devices");
        let cards =
            devices.as_array().unwrap().iter().filter(|it| it["kind"] == "ve" && it["emulated"] == false);
        json!(Vec::from_iter(cards.map(|it| json!([it["id"], it["memory_bytes"], it["compute_units"]]))))
    };
    assert_eq!(found(&sandbox), json!([["ve:2", 96u64 << 30, 16], ["ve:5", 48u64 << 30, 8]]));
    assert_eq!(sandbox.finishes(&format!("run churn.json {UNHELD} --device ve"))["device"], "ve:2");
    assert!(calls(&sandbox).contains("create 2\n") && calls(&sandbox).contains("-march=ve3"));
    assert!(calls(&sandbox).ends_with("destroy 0\n"));

    // Under a scheduler, the library counts only the job's cards.
    sandbox.set_env("_VENODELIST", "7 5");
    assert_eq!(found(&sandbox), json!([["ve:5", 48u64 << 30, 8]]));
    sandbox.finishes(&format!("run churn.json {UNHELD} --device ve"));
    assert!(calls(&sandbox).contains("create 1\n") && calls(&sandbox).contains("-march=ve1"));
}

#[test]
fn a_launch_is_cut_on_it_and_the_self_test_passes() {
    let mut sandbox = machine();
    sandbox.set_env("_VENODELIST", "5");
    same_bits(&sandbox, "chain --set n=128 --set rounds=100000", 0, &[0.2, 0.4, 0.6], &["cpu", "ve:5"]);
    sandbox.ok("doctor --self-test ve").says("ve:5").says("a launch that is cut").says("a task");
}

#[test]
fn each_error_of_the_library_is_explained() {
    let mut sandbox = machine();
    for (failure, status, words) in [
        ("veo_proc_create", 2, "ve:2 cannot run kernels: no process could be started"),
        ("veo_context_open", 2, "its context could not be opened"),
        ("veo_load_library", 1, "its linker does not take the library"),
        ("veo_alloc_mem", 1, "ve:2 has no room for 32.0 MiB more"),
    ] {
        sandbox.set_env("VEO_FAIL", failure);
        sandbox.run("run reduce --device ve").exits(status).says(words);
    }
}

#[test]
fn an_exception_is_a_loss_that_a_run_recovers_from() {
    let mut sandbox = machine();
    sandbox.set_env("_VENODELIST", "2");
    sandbox.set_env("VEO_FAIL", "exception");
    let line = format!("run churn.json {UNHELD} --device ve");
    sandbox.run(&line).exits(1).says("ve:2 failed while it ran the kernel").says("raised an exception");
    assert_eq!(sandbox.finishes(&format!("{line} --recover"))["device"], "cpu");
}

#[test]
fn a_card_that_lacks_its_software_says_so_and_is_not_replaced() {
    let sandbox = machine();
    std::fs::remove_file(sandbox.path("machine/opt/nec/ve/bin/ncc")).unwrap();
    sandbox.write("machine/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages", "0\n");
    sandbox.run("run chain --device ve").exits(2).says("ve:2 cannot run kernels: NEC's C compiler");
    sandbox.ok("doctor").says("ncc, is missing").says("64 huge pages");
}

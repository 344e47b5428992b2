//! What a restart from a mark brings back.

use super::{PYTHON, build, clangs, leg, legs, repeated, sh, take_trace, with_sources};

#[test]
fn every_kind_of_variable_comes_back() {
    let mut sandbox = with_sources();
    for (clang, level) in clangs().into_iter().zip(["-O2", "-O0"]) {
        sandbox.set_env("CLFERRY_CLANG", clang);
        build(&sandbox, &format!("{level} data.c"));
        sh(&sandbox, "./plain && mv trace expected && ./marked && cmp trace expected");
        assert_eq!(legs(&sandbox, "./marked", &["cpu"], &[1, 5, 10]), [0; 3]);
    }
}

#[test]
fn a_restart_finds_its_way_into_loops_and_calls() {
    let mut sandbox = with_sources();
    sandbox.set_env("CLFERRY_CLANG", &clangs()[1]);
    build(&sandbox, "-O2 flow.c");
    sh(&sandbox, "./plain");
    let stops = Vec::from_iter(1..13);
    assert_eq!(legs(&sandbox, "./marked", &["cpu"], &stops), [0; 12]);
}

#[test]
fn files_go_on_where_they_were_and_outlast_a_restart_that_fails() {
    let sandbox = with_sources();
    build(&sandbox, "files.c");
    sh(&sandbox, "seq 10 20 > numbers && ./plain");
    let expected = take_trace(&sandbox);
    leg(&sandbox, "./marked", "cpu", 2);

    sh(
        &sandbox,
        "mv marked first-build && sed -i 's/part < 2/part < 3/' files.c && \"$CLFERRY\" cc files.c -o marked",
    );
    sandbox.run("restart r").exits(1).says("the program's source has changed");
    sh(&sandbox, "mv first-build marked && seq 30 40 > numbers");
    sandbox.run("restart r").exits(1).says("numbers is not what the program was reading");
    sh(&sandbox, "seq 10 20 > numbers");

    assert_eq!(repeated(2, &leg(&sandbox, "./marked", "cpu", 4)), 0);
    leg(&sandbox, "./marked", "cpu", 0);
    assert_eq!(take_trace(&sandbox), expected);
    assert!(!sandbox.path("trace.clferry-kept").exists());
}

#[test]
fn opencl_objects_come_back_on_other_devices() {
    let sandbox = with_sources();
    build(&sandbox, "-O1 objects.c -lOpenCL");
    sh(&sandbox, "./plain");
    // The first loop is part of the second one's set-up.
    assert_eq!(legs(&sandbox, "./marked", &["cpu", "cl", "ve:emu"], &[1, 3, 6]), [0, 0, 6]);
}

#[test]
fn memory_of_unknown_extent_fails_the_first_mark_and_leaves_a_later_one_out() {
    let sandbox = with_sources();
    sandbox.write(
        "late.c",
        r#"#include "legs.h"
        double *foreign_array(int), *cells;
        int main(int argc, char **argv) {
            OPEN_TRACE(), free(malloc(8));
            if (argc > 2) cells = foreign_array(1);
            for (int step = 0; step < 4; step++) {
                if (step == atoi(argv[1])) cells = foreign_array(1);
                #pragma clferry checkpoint
                STEP("%g", cells ? ++*cells : 0);
                while (step == 0 && !clferry_due()) usleep(1000);
            }
        }"#,
    );
    sh(&sandbox, "cc -c project/foreign.c && \"$CLFERRY\" cc late.c foreign.o -o late");
    let reason = "`cells` has changed since the set-up, and points to memory whose extent is not known";
    sandbox.run("run -d cpu -n a -- ./late 0").exits(1).says("late.c:8: ").says(reason);
    sandbox.run("run -d cpu -n c -- ./late 9 early").exits(1).says("`cells` points to memory whose extent");
    sandbox.ok("run -d cpu -n b -- ./late 1").says("late.c:8: this mark is left out").says(reason);
    assert_eq!(take_trace(&sandbox), "0\n1\n2\n3\n");
}

#[test]
fn the_runtime_serves_programs_that_call_it_themselves() {
    let sandbox = with_sources();
    sandbox.ok("cc --write-runtime .");
    sh(&sandbox, "cc by_hand.c clferry.c -o by_hand -ldl && ./by_hand");
    assert_eq!(legs(&sandbox, "./by_hand", &["cpu"], &[1, 3]), [0, 0]);

    sh(&sandbox, &format!("XDG_CACHE_HOME=cache {PYTHON} arrays.py && rm clferry.py"));
    let program = format!("env XDG_CACHE_HOME=cache {PYTHON} arrays.py");
    assert_eq!(legs(&sandbox, &program, &["cpu"], &[2]), [0]);
}

//! The terminal is given back, and its size, its mouse and the config file are heeded.

use std::fs;

use nix::sys::signal::Signal;

use crate::console::Console;
use crate::support::{Sandbox, send, wait_until};

#[test]
fn quitting_and_signals_restore_the_terminal() {
    let sandbox = Sandbox::new();
    let open = || {
        let mut bench = Console::open(&sandbox, "--mouse", (80, 24));
        assert!(!bench.sees("No runs yet").is_restored());
        bench
    };
    for keys in ["q", ":\x03"] {
        open().press(keys).exits(0);
    }
    for signal in [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGQUIT] {
        let mut bench = open();
        send(signal, bench.pid());
        bench.exits(0);
    }
}

#[test]
fn ctrl_z_gives_the_terminal_to_the_shell_and_fg_takes_it_back() {
    let sandbox = Sandbox::new();
    let mut shell = Console::of(&sandbox, "bash".as_ref(), "--norc --noediting +o history -i", (80, 24));
    shell.press("\"$CLFERRY\" --mouse\r").sees("No runs yet");
    assert!(shell.press("\x1a").sees("Stopped").is_restored());
    shell.press("fg\r").sees("No runs yet").press("?").sees("Keys: Runs").press("\x03");
    wait_until("the shell's screen", || shell.is_restored());
    shell.press("exit\r").exits(0);
}

#[test]
fn ctrl_z_without_a_shell_does_not_hang() {
    let sandbox = Sandbox::new();
    Console::open(&sandbox, "", (80, 24)).sees("No runs yet").press("\x1a?").sees("Keys: Runs");
}

#[test]
fn it_follows_the_size_of_the_terminal_and_takes_clicks() {
    let sandbox = Sandbox::new();
    let mut bench = Console::open(&sandbox, "--mouse", (80, 24));
    bench.sees("cl:1").resize((20, 5));
    bench.until("a small screen", |screen| screen.lines().nth(4).is_some_and(|last| last.contains("q quit")));
    bench.resize((160, 48)).sees(": commands").press("\x1b[<0;22;1M").sees("compute units");
}

#[test]
fn the_config_file_is_heeded_or_refused_with_its_fault() {
    let sandbox = Sandbox::new();
    let configure = |text| fs::write(sandbox.home().join("workbench.toml"), text).unwrap();
    configure("glyphs = \"ascii\"\n[keys]\nquit = \"Q\"\n");
    let mut bench = Console::open(&sandbox, "", (80, 24));
    assert!(bench.sees("Q quit").sees("cl:1").text().is_ascii());
    bench.press("Q").exits(0);
    configure("mouse = true\ntheem = \"dark\"\n");
    sandbox.run("").exits(2).says("workbench.toml").says("line 2").says("unknown field `theem`");
}

#[test]
fn it_needs_a_terminal_and_no_writable_home() {
    let mut sandbox = Sandbox::new();
    sandbox.run("").exits(2).says("needs a terminal");
    sandbox.run("--read-only rm demo").exits(2).says("cannot come before a command");
    sandbox.write("home/sessions", "a file where the folder should be");
    sandbox.set_env("CLFERRY_HOME", sandbox.path("home"));
    Console::open(&sandbox, "", (80, 24)).sees("! no rec").sees("cl:1").press("q").exits(0);
}

//! A run in the foreground of a terminal.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::thread;

use portable_pty::{CommandBuilder, PtySize, native_pty_system};

use crate::churn;
use crate::support::{binary, wait_for, wait_until};

#[test]
fn a_bar_shows_progress_until_ctrl_c_and_then_gives_way_to_the_summary() {
    let sandbox = churn::sandbox();
    let terminal = native_pty_system().openpty(PtySize::default()).unwrap();
    let mut command = CommandBuilder::new(binary());
    command.args(["run", "churn.json"]);
    command.cwd(sandbox.work());
    command.env("TERM", "xterm");
    sandbox.env().for_each(|(name, value)| command.env(name, value));
    let mut run = terminal.slave.spawn_command(command).unwrap();

    let screen = Arc::new(Mutex::new(vt100::Parser::default()));
    let (drawn, mut output) = (screen.clone(), terminal.master.try_clone_reader().unwrap());
    thread::spawn(move || {
        let mut bytes = [0; 4096];
        while let Ok(count @ 1..) = output.read(&mut bytes) {
            drawn.lock().unwrap().process(&bytes[..count]);
        }
    });
    let shows = |words| screen.lock().unwrap().screen().contents().contains(words);
    wait_until("the bar", || shows("33% 60 launches"));

    let mut keys = terminal.master.take_writer().unwrap();
    keys.write_all(b"\x03").unwrap();
    assert_eq!(wait_for("the stop", || run.try_wait().unwrap()).exit_code(), 75);
    wait_until("the summary", || shows("goes on from checkpoint 1"));
    // The terminal's echo of the key leaves one frozen bar above this.
    let text = screen.lock().unwrap().screen().contents();
    assert!(!text.split_once("is durable").unwrap().1.contains("running ["), "{text}");
    assert_eq!(sandbox.audit("churn"), 60);
}

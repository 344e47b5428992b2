//! Drills in the workbench, on a pseudo-terminal.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::thread;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use serde_json::json;

use crate::fixtures::{assert_clean, sandbox, write_drill};
use crate::support::{Sandbox, binary, wait_for, wait_until};

const SIZE: PtySize = PtySize { rows: 40, cols: 160, pixel_width: 0, pixel_height: 0 };

struct Operator {
    child: Box<dyn Child + Send + Sync>,
    keys: Box<dyn Write + Send>,
    screen: Arc<Mutex<vt100::Parser>>,
    _terminal: Box<dyn MasterPty + Send>,
}

impl Operator {
    fn start(sandbox: &Sandbox, line: &str) -> Self {
        let terminal = native_pty_system().openpty(SIZE).unwrap();
        let mut command = CommandBuilder::new(binary());
        command.args(line.split(' '));
        command.cwd(sandbox.work());
        command.env("TERM", "xterm");
        sandbox.env().for_each(|(name, value)| command.env(name, value));
        let screen = Arc::new(Mutex::new(vt100::Parser::new(
            SIZE.rows.try_into().unwrap(),
            SIZE.cols.try_into().unwrap(),
            0,
        )));
        let (drawn, mut output) = (screen.clone(), terminal.master.try_clone_reader().unwrap());
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                drawn.lock().unwrap().process(&bytes[..count]);
            }
        });
        let (child, keys) =
            (terminal.slave.spawn_command(command).unwrap(), terminal.master.take_writer().unwrap());
        Self { child, keys, screen, _terminal: terminal.master }
    }

    /// A verdict ends all waiting, so that a test fails at once.
    #[track_caller]
    fn sees(&mut self, words: &str) -> &mut Self {
        wait_until(words, || {
            let shown = self.screen.lock().unwrap().screen().contents();
            let is_over = words.starts_with("DRILL")
                && ["DRILL PASSED", "DRILL FAILED"].iter().any(|end| shown.contains(end));
            assert!(shown.contains(words) || !is_over, "no {words:?} in\n{shown}");
            shown.contains(words)
        });
        self
    }

    fn types(&mut self, keys: &str) -> &mut Self {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    fn exits(&mut self, code: u32) -> &mut Self {
        assert_eq!(wait_for("the end", || self.child.try_wait().unwrap()).exit_code(), code);
        self
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

fn reclaim(sandbox: &Sandbox) {
    let steps = json!([{"do": "checkpoint"}, {"at": "10%", "do": "evacuate", "to": "spare"}]);
    write_drill(sandbox, json!({"steps": steps}));
}

#[test]
fn a_move_before_the_deadline_passes_with_no_work_lost() {
    let sandbox = sandbox();
    reclaim(&sandbox);
    let mut operator =
        Operator::start(&sandbox, "drill d.json --practice --notice 10s --record practice.jsonl");
    operator.sees("DRILL INCIDENT  cl:0 is reclaimed in 10 s").sees("s left").sees("mix on cl:0");
    operator.types("m").sees("Migrate mix").types("\r").sees("DRILL PASSED  score");
    operator
        .types("q")
        .exits(0)
        .sees("safe on cl:1")
        .sees("answered in")
        .sees("identical to the undisturbed run");
    assert_clean(&sandbox);

    Operator::start(&sandbox, "replay practice.jsonl --follow").sees("DRILL PASSED").types("q").exits(0);
}

#[test]
fn without_an_answer_the_device_is_really_lost_and_a_restart_saves_only_the_output() {
    let sandbox = sandbox();
    reclaim(&sandbox);
    let mut operator = Operator::start(&sandbox, "drill d.json --practice --notice 10s");
    operator.sees("DRILL INCIDENT  restart mix within 10 s").sees("it was taken away");
    operator.types("r").sees("Restart mix").types("\r").sees("DRILL FAILED").types("q").exits(1);
    operator
        .sees("no answer came before the deadline")
        .sees("on cl:1 from checkpoint 1")
        .sees("score 0 of 100");
    operator.sees("identical to the undisturbed run");
    assert_clean(&sandbox);
}

#[test]
fn a_kill_without_a_checkpoint_loses_everything() {
    let sandbox = sandbox();
    write_drill(&sandbox, json!({"steps": [{"at": "1%", "do": "kill"}, {"do": "restart"}]}));
    let mut operator = Operator::start(&sandbox, "drill d.json --practice --notice 1s");
    operator.sees("DRILL FAILED").sees("all its work is lost").types("q").exits(1);
}

#[test]
fn a_watched_drill_plays_by_itself_and_quitting_early_fails_it() {
    let sandbox = sandbox();
    write_drill(&sandbox, json!({"steps": [{"at": "10%", "do": "migrate", "to": "spare"}]}));
    Operator::start(&sandbox, "drill d.json --watch")
        .sees("DRILL PASSED")
        .types("q")
        .exits(0)
        .sees("drill d passed");

    write_drill(&sandbox, json!({"steps": [{"do": "pause"}, {"after": "1h", "do": "resume"}]}));
    Operator::start(&sandbox, "drill d.json --watch")
        .sees("pause: paused")
        .types("q")
        .exits(1)
        .sees("interrupted");
    assert_clean(&sandbox);
}

#[test]
fn a_drill_without_a_fault_has_nothing_to_practise() {
    Operator::start(&sandbox(), "drill round-trip --practice").exits(2).sees("no incident to practise");
}

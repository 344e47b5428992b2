//! A run in the foreground of a terminal.

use crate::churn;
use crate::console::Console;

#[test]
fn a_bar_shows_progress_until_ctrl_c_and_then_gives_way_to_the_summary() {
    let sandbox = churn::sandbox();
    let mut run = Console::open(&sandbox, "run churn.json", (80, 24));
    let text = run.sees("33% 60 launches").press("\x03").exits(75).sees("goes on from checkpoint 1").text();
    // The terminal's echo of the key leaves one frozen bar above this.
    assert!(!text.split_once("is durable").unwrap().1.contains("running ["), "{text}");
    assert_eq!(sandbox.audit("churn"), 60);
}

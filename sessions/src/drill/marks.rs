//! Where a run must hold so that it misses none of the steps to come.

use super::script::{Step, When};

/// The mark for `run` while the first of `steps` is awaited. Zero holds it where it is, and `None` lets it
/// run free.
pub fn next_mark(steps: &[Step], run: usize) -> Option<f64> {
    let mut no_time_passes = true;
    for step in steps {
        let is_named = step.runs.contains(&run);
        match step.when {
            When::At(mark) if is_named => return Some(mark),
            When::Next if no_time_passes && (is_named || step.act.is_on_device()) => return Some(0.0),
            When::Next => {}
            When::At(_) | When::After(_) => no_time_passes = false,
        }
        if is_named && step.act.parts_processes() {
            break;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use clferry_engine::document::Span;

    use super::*;
    use crate::drill::script::Act;

    fn step(when: When, act: Act, run: usize) -> Step {
        Step { when, act, runs: vec![run], condition: None, span: Span::default() }
    }

    #[test]
    fn a_run_holds_for_its_next_step_and_for_none_of_a_later_process() {
        let soon = When::After(Duration::from_secs(1));
        let steps = [
            step(soon, Act::Checkpoint, 0),
            step(When::At(0.4), Act::Checkpoint, 0),
            step(When::Next, Act::Checkpoint, 1),
            step(soon, Act::Kill, 0),
            step(When::Next, Act::Restart { on: None }, 0),
            step(When::At(0.3), Act::Checkpoint, 0),
        ];
        let marks = |run| (0..=steps.len()).map(|from| next_mark(&steps[from..], run)).collect::<Vec<_>>();
        assert_eq!(marks(0), [Some(0.4), Some(0.4), None, None, Some(0.0), Some(0.3), None]);
        assert_eq!(marks(1), [None, None, Some(0.0), None, None, None, None]);
    }
}

//! Judges how a run ended, beside the run that was left alone.

use clferry_engine::device::DeviceInfo;
use clferry_engine::document::DocumentError;
use clferry_engine::event::{Outcome, State};
use clferry_engine::workload::{Difference, Saved};

use super::script::Output;
use super::verdict::RunVerdict;
use crate::state::RunState;

pub fn judge(
    name: &str,
    state: Option<&RunState>,
    (device, undisturbed): &(DeviceInfo, Outcome),
    expected: Option<Output>,
    was_cut_short: bool,
) -> RunVerdict {
    let mut devices: Vec<_> =
        state.iter().flat_map(|run| run.stints.iter()).map(|stint| stint.device_id.clone()).collect();
    devices.dedup();
    let mut verdict = RunVerdict {
        name: name.to_owned(),
        state: state.map_or(State::Lost, |run| run.state),
        devices,
        undisturbed_device: device.id.clone(),
        passed: false,
        identical: None,
        detail: String::new(),
    };
    verdict.detail = match state.and_then(|run| run.outcome.as_ref()) {
        _ if was_cut_short => "not compared: the drill ended early".into(),
        Some(outcome) if outcome.state == State::Finished => {
            match differences(&outcome.results.saved, &undisturbed.results.saved, expected) {
                Err(error) => error.to_string(),
                Ok(differences) if differences.is_empty() => {
                    verdict.passed = true;
                    "finished, and saves nothing to compare".into()
                }
                Ok(differences) => {
                    compare(&differences, expected, &mut verdict) + &nans(&outcome.results.saved)
                }
            }
        }
        Some(Outcome { state: State::Failed, cause: Some(cause), .. }) => format!("failed: {cause}"),
        _ => format!("is {} after the last step, and so never finishes", verdict.state),
    };
    verdict
}

fn differences(
    got: &[Saved],
    wanted: &[Saved],
    expected: Option<Output>,
) -> Result<Vec<Difference>, DocumentError> {
    let (rtol, atol) = match expected {
        Some(Output::Within { rtol, atol }) => (rtol, atol),
        _ => (0.0, 0.0),
    };
    let compare = |wanted: &Saved| match got.iter().find(|saved| saved.buffer == wanted.buffer) {
        Some(saved) => saved.compare(wanted, rtol, atol),
        None => Err(DocumentError::new(format!("`{}` was not saved", wanted.buffer))),
    };
    wanted.iter().map(compare).collect()
}

fn compare(differences: &[Difference], expected: Option<Output>, verdict: &mut RunVerdict) -> String {
    let sum = |count: fn(&Difference) -> u64| differences.iter().map(count).sum::<u64>();
    let (elements, differing, outside) =
        (sum(|it| it.elements), sum(|it| it.differing), sum(|it| it.outside));
    let worst = differences.iter().max_by_key(|it| (it.outside, it.differing));
    let example = worst.and_then(|it| it.example.as_deref()).unwrap_or_default();
    let differ = format!("{differing} of {elements} elements differ from the undisturbed run");
    verdict.identical = Some(differing == 0);
    let detail;
    (verdict.passed, detail) = match expected {
        _ if differing == 0 => (true, "identical to the undisturbed run".into()),
        None => (true, format!("{differ}, which the drill does not judge: {example}")),
        Some(Output::Identical) => (false, format!("{differ}: {example}")),
        Some(Output::Within { rtol, atol }) => {
            let tolerance = format!(
                "rtol {rtol:e}{}",
                if atol > 0.0 { format!(" and atol {atol:e}") } else { String::new() }
            );
            match outside {
                0 => (true, format!("{differ}, all within {tolerance}")),
                _ => (false, format!("{differ}, {outside} of them beyond {tolerance}: {example}")),
            }
        }
    };
    detail
}

/// Two runs can agree on a result that is no number, and that deserves a word.
fn nans(saved: &[Saved]) -> String {
    match saved.iter().map(|saved| saved.nan_count).sum::<u64>() {
        0 => String::new(),
        count => format!("; NaN in {count} of its elements"),
    }
}

//! The actions that change something: when they apply, and what they ask first.

use clferry_engine::event::State;
use clferry_sessions::state::{CheckpointState, DeviceState, RunState};
use tui_input::Input;

use super::App;
use super::dialog::{Confirm, Dialog, Picker, Purpose};
use crate::text;
use crate::workbench::actions::{Operation, Screen};
use crate::workbench::task::{Command, Order, Task};

#[expect(clippy::large_enum_variant, reason = "one is made for a key press, and taken apart at once")]
enum Step {
    Order(Order),
    Ask(Dialog),
}

impl App {
    pub(super) fn operate(&mut self, operation: Operation) {
        match self.step(operation) {
            Ok(Step::Order(order)) => self.tasks.push(Task::Order(order)),
            Ok(Step::Ask(dialog)) => self.dialog = Some(dialog),
            Err(obstacle) => self.say(obstacle),
        }
    }

    /// Whether the operation applies to the selection.
    pub fn can(&self, operation: Operation) -> bool {
        self.step(operation).is_ok()
    }

    fn step(&self, operation: Operation) -> Result<Step, String> {
        match self.screen {
            Screen::Devices => self.on_device(operation, self.device().ok_or("no device is selected")?),
            Screen::Checkpoints => {
                let (run, checkpoint) = self.checkpoint().ok_or("no checkpoint is selected")?;
                self.on_checkpoint(operation, run, checkpoint)
            }
            _ => self.on_run(operation, self.run().ok_or("no run is selected")?),
        }
    }

    fn on_run(&self, operation: Operation, run: &RunState) -> Result<Step, String> {
        let RunState { name, state, .. } = run;
        let order = |command| Order::Run { run: name.clone(), command };
        let needs_process = !matches!(operation, Operation::Restart | Operation::Remove);
        if needs_process && !state.is_live() {
            return Err(format!("{name} has no process: it is {state}"));
        }
        Ok(match operation {
            Operation::Checkpoint => Step::Order(order(Command::Checkpoint)),
            Operation::Pause if *state == State::Paused => Step::Order(order(Command::Resume)),
            Operation::Pause => Step::Order(order(Command::Pause)),
            Operation::Migrate => self.pick(run, Purpose::Migrate),
            Operation::Restart => self.restart(run, None)?,
            Operation::Stop => {
                let detail = "It is checkpointed first, and can be restarted later.".into();
                confirm(format!("Stop {name}?"), detail, order(Command::Stop))
            }
            Operation::Kill => {
                let lost = match run.checkpoints.last().map(|newest| &newest.stored.summary) {
                    Some(newest) => {
                        let age = text::seconds((self.now() - newest.created).round());
                        format!("The work since checkpoint {}, {age} ago, is lost.", newest.id)
                    }
                    None => "It has no checkpoint, so all its work is lost.".into(),
                };
                let pid = run.start.pid;
                confirm(
                    format!("Kill {name}?"),
                    format!("Process {pid} gets SIGKILL. {lost}"),
                    order(Command::Kill { pid }),
                )
            }
            Operation::Remove if state.is_live() => {
                return Err(format!("{name} is still {state}; stop it first"));
            }
            _ => {
                let detail = "Its checkpoints and its log are deleted. Its outputs stay.".into();
                let is_grave = *state != State::Finished && !run.checkpoints.is_empty();
                let confirm = Confirm::new(format!("Remove {name}?"), detail, order(Command::Remove));
                Step::Ask(Dialog::Confirm(Confirm { typed: is_grave.then(Input::default), ..confirm }))
            }
        })
    }

    fn on_checkpoint(
        &self,
        operation: Operation,
        run: &RunState,
        checkpoint: &CheckpointState,
    ) -> Result<Step, String> {
        let (name, id) = (&run.name, checkpoint.stored.summary.id);
        Ok(match operation {
            Operation::Restart => self.restart(run, Some(id))?,
            Operation::Export => Step::Ask(Dialog::Export {
                run: name.clone(),
                id,
                file: Input::new(format!("{name}-{id}.clferry")),
            }),
            _ => {
                let is_last = run.checkpoints.len() == 1;
                let detail = match is_last {
                    true => "It is the only one, so the run could not be restarted.",
                    false => "The run's other checkpoints stay.",
                };
                let order = Order::Run { run: name.clone(), command: Command::Delete(id) };
                let confirm =
                    Confirm::new(format!("Delete checkpoint {id} of {name}?"), detail.into(), order);
                Step::Ask(Dialog::Confirm(Confirm { typed: is_last.then(Input::default), ..confirm }))
            }
        })
    }

    fn on_device(&self, operation: Operation, device: &DeviceState) -> Result<Step, String> {
        let (id, undo) = (&device.info.id, operation == Operation::Readmit);
        let order = Order::Evacuate { device: device.info.clone(), undo };
        let runs: Vec<_> = self.session().runs_using(device).map(|run| run.name.as_str()).collect();
        match (undo, device.evacuated) {
            _ if !device.listed => Err(format!("{id} is not a device of this host now")),
            (true, true) => Ok(Step::Order(order)),
            (true, false) => Err(format!("{id} is not evacuated")),
            (false, true) if runs.is_empty() => Err(format!("{id} is evacuated already")),
            (false, _) => {
                let moves = match runs.len() {
                    0 => "No run is on it.".into(),
                    1..=4 => format!(
                        "This moves {}. What cannot move is checkpointed and stopped.",
                        runs.join(", ")
                    ),
                    count => {
                        format!("This moves {count} runs. What cannot move is checkpointed and stopped.")
                    }
                };
                Ok(confirm(
                    format!("Evacuate {id}?"),
                    format!("{moves} New runs avoid it until it is readmitted."),
                    order,
                ))
            }
        }
    }

    fn restart(&self, run: &RunState, from: Option<u64>) -> Result<Step, String> {
        if run.state.is_live() {
            Err(format!("{} is still {}; stop it first", run.name, run.state))
        } else if run.checkpoints.is_empty() {
            Err(format!("{} has no checkpoint to restart from", run.name))
        } else {
            Ok(self.pick(run, Purpose::Restart { from }))
        }
    }

    fn pick(&self, run: &RunState, purpose: Purpose) -> Step {
        Step::Ask(Dialog::Pick(Picker::new(self.session(), run, purpose)))
    }
}

fn confirm(question: String, detail: String, order: Order) -> Step {
    Step::Ask(Dialog::Confirm(Confirm::new(question, detail, order)))
}

//! Dialogs and their keys. A dialog fixes its target when it opens.

use std::cell::Cell;

use clferry_engine::device::DeviceInfo;
use clferry_sessions::Session;
use clferry_sessions::state::{Incident, RunState};
use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::App;
use super::lists::matches;
use crate::workbench::actions::{Action, Motion, Spec};
use crate::workbench::task::{Command, Order, Task};

/// What has to be typed where the last way back is about to be deleted.
pub const CONSENT: &str = "delete";

pub enum Dialog {
    /// Drawing knows where the text ends, and holds `scroll` back.
    Help {
        scroll: Cell<usize>,
    },
    Read {
        incident: Incident,
        scroll: Cell<usize>,
    },
    Filter,
    Palette {
        query: Input,
        cursor: usize,
    },
    Confirm(Confirm),
    Pick(Picker),
    Export {
        run: String,
        id: u64,
        file: Input,
    },
}

pub struct Confirm {
    pub question: String,
    pub detail: String,
    pub order: Box<Order>,
    /// Present if `y` is not enough, and [`CONSENT`] must be typed.
    pub typed: Option<Input>,
}

impl Confirm {
    pub fn new(question: String, detail: String, order: Order) -> Self {
        Self { question, detail, order: Box::new(order), typed: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Migrate,
    Restart { from: Option<u64> },
}

/// The choice of a device for a run.
pub struct Picker {
    pub run: String,
    pub purpose: Purpose,
    pub cursor: usize,
}

pub struct Candidate<'a> {
    pub device: &'a DeviceInfo,
    /// Why the run cannot go there.
    pub obstacle: Option<String>,
}

impl Picker {
    pub fn new(session: &Session, run: &RunState, purpose: Purpose) -> Self {
        let mut picker = Self { run: run.name.clone(), purpose, cursor: 0 };
        let rank =
            |candidate: &Candidate| (candidate.obstacle.is_some(), candidate.device.uuid != run.device.uuid);
        let best = picker
            .candidates(session)
            .iter()
            .enumerate()
            .min_by_key(|(_, it)| rank(it))
            .map(|(index, _)| index);
        picker.cursor = best.unwrap_or(0);
        picker
    }

    pub fn candidates<'a>(&self, session: &'a Session) -> Vec<Candidate<'a>> {
        let Some(run) = session.runs.get(&self.run) else { return Vec::new() };
        let listed = session.devices.iter().filter(|device| device.listed);
        let candidates = listed.map(|device| {
            let obstacle = if self.purpose == Purpose::Migrate && device.info.uuid == run.device.uuid {
                Some("it is there now".into())
            } else if device.evacuated {
                Some("evacuated".into())
            } else {
                run.start.needs.check(&device.info).err().map(|unfit| unfit.to_string())
            };
            Candidate { device: &device.info, obstacle }
        });
        candidates.collect()
    }

    /// `None` if the run cannot go to the selected device.
    fn order(&self, session: &Session) -> Option<Order> {
        let chosen =
            self.candidates(session).into_iter().nth(self.cursor).filter(|it| it.obstacle.is_none())?;
        let command = match self.purpose {
            Purpose::Migrate => Command::Migrate(chosen.device.clone()),
            Purpose::Restart { from } => Command::Restart { device: chosen.device.clone(), from },
        };
        Some(Order::Run { run: self.run.clone(), command })
    }
}

/// The keys that move through a list while others may be typed.
pub(super) fn arrow(key: KeyEvent) -> Option<Motion> {
    match key.code {
        KeyCode::Up | KeyCode::BackTab => Some(Motion::By(-1)),
        KeyCode::Down | KeyCode::Tab => Some(Motion::By(1)),
        KeyCode::PageUp => Some(Motion::By(-10)),
        KeyCode::PageDown => Some(Motion::By(10)),
        _ => None,
    }
}

/// Tells whether the text changed.
pub(super) fn edit(input: &mut Input, key: KeyEvent) -> bool {
    input.handle_event(&Event::Key(key)).is_some_and(|changed| changed.value)
}

impl App {
    /// The actions that match, the best first: by name, then by recent use.
    pub fn suggestions(&self, query: &str) -> Vec<(&'static Spec, &[String])> {
        let fits = |spec: &Spec| spec.action != Action::Palette && matches(query, &[spec.name, spec.help]);
        let mut found: Vec<_> = self.actions().filter(|(spec, _)| fits(spec)).collect();
        let (query, history) = (query.trim(), &self.palette_history);
        let age = |name| history.iter().position(|used| *used == name).unwrap_or(usize::MAX);
        found.sort_by_key(|(spec, _)| (spec.name != query, !spec.name.starts_with(query), age(spec.name)));
        found
    }

    /// Gives the dialog back if it stays open.
    pub(super) fn dialog_key(&mut self, mut dialog: Dialog, key: KeyEvent) -> Option<Dialog> {
        let bound = self.settings.keymap.action(self.screen, key);
        let motion = arrow(key).or(if let Some(Action::Move(motion)) = bound { Some(motion) } else { None });
        match (&mut dialog, key.code) {
            (Dialog::Filter, KeyCode::Esc) => {
                self.filter.reset();
                return None;
            }
            (_, KeyCode::Esc) | (Dialog::Filter, KeyCode::Enter) => return None,
            (Dialog::Filter, _) => match arrow(key) {
                Some(motion) => self.move_selection(motion),
                None if edit(&mut self.filter, key) => self.launcher.cursor = 0,
                None => {}
            },
            (Dialog::Help { scroll } | Dialog::Read { scroll, .. }, _) => {
                scroll.set(motion?.apply(scroll.get(), usize::MAX));
            }
            (Dialog::Palette { query, cursor }, KeyCode::Enter) => {
                let Some(&(spec, _)) = self.suggestions(query.value()).get(*cursor) else {
                    return Some(dialog);
                };
                self.palette_history.retain(|used| *used != spec.name);
                self.palette_history.insert(0, spec.name);
                self.perform(spec.action);
                return self.dialog.take();
            }
            (Dialog::Palette { query, cursor }, _) => match arrow(key) {
                Some(motion) => *cursor = motion.apply(*cursor, self.suggestions(query.value()).len()),
                None if edit(query, key) => *cursor = 0,
                None => {}
            },
            (Dialog::Confirm(Confirm { order, typed: None, .. }), KeyCode::Char('y' | 'Y')) => {
                return self.order(Order::clone(order));
            }
            (Dialog::Confirm(Confirm { typed: None, .. }), _) => return None,
            (Dialog::Confirm(Confirm { order, typed: Some(typed), .. }), KeyCode::Enter)
                if typed.value() == CONSENT =>
            {
                return self.order(Order::clone(order));
            }
            (Dialog::Export { run, id, file }, KeyCode::Enter) if !file.value().is_empty() => {
                return self.order(Order::Run {
                    run: run.clone(),
                    command: Command::Export(*id, file.value().into()),
                });
            }
            (Dialog::Confirm(Confirm { typed: Some(input), .. }) | Dialog::Export { file: input, .. }, _) => {
                edit(input, key);
            }
            (Dialog::Pick(picker), KeyCode::Enter) => {
                if let Some(order) = picker.order(self.session()) {
                    return self.order(order);
                }
            }
            (Dialog::Pick(_), _) if bound == Some(Action::Quit) => return None,
            (Dialog::Pick(picker), _) => {
                let count = picker.candidates(self.session()).len();
                picker.cursor = motion.unwrap_or(Motion::By(0)).apply(picker.cursor, count);
            }
        }
        Some(dialog)
    }

    /// Queues the order, and leaves no dialog.
    fn order(&mut self, order: Order) -> Option<Dialog> {
        self.tasks.push(Task::Order(order));
        None
    }
}

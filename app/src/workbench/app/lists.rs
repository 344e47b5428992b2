//! The rows of each screen, and which is selected. A selection is kept by name, since rows come and go.

use std::sync::Arc;

use clferry_sessions::state::{CheckpointState, DeviceState, Incident, RunState};

use super::App;
use crate::workbench::actions::{Motion, Screen};

#[derive(Default)]
pub struct Selection {
    pub run: Option<String>,
    /// Just launched, and to be selected once it appears.
    pub expected_run: Option<String>,
    pub device: Option<String>,
    pub checkpoint: Option<(String, u64)>,
    /// `None` stays with the newest.
    pub incident: Option<Incident>,
}

/// Whether every word of `filter` is in one of the `fields`, in any case.
pub fn matches(filter: &str, fields: &[&str]) -> bool {
    filter.split_whitespace().all(|word| {
        let word = word.to_lowercase();
        fields.iter().any(|field| field.to_lowercase().contains(&word))
    })
}

impl App {
    fn passes(&self, screen: Screen, fields: &[&str]) -> bool {
        self.screen != screen || matches(self.filter.value(), fields)
    }

    /// The live ones by name, then the others with the latest first.
    pub fn runs(&self) -> Vec<&RunState> {
        let shown = |run: &&RunState| {
            self.passes(
                Screen::Runs,
                &[&run.name, &run.start.workload, &run.device.id, &run.state.to_string()],
            )
        };
        let mut runs: Vec<_> = self.session().runs.values().map(Arc::as_ref).filter(shown).collect();
        let ended = |run: &RunState| if run.state.is_live() { f64::INFINITY } else { run.last_heard };
        runs.sort_by(|a, b| ended(b).total_cmp(&ended(a)));
        runs
    }

    pub fn devices(&self) -> Vec<&DeviceState> {
        let shown = |device: &&DeviceState| {
            [Screen::Devices, Screen::Probes]
                .iter()
                .all(|&it| self.passes(it, &[&device.info.id, &device.info.name]))
        };
        self.session().devices.iter().filter(shown).collect()
    }

    /// By run, with the newest first.
    pub fn checkpoints(&self) -> Vec<(&RunState, &CheckpointState)> {
        let all =
            self.runs().into_iter().flat_map(|run| run.checkpoints.iter().rev().map(move |each| (run, each)));
        let shown = |(run, checkpoint): &(&RunState, &CheckpointState)| {
            let summary = &checkpoint.stored.summary;
            self.passes(Screen::Checkpoints, &[&run.name, &summary.device, &summary.reason])
        };
        all.filter(shown).collect()
    }

    /// Newest first.
    pub fn incidents(&self) -> Vec<&Incident> {
        let shown = |it: &&Incident| {
            self.passes(Screen::Timeline, &[it.run.as_deref().unwrap_or_default(), &it.text])
        };
        let mut incidents: Vec<_> = self.session().journal.iter().rev().filter(shown).collect();
        incidents.sort_by(|a, b| b.t.total_cmp(&a.t));
        incidents
    }

    /// The index of the selected row of a screen, and the number of its rows.
    pub fn cursor(&self, screen: Screen) -> (usize, usize) {
        fn find<T>(rows: Vec<T>, is_selected: impl Fn(&T) -> bool) -> (usize, usize) {
            (rows.iter().position(is_selected).unwrap_or(0), rows.len())
        }
        let Selection { run, device, checkpoint, incident, .. } = &self.selection;
        match screen {
            Screen::Runs => find(self.runs(), |row| run.as_ref() == Some(&row.name)),
            Screen::Devices | Screen::Probes => {
                find(self.devices(), |row| device.as_ref() == Some(&row.info.uuid))
            }
            Screen::Checkpoints => find(self.checkpoints(), |(owner, row)| {
                checkpoint
                    .as_ref()
                    .is_some_and(|(run, id)| *run == owner.name && *id == row.stored.summary.id)
            }),
            Screen::Timeline => find(self.incidents(), |row| incident.as_ref() == Some(row)),
            Screen::Launch => {
                let count = self.launcher.choices(self.filter.value()).len();
                (Motion::By(0).apply(self.launcher.cursor, count), count)
            }
        }
    }

    pub fn run(&self) -> Option<&RunState> {
        self.runs().get(self.cursor(Screen::Runs).0).copied()
    }

    pub fn device(&self) -> Option<&DeviceState> {
        self.devices().get(self.cursor(Screen::Devices).0).copied()
    }

    pub fn checkpoint(&self) -> Option<(&RunState, &CheckpointState)> {
        self.checkpoints().get(self.cursor(Screen::Checkpoints).0).copied()
    }

    pub fn incident(&self) -> Option<&Incident> {
        self.incidents().get(self.cursor(Screen::Timeline).0).copied()
    }

    pub(super) fn move_selection(&mut self, motion: Motion) {
        let (index, count) = self.cursor(self.screen);
        self.select(motion.apply(index, count));
    }

    pub(super) fn select(&mut self, index: usize) {
        match self.screen {
            Screen::Runs => self.selection.run = self.runs().get(index).map(|run| run.name.clone()),
            Screen::Devices | Screen::Probes => {
                self.selection.device = self.devices().get(index).map(|it| it.info.uuid.clone())
            }
            Screen::Checkpoints => {
                let key =
                    |(run, row): &(&RunState, &CheckpointState)| (run.name.clone(), row.stored.summary.id);
                self.selection.checkpoint = self.checkpoints().get(index).map(key);
            }
            Screen::Timeline => {
                self.selection.incident =
                    self.incidents().get(index).filter(|_| index > 0).map(|&it| it.clone());
            }
            Screen::Launch => self.launcher.cursor = index,
        }
    }

    /// Pins the selection to the row that shows it, so that a key never hits a row that has just moved there.
    pub(super) fn settle(&mut self) {
        if self.selection.expected_run.as_ref().is_some_and(|name| self.session().runs.contains_key(name)) {
            self.selection.run = self.selection.expected_run.take();
        }
        // A replay keeps the choice while it is at a time before that run began.
        if self.screen != Screen::Timeline && (self.player.is_none() || self.selection.run.is_none()) {
            self.move_selection(Motion::By(0));
        }
    }
}

//! The workbench's state and how input changes it. It touches nothing outside: it queues [`Task`]s.

pub mod dialog;
mod input;
pub mod launcher;
mod lists;
mod operate;
mod perform;
pub mod player;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;

use clferry_engine::device::DeviceKind;
use clferry_engine::event::State;
use clferry_sessions::{Record, Session};
use jiff::tz::TimeZone;
use tui_input::Input;

use self::dialog::Dialog;
pub use self::input::Target;
use self::launcher::Launcher;
use self::lists::Selection;
use self::player::Player;
use super::actions::{Action, Need, Screen, Spec};
use super::settings::Settings;
use super::task::{Attention, BufferRef, Message, Previewed, Task};

/// The times that charts can span, in seconds.
const CHART_SPANS: [f64; 5] = [10.0, 30.0, 60.0, 120.0, 300.0];
/// The times that the timeline screen can span at most.
const TIMELINE_SPANS: [f64; 6] = [60.0, 300.0, 1800.0, 7200.0, 86400.0, f64::INFINITY];
const TOAST_S: f64 = 5.0;

/// The present.
#[derive(Default)]
pub struct Live {
    pub session: Session,
    /// The file that it is being recorded to.
    pub recording: Option<PathBuf>,
}

/// What only the owner of the terminal can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interrupt {
    Redraw,
    Suspend,
    Quit,
}

pub struct App {
    pub settings: Settings,
    pub zone: TimeZone,
    pub live: Option<Live>,
    /// If there is one, it is shown instead of the present.
    pub player: Option<Player>,
    pub screen: Screen,
    pub dialog: Option<Dialog>,
    pub filter: Input,
    pub launcher: Launcher,
    /// The buffer asked for, and what has come of it.
    pub preview: Option<(BufferRef, Option<Previewed>)>,
    /// How often the run's panels were turned.
    pub page: usize,
    /// The same for the probes' curves.
    pub probe_page: usize,
    /// Whether the probes are shown beside those before them.
    pub compares: bool,
    /// Whether a probe is under way.
    pub is_measuring: bool,
    /// The uuids of the GPUs that the operator asked to sample while idle.
    pub sampled: BTreeSet<String>,
    pub tasks: Vec<Task>,
    pub interrupt: Option<Interrupt>,
    selection: Selection,
    chart_zoom: usize,
    timeline_zoom: usize,
    /// Newest first.
    palette_history: Vec<&'static str>,
    toast: Option<(f64, String)>,
    /// The time of day, in seconds since 1970.
    clock: f64,
}

impl App {
    pub fn new(settings: Settings, zone: TimeZone, clock: f64) -> Self {
        Self {
            settings,
            zone,
            live: None,
            player: None,
            screen: Screen::Runs,
            dialog: None,
            filter: Input::default(),
            launcher: Launcher::default(),
            preview: None,
            page: 0,
            probe_page: 0,
            compares: false,
            is_measuring: false,
            sampled: BTreeSet::new(),
            tasks: Vec::new(),
            interrupt: None,
            selection: Selection::default(),
            chart_zoom: 2,
            timeline_zoom: TIMELINE_SPANS.len() - 1,
            palette_history: Vec::new(),
            toast: None,
            clock,
        }
    }

    /// The state on screen.
    pub fn session(&self) -> &Session {
        static EMPTY: std::sync::LazyLock<Session> = std::sync::LazyLock::new(Session::default);
        match (&self.player, &self.live) {
            (Some(player), _) => player.replay.session(),
            (None, Some(live)) => &live.session,
            (None, None) => &EMPTY,
        }
    }

    /// The time on screen.
    pub fn now(&self) -> f64 {
        self.player.as_ref().map_or(self.clock, |player| player.replay.position())
    }

    /// What a chart spans of something that lasted from `began` to `end`. A young run gets a shorter span.
    pub fn chart_times(&self, began: f64, end: f64) -> Range<f64> {
        let enough = CHART_SPANS[..self.chart_zoom].iter().find(|span| **span >= end - began);
        end - enough.unwrap_or(&CHART_SPANS[self.chart_zoom])..end
    }

    pub fn timeline_span(&self) -> f64 {
        TIMELINE_SPANS[self.timeline_zoom]
    }

    pub fn toast(&self) -> Option<&str> {
        self.toast.as_ref().filter(|(since, _)| self.clock - since < TOAST_S).map(|(_, text)| text.as_str())
    }

    fn say(&mut self, text: impl Into<String>) {
        self.toast = Some((self.clock, text.into()));
    }

    /// Why an action cannot be had in this mode.
    pub fn refusal(&self, action: Action) -> Option<&'static str> {
        match (action.need(), self.player.is_some()) {
            (Need::Live | Need::Control, true) => Some("this is a replay, where nothing can be changed"),
            (Need::Control, false) if self.settings.read_only => Some("the workbench is read-only"),
            (Need::Replay, false) => Some("that key works in a replay"),
            _ => None,
        }
    }

    /// What can be done on this screen in this mode, with the keys.
    pub fn actions(&self) -> impl Iterator<Item = (&'static Spec, &[String])> {
        let offered =
            self.settings.keymap.on(self.screen).filter(|bound| self.refusal(bound.spec.action).is_none());
        offered.map(|bound| (bound.spec, bound.keys.as_slice()))
    }

    /// Lets time pass, which moves a replay on.
    pub fn set_clock(&mut self, clock: f64) {
        let elapsed = (clock - self.clock).max(0.0);
        self.clock = clock;
        if let Some(Err(error)) = self.player.as_mut().map(|player| player.advance(elapsed)) {
            self.say(error.to_string());
        }
        self.settle();
    }

    pub fn absorb(&mut self, records: &[Record]) {
        if let Some(live) = &mut self.live {
            records.iter().for_each(|record| live.session.apply(record));
        }
        self.settle();
    }

    /// Takes an answer to a task. Records go to [`Self::absorb`], by way of the recording.
    pub fn receive(&mut self, message: Message) {
        match message {
            Message::Warning(text) => self.say(text),
            Message::NotRecording(cause) => {
                self.live.iter_mut().for_each(|live| live.recording = None);
                self.say(format!("this session is not being recorded: {cause}"));
            }
            Message::Launched(Ok(name)) => {
                self.launcher.close();
                self.selection.expected_run = Some(name);
                if self.screen == Screen::Launch {
                    self.show(Screen::Runs);
                }
            }
            Message::ProbeEnded => self.is_measuring = false,
            Message::Previewed(buffer, result) => {
                if let Some((_, preview)) = self.preview.as_mut().filter(|(wanted, _)| *wanted == buffer) {
                    *preview = Some(result);
                }
            }
            message => self.launcher.receive(message, &mut self.tasks),
        }
        self.settle();
    }

    pub fn attention(&self) -> Attention {
        let mut attention = Attention::default();
        let Some(Live { session, .. }) = &self.live else { return attention };
        let listed = || session.devices.iter().filter(|device| device.listed);
        let gpus = listed().filter(|device| device.info.kind == DeviceKind::Gpu);
        attention.gpus = gpus.map(|device| device.info.uuid.clone()).collect();
        match self.screen {
            _ if self.player.is_some() => {}
            Screen::Runs => {
                attention
                    .runs
                    .extend(self.run().filter(|run| run.state.is_live()).map(|run| run.name.clone()));
            }
            Screen::Devices => {
                for device in listed() {
                    let uuid = &device.info.uuid;
                    let may_wake = !device.evacuated
                        && device.info.unusable.is_none()
                        && device.info.kind != DeviceKind::Gpu;
                    match session.runs_on(uuid).min_by_key(|run| run.state != State::Running) {
                        Some(run) => attention.runs.extend([run.name.clone()]),
                        None if may_wake || self.sampled.contains(uuid) => {
                            attention.idle_devices.extend([uuid.clone()])
                        }
                        None => {}
                    }
                }
            }
            Screen::Launch => {
                attention.sources.extend(self.launcher.form.iter().flat_map(|form| form.sources.clone()))
            }
            Screen::Checkpoints | Screen::Timeline | Screen::Probes => {}
        }
        attention
    }
}

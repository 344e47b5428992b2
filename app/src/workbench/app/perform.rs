//! What each action does.

use clferry_engine::device::DeviceKind;

use super::dialog::Dialog;
use super::player::Player;
use super::{App, CHART_SPANS, Interrupt, TIMELINE_SPANS};
use crate::workbench::actions::{Action, Motion, Operation, Screen};
use crate::workbench::settings::ThemeName;
use crate::workbench::task::{BufferRef, Command, Order, Task};

impl App {
    pub fn perform(&mut self, action: Action) {
        self.toast = None;
        if let Some(refusal) = self.refusal(action) {
            return self.say(refusal);
        }
        match action {
            Action::Operate(operation) => {
                self.tasks.extend((operation == Operation::Migrate).then_some(Task::RecallProbes));
                self.operate(operation)
            }
            Action::Play(playback) => {
                if let Some(Err(error)) = self.player.as_mut().map(|player| player.control(playback)) {
                    self.say(error.to_string());
                }
            }
            Action::Move(motion) => self.move_selection(motion),
            Action::Show(screen) => self.show(screen),
            Action::NextScreen => self.turn_screen(1),
            Action::PreviousScreen => self.turn_screen(-1),
            Action::Open => self.open(),
            Action::Parent => self.launcher.go_up(&mut self.tasks),
            Action::ZoomIn => self.zoom(Motion::By(-1)),
            Action::ZoomOut => self.zoom(Motion::By(1)),
            Action::Sample => self.toggle_sampling(),
            Action::Measure { all } => self.measure(all),
            Action::Compare => self.compares ^= true,
            Action::Rescan => self.tasks.push(Task::ListDevices),
            Action::Verify => {
                let verify = self.checkpoint().map(|(run, checkpoint)| Order::Run {
                    run: run.name.clone(),
                    command: Command::Verify(checkpoint.stored.summary.id),
                });
                self.tasks.extend(verify.map(Task::Order));
            }
            Action::Rewind => self.rewind(),
            Action::Filter => self.dialog = Some(Dialog::Filter),
            Action::Back => self.back(),
            Action::Theme => self.next_theme(),
            Action::Palette => self.dialog = Some(Dialog::Palette { query: Default::default(), cursor: 0 }),
            Action::Help => self.dialog = Some(Dialog::Help { scroll: 0.into() }),
            Action::Redraw => self.interrupt = Some(Interrupt::Redraw),
            Action::Suspend => self.interrupt = Some(Interrupt::Suspend),
            Action::Quit => self.interrupt = Some(Interrupt::Quit),
        }
    }

    pub fn screens(&self) -> Vec<Screen> {
        Screen::ALL.into_iter().filter(|&screen| self.refusal(Action::Show(screen)).is_none()).collect()
    }

    pub(super) fn show(&mut self, screen: Screen) {
        match screen {
            Screen::Launch => {
                let device =
                    self.device().filter(|_| self.screen == Screen::Devices).map(|it| it.info.clone());
                self.launcher.visit(device, &mut self.tasks);
            }
            Screen::Checkpoints if self.screen == Screen::Runs => {
                let newest = self
                    .run()
                    .and_then(|run| Some((run.name.clone(), run.checkpoints.last()?.stored.summary.id)));
                self.selection.checkpoint = newest.or(self.selection.checkpoint.take());
            }
            Screen::Probes if self.player.is_none() => self.tasks.push(Task::RecallProbes),
            // Another shell may have evacuated one.
            Screen::Devices if self.screen != screen && self.player.is_none() => {
                self.tasks.push(Task::ListDevices)
            }
            _ => {}
        }
        self.filter.reset();
        self.screen = screen;
    }

    fn turn_screen(&mut self, by: isize) {
        let screens = self.screens();
        let index = screens.iter().position(|&screen| screen == self.screen).unwrap_or(0);
        self.show(screens[(index + screens.len()).wrapping_add_signed(by) % screens.len()]);
    }

    fn open(&mut self) {
        match self.screen {
            Screen::Runs => self.page += 1,
            Screen::Devices => {}
            Screen::Probes => self.probe_page += 1,
            Screen::Checkpoints => self.preview_next_buffer(),
            Screen::Timeline => {
                self.dialog =
                    self.incident().map(|it| Dialog::Read { incident: it.clone(), scroll: 0.into() })
            }
            Screen::Launch => {
                let choice =
                    self.launcher.choices(self.filter.value()).into_iter().nth(self.cursor(self.screen).0);
                if let Some(choice) = choice {
                    let devices = self.session().devices.clone();
                    self.launcher.choose(choice, &devices, &mut self.tasks);
                    self.filter.reset();
                }
            }
        }
    }

    fn preview_next_buffer(&mut self) {
        if self.player.is_some() {
            return self.say("a session holds no buffers, so a replay cannot preview them");
        }
        let Some((run, checkpoint)) = self.checkpoint() else { return };
        let mut wanted =
            BufferRef { run: run.name.clone(), checkpoint: checkpoint.stored.summary.id, index: 0 };
        match &self.preview {
            Some((shown, _)) if shown.run != wanted.run => {}
            Some((shown, None)) if shown.checkpoint == wanted.checkpoint => return,
            // Another checkpoint of the same run shows the same buffer, for comparison.
            Some((shown, _)) => {
                wanted.index = shown.index + usize::from(shown.checkpoint == wanted.checkpoint)
            }
            None => {}
        }
        self.preview = Some((wanted.clone(), None));
        self.tasks.push(Task::Preview(wanted));
    }

    fn zoom(&mut self, motion: Motion) {
        if self.screen == Screen::Timeline {
            self.timeline_zoom = motion.apply(self.timeline_zoom, TIMELINE_SPANS.len());
        } else {
            self.chart_zoom = motion.apply(self.chart_zoom, CHART_SPANS.len());
        }
    }

    fn toggle_sampling(&mut self) {
        let Some(device) = self.device() else { return };
        let (id, uuid) = (device.info.id.clone(), device.info.uuid.clone());
        if device.info.kind != DeviceKind::Gpu && !device.evacuated {
            self.say(format!("{id} is sampled whenever this screen is open"));
        } else if self.sampled.remove(&uuid) {
            self.say(format!("{id} is left alone while no run uses it"));
        } else {
            self.sampled.insert(uuid);
            self.say(format!("{id} is sampled while this screen is open, even when no run uses it"));
        }
    }

    fn measure(&mut self, all: bool) {
        let Some(uuid) = self.device().map(|device| device.info.uuid.clone()) else { return };
        if std::mem::replace(&mut self.is_measuring, true) {
            return self.say("a probe is under way");
        }
        self.tasks.push(Task::Probe((!all).then_some(uuid)));
    }

    fn rewind(&mut self) {
        let Some(file) = self.live.as_ref().and_then(|live| live.recording.as_ref()) else {
            return self.say("this session is not being recorded");
        };
        match Player::rewinding(file) {
            Ok(player) => self.player = Some(player),
            Err(error) => return self.say(error.to_string()),
        }
        if self.screen == Screen::Launch {
            self.show(Screen::Runs);
        }
    }

    fn back(&mut self) {
        if !self.filter.value().is_empty() {
            self.filter.reset();
        } else if self.live.is_some() && self.player.is_some() {
            self.player = None;
        } else {
            self.show(Screen::Runs);
        }
    }

    fn next_theme(&mut self) {
        let (theme, name) = match self.settings.theme {
            ThemeName::Terminal => (ThemeName::Dark, "dark"),
            ThemeName::Dark => (ThemeName::Light, "light"),
            ThemeName::Light => (ThemeName::None, "none"),
            ThemeName::None => (ThemeName::Terminal, "terminal"),
        };
        self.settings.theme = theme;
        self.say(format!("to keep it, put theme = \"{name}\" in workbench.toml"));
    }
}

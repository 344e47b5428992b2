//! Where keys and clicks go.

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::{Position, Rect};

use super::App;
use super::dialog::Dialog;
use crate::workbench::actions::{Action, Screen};

/// What a click on a part of the screen means.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Target {
    Action(Action),
    Row(usize),
    /// A row of a dialog or a form.
    Choice(usize),
    Key(KeyCode),
    /// The replay's time, from its start to its end.
    Scrubber,
}

impl App {
    /// `targets` are those of the last frame, the topmost last.
    pub fn handle(&mut self, event: Event, targets: &[(Rect, Target)]) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.key(key),
            Event::Mouse(mouse) => self.mouse(mouse, targets),
            // Pasted text is never taken for commands.
            Event::Paste(text) if self.is_typing() => {
                text.chars().filter(|c| !c.is_control()).for_each(|c| self.key(KeyCode::Char(c).into()));
            }
            _ => {}
        }
        self.settle();
    }

    pub fn is_in_form(&self) -> bool {
        self.screen == Screen::Launch && self.launcher.form.is_some()
    }

    fn is_typing(&self) -> bool {
        match &self.dialog {
            Some(Dialog::Filter | Dialog::Palette { .. } | Dialog::Export { .. }) => true,
            Some(Dialog::Confirm(confirm)) => confirm.typed.is_some(),
            Some(_) => false,
            None => self.is_in_form(),
        }
    }

    fn key(&mut self, key: KeyEvent) {
        let bound = self.settings.keymap.action(self.screen, key);
        let works_anywhere = key.modifiers.contains(KeyModifiers::CONTROL)
            && matches!(bound, Some(Action::Quit | Action::Suspend | Action::Redraw));
        if works_anywhere {
            bound.into_iter().for_each(|action| self.perform(action));
        } else if let Some(dialog) = self.dialog.take() {
            self.dialog = self.dialog_key(dialog, key);
        } else if self.is_in_form() {
            let devices = self.session().devices.clone();
            self.launcher.form_key(key, &devices, &mut self.tasks);
        } else if let Some(action) = bound {
            self.perform(action);
        }
    }

    fn mouse(&mut self, mouse: MouseEvent, targets: &[(Rect, Target)]) {
        let hit = targets.iter().rfind(|(area, _)| area.contains(Position::new(mouse.column, mouse.row)));
        match (mouse.kind, hit) {
            (MouseEventKind::ScrollUp, _) => self.key(KeyCode::Up.into()),
            (MouseEventKind::ScrollDown, _) => self.key(KeyCode::Down.into()),
            (
                MouseEventKind::Down(MouseButton::Left) | MouseEventKind::Drag(MouseButton::Left),
                Some((bar, Target::Scrubber)),
            ) => {
                let fraction = f64::from(mouse.column - bar.x) / f64::from(bar.width.max(2) - 1);
                if let Some(Err(error)) = self.player.as_mut().map(|player| player.seek_part(fraction)) {
                    self.say(error.to_string());
                }
            }
            (MouseEventKind::Down(MouseButton::Left), Some((_, target))) => self.click(*target),
            _ => {}
        }
    }

    fn click(&mut self, target: Target) {
        match (target, &mut self.dialog) {
            (Target::Key(code), _) => self.key(code.into()),
            (Target::Choice(index), Some(Dialog::Pick(picker))) => picker.cursor = index,
            (Target::Choice(index), Some(Dialog::Palette { cursor, .. })) => *cursor = index,
            (_, Some(_)) | (Target::Scrubber, _) => {}
            (Target::Choice(index), None) => {
                self.launcher.form.iter_mut().for_each(|form| form.cursor = index)
            }
            (Target::Action(action), None) => self.perform(action),
            (Target::Row(index), None) => {
                self.launcher.close();
                self.select(index);
            }
        }
    }
}

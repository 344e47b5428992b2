//! Which keys do what. A key goes by its name in the config file, such as `X`, `enter` or `ctrl-z`.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::actions::{ACTIONS, Action, Screen, Spec};

const NAMED: [(KeyCode, &str); 15] = [
    (KeyCode::Char(' '), "space"),
    (KeyCode::Enter, "enter"),
    (KeyCode::Esc, "esc"),
    (KeyCode::Tab, "tab"),
    (KeyCode::BackTab, "backtab"),
    (KeyCode::Backspace, "backspace"),
    (KeyCode::Delete, "delete"),
    (KeyCode::Up, "up"),
    (KeyCode::Down, "down"),
    (KeyCode::Left, "left"),
    (KeyCode::Right, "right"),
    (KeyCode::PageUp, "pageup"),
    (KeyCode::PageDown, "pagedown"),
    (KeyCode::Home, "home"),
    (KeyCode::End, "end"),
];

pub struct Binding {
    pub spec: &'static Spec,
    pub keys: Vec<String>,
}

pub struct Keymap(Vec<Binding>);

impl Keymap {
    /// `custom` gives actions, by name, other keys than their default ones.
    pub fn new(custom: &BTreeMap<String, Vec<String>>) -> anyhow::Result<Self> {
        for (name, keys) in custom {
            let known = ACTIONS.iter().any(|spec| spec.name == name);
            ensure!(known, "there is no action called {name:?}; `:` in the workbench lists them");
            if let Some(key) = keys.iter().find(|key| !is_key(key)) {
                let named = NAMED.map(|(_, name)| name).join(", ");
                bail!(
                    "{key:?} is not a key; give one character, f1 to f12 or one of {named}, after ctrl- or alt- if need be"
                );
            }
        }
        let bind = |spec: &'static Spec| {
            // Config files may be older than this screen, so its keys yield to theirs.
            let yields = spec.screens == [Screen::Probes] || spec.action == Action::Show(Screen::Probes);
            let is_everywhere = |name: &String| {
                ACTIONS.iter().any(|it| it.name == name && it.screens.contains(&Screen::Probes))
            };
            let is_taken = |key: &String| {
                custom
                    .iter()
                    .any(|(name, keys)| keys.contains(key) && (spec.screens.len() > 1 || is_everywhere(name)))
            };
            let default =
                || spec.keys.split(' ').map(str::to_owned).filter(|key| !(yields && is_taken(key))).collect();
            Binding { spec, keys: custom.get(spec.name).cloned().unwrap_or_else(default) }
        };
        let keymap = Self(ACTIONS.iter().map(bind).collect());
        for screen in Screen::ALL {
            let mut owners = BTreeMap::new();
            for Binding { spec, keys } in keymap.on(screen) {
                for key in keys {
                    if let Some(other) = owners.insert(key, spec.name).filter(|other| *other != spec.name) {
                        bail!("the key {key:?} is bound to both {other} and {}", spec.name);
                    }
                }
            }
        }
        Ok(keymap)
    }

    pub fn on(&self, screen: Screen) -> impl Iterator<Item = &Binding> {
        self.0.iter().filter(move |binding| binding.spec.screens.contains(&screen))
    }

    pub fn action(&self, screen: Screen, key: KeyEvent) -> Option<Action> {
        let name = name_of(key)?;
        self.on(screen).find(|binding| binding.keys.contains(&name)).map(|binding| binding.spec.action)
    }

    /// The first key of an action, for hints.
    pub fn key(&self, action: Action) -> &str {
        let binding = self.0.iter().find(|binding| binding.spec.action == action);
        binding.and_then(|binding| binding.keys.first()).map_or(":", String::as_str)
    }
}

fn name_of(key: KeyEvent) -> Option<String> {
    let base = match (NAMED.iter().find(|(code, _)| *code == key.code), key.code) {
        (Some((_, name)), _) => (*name).to_owned(),
        (None, KeyCode::Char(c)) => c.to_string(),
        (None, KeyCode::F(number)) => format!("f{number}"),
        _ => return None,
    };
    let held = |modifier, prefix| if key.modifiers.contains(modifier) { prefix } else { "" };
    Some(format!("{}{}{base}", held(KeyModifiers::CONTROL, "ctrl-"), held(KeyModifiers::ALT, "alt-")))
}

fn is_key(name: &str) -> bool {
    let base = name.strip_prefix("ctrl-").unwrap_or(name);
    let base = base.strip_prefix("alt-").unwrap_or(base);
    (base.chars().count() == 1 && !base.contains(|c: char| c.is_control() || c == ' '))
        || NAMED.iter().any(|(_, known)| *known == base)
        || (1..=12).any(|number| base == format!("f{number}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workbench::actions::Operation;

    fn with(name: &str, key: &str) -> anyhow::Result<Keymap> {
        Keymap::new(&BTreeMap::from([(name.to_owned(), vec![key.to_owned()])]))
    }

    #[test]
    fn a_custom_key_replaces_the_default() {
        let keymap = with("kill", "ctrl-k").unwrap();
        let action = |c, modifiers| keymap.action(Screen::Runs, KeyEvent::new(KeyCode::Char(c), modifiers));
        assert_eq!(action('k', KeyModifiers::CONTROL), Some(Action::Operate(Operation::Kill)));
        assert_eq!(action('X', KeyModifiers::SHIFT), None);
    }

    #[test]
    fn a_key_may_serve_on_different_screens_only() {
        assert!(with("kill", "e").is_ok());
        let error = with("kill", "k").err().unwrap();
        assert_eq!(error.to_string(), "the key \"k\" is bound to both kill and up");
    }

    #[test]
    fn every_action_has_its_own_name_and_valid_keys() {
        for spec in ACTIONS {
            assert_eq!(ACTIONS.iter().filter(|other| other.name == spec.name).count(), 1, "{}", spec.name);
            assert!(spec.keys.split(' ').all(is_key), "{}", spec.name);
        }
    }
}

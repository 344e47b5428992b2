//! Options from the command line, over those of the config file. The file is only ever read.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, io};

use clap::ValueEnum;
use clferry_engine::runs::Home;
use clferry_sessions::store::Retention;
use serde::Deserialize;

use super::keymap::Keymap;
use crate::exit::BadInput;

const FILE_NAME: &str = "workbench.toml";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ThemeName {
    #[default]
    Terminal,
    Dark,
    Light,
    None,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Glyphs {
    #[default]
    Braille,
    Blocks,
    Ascii,
}

/// How the screens look, live and in a replay.
#[derive(Debug, Clone, Default, PartialEq, Eq, clap::Args)]
pub struct Look {
    /// The colours [default: the terminal's own, or none with NO_COLOR]
    #[arg(long)]
    pub theme: Option<ThemeName>,
    /// What to draw with, for fonts that lack braille or lines
    #[arg(long)]
    pub glyphs: Option<Glyphs>,
    /// Short for --glyphs ascii
    #[arg(long, conflicts_with = "glyphs")]
    pub ascii: bool,
    /// Take clicks and the wheel
    #[arg(long)]
    pub mouse: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, clap::Args)]
#[group(id = "workbench")]
pub struct Args {
    /// Watch, and refuse every action that changes anything
    #[arg(long)]
    pub read_only: bool,
    /// Record the session to this file instead of the state folder
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    #[command(flatten)]
    pub look: Look,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    theme: Option<ThemeName>,
    glyphs: Glyphs,
    mouse: bool,
    read_only: bool,
    keep_days: Option<u32>,
    keep_megabytes: Option<u32>,
    keys: BTreeMap<String, Keys>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a key such as \"ctrl-k\", or a list of keys")]
enum Keys {
    One(String),
    Several(Vec<String>),
}

pub struct Settings {
    pub theme: ThemeName,
    pub glyphs: Glyphs,
    pub mouse: bool,
    pub read_only: bool,
    pub retention: Retention,
    pub keymap: Keymap,
}

impl Settings {
    pub fn load(home: &Home, args: &Args) -> anyhow::Result<Self> {
        let path = home.config_folder().join(FILE_NAME);
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            read => read,
        };
        let settings = text.map_err(Into::into).and_then(|text| Self::parse(&text, args));
        settings
            .map_err(|error| BadInput(format!("{}: {}", path.display(), error.to_string().trim_end())).into())
    }

    pub fn parse(text: &str, Args { look, read_only, .. }: &Args) -> anyhow::Result<Self> {
        let file: File = toml::from_str(text)?;
        let no_color = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let keys = file.keys.into_iter().map(|(action, keys)| match keys {
            Keys::One(key) => (action, vec![key]),
            Keys::Several(keys) => (action, keys),
        });
        let default = Retention::default();
        Ok(Self {
            theme: look.theme.or(file.theme).or(no_color.then_some(ThemeName::None)).unwrap_or_default(),
            glyphs: if look.ascii { Glyphs::Ascii } else { look.glyphs.unwrap_or(file.glyphs) },
            mouse: look.mouse || file.mouse,
            read_only: *read_only || file.read_only,
            retention: Retention {
                age: file
                    .keep_days
                    .map_or(default.age, |days| Duration::from_secs(u64::from(days) * 24 * 3600)),
                bytes: file
                    .keep_megabytes
                    .map_or(default.bytes, |megabytes| u64::from(megabytes) * 1_000_000),
            },
            keymap: Keymap::new(&keys.collect())?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_win_over_a_file_saved_on_windows() {
        let text = "\u{feff}theme = \"light\"\r\nglyphs = \"blocks\"\r\n[keys]\r\nkill = \"K\"\r\n";
        let args = Args { look: Look { ascii: true, ..Look::default() }, ..Args::default() };
        let settings = Settings::parse(text, &args).unwrap();
        assert_eq!((settings.theme, settings.glyphs), (ThemeName::Light, Glyphs::Ascii));
    }

    #[test]
    fn a_broken_file_names_the_cause() {
        for (text, cause) in [
            ("colour = 1", "unknown field `colour`"),
            ("theme = \"pink\"", "unknown variant `pink`"),
            ("[keys]\nexplode = \"x\"", "no action called \"explode\""),
            ("[keys]\nkill = \"hyper-k\"", "\"hyper-k\" is not a key"),
            ("[keys]\nkill = 9", "expected a key"),
            ("[keys]\nkill = [\"c\"]", "bound to both checkpoint and kill"),
        ] {
            let error = Settings::parse(text, &Args::default()).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}

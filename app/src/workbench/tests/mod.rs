//! The app and its screens on a made-up session, without a terminal or a process.

mod keys;
mod screens;
#[path = "../../../../tests/workbench/synthetic.rs"]
mod synthetic;

use std::io::Write;
use std::sync::LazyLock;

use clferry_sessions::{Reader, Record};
use crossterm::event::{Event, KeyCode};
use jiff::tz::TimeZone;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use tempfile::NamedTempFile;

use super::app::player::{Mode, Player};
use super::app::{App, Live, Target};
use super::settings::{Args, Settings};
use super::view;

fn file_of(text: &str) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file
}

fn records(text: &str) -> Vec<Record> {
    Reader::open(file_of(text).path()).unwrap().map(Result::unwrap).collect()
}

fn blank(config: &str) -> App {
    let settings = Settings::parse(&format!("theme = \"dark\"\n{config}"), &Args::default()).unwrap();
    App::new(settings, TimeZone::UTC, synthetic::START)
}

/// A live workbench that has seen `records`.
fn watching(records: &[Record], config: &str) -> App {
    let mut app = blank(config);
    app.live = Some(Live { recording: Some("session.jsonl".into()), ..Live::default() });
    app.absorb(records);
    app.set_clock(app.session().now.max(synthetic::START));
    app
}

/// A live workbench this many seconds into the story.
fn at(seconds: f64, config: &str) -> App {
    static STORY: LazyLock<Vec<Record>> = LazyLock::new(|| records(&synthetic::story()));
    watching(&STORY[..STORY.partition_point(|record| record.t() <= synthetic::START + seconds)], config)
}

/// Paused at the start.
fn replaying(text: &str) -> App {
    let mut app = blank("");
    let mut player = Player::open(file_of(text).path(), Mode::Paused, 1.0).unwrap();
    while player.is_indexing {
        player.advance(0.0).unwrap();
    }
    app.player = Some(player);
    app
}

/// Arrows stand for their keys.
fn press(app: &mut App, keys: &str) {
    for key in keys.chars() {
        let code = match key {
            '\n' => KeyCode::Enter,
            '\x1b' => KeyCode::Esc,
            '↓' => KeyCode::Down,
            '→' => KeyCode::Right,
            key => KeyCode::Char(key),
        };
        app.handle(Event::Key(code.into()), &[]);
    }
}

fn after(mut app: App, keys: &str) -> App {
    press(&mut app, keys);
    app
}

fn frame(app: &App, width: u16, height: u16) -> (Buffer, Vec<(Rect, Target)>) {
    let (mut terminal, mut targets) = (Terminal::new(TestBackend::new(width, height)).unwrap(), Vec::new());
    let buffer = terminal.draw(|frame| targets = view::draw(frame, app)).unwrap().buffer.clone();
    (buffer, targets)
}

fn screen(app: &App, width: u16, height: u16) -> String {
    let buffer = frame(app, width, height).0;
    let line =
        |y| (0..width).map(|x| buffer[(x, y)].symbol()).collect::<String>().trim_end().to_owned() + "\n";
    (0..height).map(line).collect()
}

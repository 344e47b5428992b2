//! A program on a pseudo-terminal, and what a person would see of it.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::support::{Sandbox, binary, wait_for};

pub const ENTER: &str = "\r";
pub const DOWN: &str = "\x1b[B";
pub const RIGHT: &str = "\x1b[C";
/// Escape in a form that cannot be taken for the start of the next key.
pub const ESC: &str = "\x1b[27u";

/// Only a hang takes this long, however busy the machine is.
const DEADLINE: Duration = Duration::from_secs(180);
const FRAME_BEGINS: &[u8] = b"\x1b[?2026h";
const FRAME_ENDS: &[u8] = b"\x1b[?2026l";

struct Display {
    parser: vt100::Parser,
    /// As of the last moment at which no frame was half drawn.
    text: String,
    shown_at: Instant,
    is_closed: bool,
}

/// Killed when dropped.
pub struct Console {
    pty: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    display: Arc<(Mutex<Display>, Condvar)>,
    first_modes: String,
}

impl Console {
    /// Starts `clferry`, with `line` split into words as a shell does.
    pub fn open(sandbox: &Sandbox, line: &str, size: (u16, u16)) -> Self {
        Self::of(sandbox, binary().as_os_str(), line, size)
    }

    pub fn of(sandbox: &Sandbox, program: &OsStr, line: &str, (cols, rows): (u16, u16)) -> Self {
        let pty = native_pty_system()
            .openpty(PtySize { rows, cols, ..PtySize::default() })
            .expect("a pseudo-terminal");
        let mut command = CommandBuilder::new(program);
        command.args(shlex::split(line).expect("balanced quotes"));
        command.cwd(sandbox.work());
        sandbox.env().for_each(|(name, value)| command.env(name, value));
        command.env("CLFERRY", binary());
        command.env("TZ", "UTC");
        command.env("TERM", "xterm-256color");
        let first_modes = format!("{:?}", pty.master.get_termios());
        let parser = vt100::Parser::new(side(rows), side(cols), 0);
        let display = Display { parser, text: String::new(), shown_at: Instant::now(), is_closed: false };
        let display = Arc::new((Mutex::new(display), Condvar::new()));
        let child = pty.slave.spawn_command(command).expect("the program starts");
        let (output, shared) = (pty.master.try_clone_reader().expect("a reader"), display.clone());
        thread::spawn(move || show(output, &shared));
        Self {
            keyboard: pty.master.take_writer().expect("a writer"),
            pty: pty.master,
            child,
            display,
            first_modes,
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().expect("a process")
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).expect("an open terminal");
        self
    }

    pub fn resize(&mut self, (cols, rows): (u16, u16)) -> &mut Self {
        self.display().parser.screen_mut().set_size(side(rows), side(cols));
        self.pty.resize(PtySize { rows, cols, ..PtySize::default() }).expect("an open terminal");
        self
    }

    pub fn text(&self) -> String {
        self.display().text.clone()
    }

    /// Waits until the screen holds `words`.
    #[track_caller]
    pub fn sees(&mut self, words: &str) -> &mut Self {
        self.until(words, |text| text.contains(words));
        self
    }

    /// Gives the time at which the screen that `holds` arrived.
    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&str) -> bool) -> Instant {
        let waits = |display: &mut Display| !holds(&display.text) && !display.is_closed;
        let (display, _) =
            self.display.1.wait_timeout_while(self.display(), DEADLINE, waits).expect("a sound lock");
        let (text, shown_at) = (display.text.clone(), display.shown_at);
        drop(display);
        assert!(holds(&text), "{what:?} never showed:\n{text}");
        shown_at
    }

    /// Whether the screen, the cursor and the mouse are as a shell expects them.
    pub fn is_restored(&self) -> bool {
        let display = self.display();
        let screen = display.parser.screen();
        !screen.alternate_screen()
            && !screen.hide_cursor()
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
    }

    /// Waits for the exit status, and checks that the terminal was left as it was found.
    #[track_caller]
    pub fn exits(&mut self, code: u32) -> &mut Self {
        let status = wait_for("the end of the program", || self.child.try_wait().expect("our child"));
        wait_for("the end of its output", || self.display().is_closed.then_some(()));
        assert_eq!((status.exit_code(), status.signal()), (code, None), "{}", self.text());
        assert!(self.is_restored());
        assert_eq!(format!("{:?}", self.pty.get_termios()), self.first_modes);
        self
    }

    fn display(&self) -> MutexGuard<'_, Display> {
        self.display.0.lock().expect("a sound lock")
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

fn side(cells: u16) -> NonZeroU16 {
    NonZeroU16::new(cells).expect("a terminal with some cells")
}

/// Holds a frame back until it is whole, as terminals with synchronized output do.
fn show(mut output: impl Read, (display, changed): &(Mutex<Display>, Condvar)) {
    let (mut chunk, mut pending) = (vec![0; 1 << 16], Vec::new());
    loop {
        let length = output.read(&mut chunk).unwrap_or(0);
        let arrived = Instant::now();
        pending.extend(&chunk[..length]);
        let last = |mark: &[u8]| pending.windows(mark.len()).rposition(|window| window == mark);
        let whole =
            last(FRAME_BEGINS).filter(|begin| Some(*begin) > last(FRAME_ENDS)).unwrap_or(pending.len());
        let mut display = display.lock().expect("a sound lock");
        display.parser.process(pending.drain(..whole).as_slice());
        let screen = display.parser.screen();
        let text: String =
            screen.rows(0, screen.size().1.get()).map(|row| format!("{}\n", row.trim_end())).collect();
        if text != display.text {
            (display.text, display.shown_at) = (text, arrived);
        }
        display.is_closed = length == 0;
        changed.notify_all();
        if display.is_closed {
            return;
        }
    }
}

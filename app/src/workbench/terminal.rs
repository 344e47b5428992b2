//! Taking the terminal over, and giving it back whatever happens.

use std::io::{self, BufWriter, IsTerminal, Stdout};
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
};
use crossterm::terminal::{
    self, BeginSynchronizedUpdate, Clear, ClearType, EndSynchronizedUpdate, EnterAlternateScreen,
    LeaveAlternateScreen,
};
use crossterm::{cursor, execute, queue};
use nix::sys::signal::{self, SaFlags, SigAction, SigHandler, SigSet, Signal};
use nix::unistd::Pid;
use ratatui::Frame;
use ratatui::backend::CrosstermBackend;

use crate::exit::BadInput;

/// Whether the terminal is ours. The panic hook clears it from any thread.
static TAKEN: AtomicBool = AtomicBool::new(false);

pub fn require() -> Result<(), BadInput> {
    let is_dumb = std::env::var_os("TERM").is_some_and(|kind| kind == "dumb");
    match io::stdin().is_terminal() && io::stdout().is_terminal() && !is_dumb {
        true => Ok(()),
        false => {
            Err(BadInput("the workbench needs a terminal that can move its cursor; `clferry --help` lists the other commands".into()))
        }
    }
}

type Canvas = ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>;

pub struct Terminal {
    canvas: Canvas,
    mouse: bool,
}

impl Terminal {
    pub fn take(mouse: bool) -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            report(panic);
        }));
        // The theme has already heeded NO_COLOR, and crossterm's way of heeding it also drops bold and reverse.
        crossterm::style::force_color_output(true);
        let mut terminal = Self { canvas: blank_canvas()?, mouse };
        terminal.retake()?;
        Ok(terminal)
    }

    /// Sets the terminal up from scratch, since anything may have happened to it.
    pub fn retake(&mut self) -> io::Result<()> {
        give_back();
        self.canvas = blank_canvas()?;
        TAKEN.store(true, Ordering::SeqCst);
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen, Clear(ClearType::All), EnableBracketedPaste)?;
        if self.mouse { execute!(io::stdout(), EnableMouseCapture) } else { Ok(()) }
    }

    pub fn draw(&mut self, paint: impl FnOnce(&mut Frame)) -> io::Result<()> {
        if !TAKEN.load(Ordering::SeqCst) {
            return Err(io::Error::other("the workbench closed because one of its threads failed"));
        }
        queue!(self.canvas.backend_mut(), BeginSynchronizedUpdate)?;
        self.canvas.draw(paint)?;
        execute!(self.canvas.backend_mut(), EndSynchronizedUpdate)
    }

    /// Stops the process group as Ctrl-Z would, and returns when it is continued.
    ///
    /// SIGSTOP would be simpler, but would also stop a workbench that has no shell to continue it.
    #[allow(unsafe_code)]
    pub fn suspend(&mut self) -> io::Result<()> {
        give_back();
        let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
        // SAFETY: the default action runs no code of ours.
        let ours = unsafe { signal::sigaction(Signal::SIGTSTP, &default) }?;
        let stopped = signal::kill(Pid::from_raw(0), Signal::SIGTSTP);
        // SAFETY: this is the handler that was installed a moment ago.
        unsafe { signal::sigaction(Signal::SIGTSTP, &ours) }?;
        stopped?;
        self.retake()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // So that the canvas has nothing left to complain of if the terminal has hung up.
        let _ = self.canvas.show_cursor();
        give_back();
    }
}

/// The buffer holds a whole frame, so that it goes out in one write.
fn blank_canvas() -> io::Result<Canvas> {
    Canvas::new(CrosstermBackend::new(BufWriter::with_capacity(256 << 10, io::stdout())))
}

/// Errors are ignored: a terminal that has hung up needs no restoring.
fn give_back() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(
            io::stdout(),
            EndSynchronizedUpdate,
            DisableMouseCapture,
            DisableBracketedPaste,
            LeaveAlternateScreen,
            cursor::Show
        );
        let _ = terminal::disable_raw_mode();
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    /// Runs itself again on a pseudo-terminal, and there it takes the terminal and panics.
    #[test]
    fn a_panic_is_reported_on_the_restored_terminal() {
        const INSIDE: &str = "CLFERRY_TEST_PANIC";
        if std::env::var_os(INSIDE).is_some() {
            // Forgotten, so that only the hook can restore it.
            std::mem::forget(Terminal::take(true).unwrap());
            panic!("on purpose");
        }
        let pty = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["--nocapture", "a_panic_is_reported_on_the_restored_terminal"]);
        command.env(INSIDE, "1");
        command.env("RUST_BACKTRACE", "0");
        let before = pty.master.get_termios();
        let mut child = pty.slave.spawn_command(command).unwrap();
        drop(pty.slave);
        let (mut parser, mut output) = (vt100::Parser::default(), Vec::new());
        pty.master.try_clone_reader().unwrap().read_to_end(&mut output).unwrap();
        parser.process(&output);
        let screen = parser.screen();
        assert!(
            !child.wait().unwrap().success() && screen.contents().contains("on purpose"),
            "{}",
            screen.contents()
        );
        assert!(!screen.alternate_screen() && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None);
        assert_eq!(pty.master.get_termios(), before);
    }
}

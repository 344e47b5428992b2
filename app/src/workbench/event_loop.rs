//! Waits for whatever comes first, and draws no more often than it must.

use std::future::pending;
use std::io;
use std::time::Duration;

use clferry_engine::event;
use crossterm::event::{Event, EventStream, MouseEventKind};
use futures_util::StreamExt;
use nix::sys::signal::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::app::player::Mode;
use super::app::{App, Interrupt};
use super::services::{News, Services, Setup};
use super::terminal::Terminal;
use super::view;

/// Keys are answered at once. These are the shortest times between frames for other causes.
const ANSWER_FRAME: Duration = Duration::from_millis(20);
const PLAYBACK_FRAME: Duration = Duration::from_millis(100);
const TELEMETRY_FRAME: Duration = Duration::from_millis(200);

/// Without a `setup` there is no present, only the app's replay.
pub fn run(app: App, setup: Option<Setup>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(drive(app, setup));
    // A request that is still waiting for its answer must not hold up quitting.
    runtime.shutdown_background();
    result
}

async fn drive(mut app: App, setup: Option<Setup>) -> anyhow::Result<()> {
    let mut interrupts = interrupts()?;
    let mut services = setup.map(|setup| Services::start(setup, &mut app));
    let mut terminal = Terminal::take(app.settings.mouse)?;
    let mut input = EventStream::new();
    let mut targets = Vec::new();
    let (mut drawn, mut due) = (Instant::now(), Some(Instant::now()));
    loop {
        if due.is_none_or(|due| due <= Instant::now()) {
            app.set_clock(event::now());
            terminal.draw(|frame| targets = view::draw(frame, &app))?;
            drawn = Instant::now();
            due = Some(drawn + rest(&app));
        }
        if let Some(services) = &mut services {
            services.serve(&mut app);
        }
        let is_indexing = app.player.as_ref().is_some_and(|player| player.is_indexing);
        tokio::select! {
            biased;
            interrupt = interrupts.recv() => app.interrupt = interrupt,
            event = input.next() => match event.transpose()? {
                None => app.interrupt = Some(Interrupt::Quit),
                Some(Event::Mouse(mouse)) if mouse.kind == MouseEventKind::Moved => {}
                Some(event) => {
                    app.set_clock(event::now());
                    app.handle(event, &targets);
                    due = None;
                }
            },
            news = next(&mut services) => {
                let gap = if matches!(news, News::Records(_)) { TELEMETRY_FRAME } else { ANSWER_FRAME };
                due = due.min(Some(drawn + gap));
                if let Some(services) = &mut services {
                    services.deliver(news, &mut app);
                }
            }
            () = tokio::task::yield_now(), if is_indexing => app.set_clock(event::now()),
            () = sleep_until(due.unwrap_or(drawn)) => {}
        }
        match app.interrupt.take() {
            None => continue,
            Some(Interrupt::Quit) => break,
            Some(Interrupt::Redraw) => terminal.retake()?,
            Some(Interrupt::Suspend) => {
                if let Some(services) = &mut services {
                    services.rest().await;
                }
                terminal.suspend()?;
            }
        }
        due = None;
    }
    drop((terminal, input));
    if let Some(services) = services {
        let insisted = async { while interrupts.recv().await.is_some_and(|it| it != Interrupt::Quit) {} };
        tokio::select! {
            biased;
            () = services.close() => {}
            () = insisted => {}
        }
    }
    Ok(())
}

async fn next(services: &mut Option<Services>) -> News {
    match services {
        Some(services) => services.next().await,
        None => pending().await,
    }
}

/// How long the screen stays right if nothing happens.
fn rest(app: &App) -> Duration {
    match &app.player {
        Some(player) if player.mode == Mode::Playing || player.is_indexing => PLAYBACK_FRAME,
        Some(player) if player.mode == Mode::Following => TELEMETRY_FRAME,
        _ => Duration::from_secs_f64(1.0 - event::now().fract()),
    }
}

fn interrupts() -> io::Result<mpsc::UnboundedReceiver<Interrupt>> {
    let (sender, receiver) = mpsc::unbounded_channel();
    for (number, interrupt) in [
        (Signal::SIGTERM, Interrupt::Quit),
        (Signal::SIGINT, Interrupt::Quit),
        (Signal::SIGHUP, Interrupt::Quit),
        (Signal::SIGQUIT, Interrupt::Quit),
        (Signal::SIGTSTP, Interrupt::Suspend),
        (Signal::SIGCONT, Interrupt::Redraw),
    ] {
        let (mut signals, sender) = (signal(SignalKind::from_raw(number as i32))?, sender.clone());
        tokio::spawn(
            async move { while signals.recv().await.is_some() && sender.send(interrupt).is_ok() {} },
        );
    }
    Ok(receiver)
}

//! Everything that can wait: files, sockets and child processes. Drivers load only in the children.

mod child;
mod feed;
mod files;
mod orders;
mod preview;
mod recording;
mod senses;

use std::path::Path;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::Duration;

use clferry_engine::probe::{self, Curve};
use clferry_engine::runs::Home;
use clferry_sessions::{Event, Phase, Record, Recorder, SessionError, store};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};

use self::feed::Feed;
use self::recording::Recording;
use self::senses::Senses;
use super::app::{App, Live};
use super::task::{Attention, Command, Message, Order, Task};
use crate::output::note;

/// A check waits this long for the next keystroke.
const TYPING_PAUSE: Duration = Duration::from_millis(150);

/// What is settled before the terminal is taken, so that a mistake gives an ordinary error.
pub struct Setup {
    home: Home,
    /// A file that the operator named.
    recorder: Option<Recorder>,
    extra: Option<Receiver<Record>>,
}

impl Setup {
    pub fn new(
        home: Home,
        record: Option<&Path>,
        extra: Option<Receiver<Record>>,
    ) -> Result<Self, SessionError> {
        Ok(Self { home, recorder: record.map(Recorder::create).transpose()?, extra })
    }
}

pub enum News {
    Records(Vec<Record>),
    Message(Box<Message>),
}

/// The way back to the screens. What is posted after quitting is dropped.
#[derive(Clone)]
struct Post(mpsc::UnboundedSender<Message>);

impl Post {
    fn send(&self, message: Message) {
        let _ = self.0.send(message);
    }

    fn record(&self, event: Event) {
        self.send(Message::Record(Record::now(event)));
    }
}

/// A task that ends when nobody wants it any more.
struct Errand(JoinHandle<()>);

impl Errand {
    fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work))
    }
}

impl Drop for Errand {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub struct Services {
    home: Home,
    post: Post,
    messages: mpsc::UnboundedReceiver<Message>,
    feed: Feed,
    recording: Recording,
    senses: Senses,
    check: Option<Errand>,
    listing: Option<Errand>,
    probe: Option<Errand>,
    /// Orders that this process carries out itself, and that quitting would cut short.
    chores: Vec<JoinHandle<()>>,
}

impl Services {
    pub fn start(Setup { home, recorder, extra }: Setup, app: &mut App) -> Self {
        let (sender, messages) = mpsc::unbounded_channel();
        let post = Post(sender);
        if let Some(extra) = extra {
            let post = post.clone();
            thread::spawn(move || extra.iter().for_each(|record| post.send(Message::Record(record))));
        }
        let recording = begin_session(&home, recorder, &post, app);
        let (feed, senses) = (Feed::start(home.clone()), Senses::new(home.clone(), post.clone()));
        let (check, listing, probe, chores) = Default::default();
        Self { home, post, messages, feed, recording, senses, check, listing, probe, chores }
    }

    pub async fn next(&mut self) -> News {
        tokio::select! {
            Some(message) = self.messages.recv() => News::Message(Box::new(message)),
            Some(records) = self.feed.records.recv() => News::Records(records),
        }
    }

    pub fn deliver(&mut self, news: News, app: &mut App) {
        let message = match news {
            News::Records(records) => return self.recording.absorb(records, app),
            News::Message(message) => *message,
        };
        match message {
            Message::Record(record) => self.recording.absorb(vec![record], app),
            // The new file must stand alone, so everything is found anew.
            Message::SessionFull => {
                self.recording = begin_session(&self.home, None, &self.post, app);
                self.feed = Feed::start(self.home.clone());
            }
            message => app.receive(message),
        }
    }

    /// Starts what the app has asked for, and keeps fresh what it looks at.
    pub fn serve(&mut self, app: &mut App) {
        for task in std::mem::take(&mut app.tasks) {
            self.begin(task, app);
        }
        self.senses.attend(app.attention());
    }

    /// Ends all sampling until the next [`Self::serve`].
    pub async fn rest(&mut self) {
        self.senses.attend(Attention::default());
        // Cancelled tasks kill their children when they next get a turn.
        tokio::task::yield_now().await;
    }

    pub async fn close(mut self) {
        (self.check, self.listing, self.probe) = (None, None, None);
        self.rest().await;
        for chore in self.chores.iter_mut().filter(|chore| !chore.is_finished()) {
            note("finishing an export or a deletion; Ctrl-C gives it up");
            let _ = chore.await;
        }
        self.recording.close();
    }

    fn begin(&mut self, task: Task, app: &App) {
        let (home, post) = (self.home.clone(), self.post.clone());
        match task {
            Task::Order(order) => self.order(order),
            Task::ListDevices if self.listing.as_ref().is_some_and(|listing| !listing.0.is_finished()) => {}
            Task::ListDevices => {
                self.listing = Some(Errand::spawn(async move { child::list_devices(&home, &post).await }))
            }
            Task::Browse(folder) => _ = spawn_blocking(move || post.send(files::browse(&folder))),
            Task::Load(file) => _ = spawn_blocking(move || files::load(file).map(|loaded| post.send(loaded))),
            Task::Check(job) => {
                self.check = Some(Errand::spawn(async move {
                    tokio::time::sleep(TYPING_PAUSE).await;
                    let result = child::check(&home, &job).await;
                    post.send(Message::Checked(job, result));
                }));
            }
            Task::Probe(device) => {
                self.probe =
                    Some(Errand::spawn(async move { child::probe(&home, device.as_deref(), &post).await }))
            }
            Task::RecallProbes => {
                let measures = app.session().measures.clone();
                spawn_blocking(move || {
                    let is_known = |curve: &Curve| {
                        measures.latest().any(|it| it.is_like(curve) && it.taken >= curve.taken)
                    };
                    let news = probe::store::known(&home).into_iter().filter(|curve| !is_known(curve));
                    news.for_each(|curve| post.record(Event::Measured(curve)));
                });
            }
            Task::Preview(buffer) => {
                spawn_blocking(move || {
                    let preview = preview::read(&home, &buffer).map_err(|error| error.to_string());
                    post.send(Message::Previewed(buffer, preview));
                });
            }
        }
    }

    fn order(&mut self, order: Order) {
        let (home, post, nudge) = (self.home.clone(), self.post.clone(), self.feed.nudge());
        post.send(Message::Record(order.record(Phase::Asked, order.describe().1)));
        let is_chore = matches!(
            order,
            Order::Run { command: Command::Export(..) | Command::Delete(_) | Command::Remove, .. }
        );
        let work = tokio::spawn(async move {
            match orders::carry_out(&home, &order, &post).await {
                Ok(None) => {}
                Ok(Some(result)) => post.send(Message::Record(order.record(Phase::Done, result))),
                Err(problem) => post.send(Message::Record(order.record(Phase::Failed, problem))),
            }
            nudge.after(&order);
        });
        self.chores.retain(|chore| !chore.is_finished());
        self.chores.extend(is_chore.then_some(work));
    }
}

/// Gives the app a blank present, recorded by `recorder` or else in the store.
fn begin_session(home: &Home, recorder: Option<Recorder>, post: &Post, app: &mut App) -> Recording {
    let limit = recorder.is_none().then_some(store::FILE_LIMIT);
    let recorder = recorder.map_or_else(|| store::create(home), Ok);
    let path = recorder.as_ref().ok().map(|recorder| recorder.path().to_owned());
    let recording = Recording::start(recorder, limit, post.clone());
    app.live = Some(Live { recording: path, ..Live::default() });
    app.tasks.push(Task::ListDevices);
    recording.absorb(vec![Record::now(Event::Opened { host: orders::host() })], app);
    let (home, retention, post) = (home.clone(), app.settings.retention, post.clone());
    spawn_blocking(move || {
        if let Err(error) = store::prune(&home, retention) {
            post.send(Message::Warning(format!("old sessions could not be pruned: {error}")));
        }
    });
    recording
}

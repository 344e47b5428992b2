//! Sampling that goes on only while somebody looks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use clferry_engine::control::Request;
use clferry_engine::runs::Home;
use clferry_sessions::{Action, Event, Phase};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::child::Call;
use super::{Errand, Post, files};
use crate::workbench::task::Attention;

/// A run samples for five seconds after each request.
const WATCH_PERIOD: Duration = Duration::from_millis(2500);
/// What is only scrolled past is not sampled.
const GLANCE: Duration = Duration::from_millis(300);

pub struct Senses {
    home: Home,
    post: Post,
    attention: Attention,
    runs: BTreeMap<String, Errand>,
    idle_devices: BTreeMap<String, Errand>,
    gpus: Option<Errand>,
    sources: Option<Errand>,
}

impl Senses {
    pub fn new(home: Home, post: Post) -> Self {
        let (runs, idle_devices) = Default::default();
        Self { home, post, attention: Attention::default(), runs, idle_devices, gpus: None, sources: None }
    }

    pub fn attend(&mut self, attention: Attention) {
        let Self { home, post, .. } = self;
        reconcile(&mut self.runs, &attention.runs, |run| watch(home.clone(), run));
        reconcile(&mut self.idle_devices, &attention.idle_devices, |uuid| {
            sample(home.clone(), uuid, post.clone())
        });
        if attention.gpus != self.attention.gpus {
            self.gpus = (!attention.gpus.is_empty())
                .then(|| Errand::spawn(read(home.clone(), attention.gpus.clone(), post.clone())));
        }
        if attention.sources != self.attention.sources {
            self.sources = (!attention.sources.is_empty())
                .then(|| Errand::spawn(files::watch(attention.sources.clone(), post.clone())));
        }
        self.attention = attention;
    }
}

/// An errand that has failed stays in the map, so it is not tried again until the operator looks again.
fn reconcile<F>(errands: &mut BTreeMap<String, Errand>, wanted: &BTreeSet<String>, work: impl Fn(String) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    errands.retain(|key, _| wanted.contains(key));
    for key in wanted {
        errands.entry(key.clone()).or_insert_with(|| Errand::spawn(work(key.clone())));
    }
}

async fn watch(home: Home, run: String) {
    sleep(GLANCE).await;
    loop {
        let (home, run) = (home.clone(), run.clone());
        // A run on another host cannot be asked, and simply shows no latency.
        let _ = spawn_blocking(move || home.run(&run)?.request(&Request::Watch, &mut |_| {})).await;
        sleep(WATCH_PERIOD).await;
    }
}

async fn sample(home: Home, uuid: String, post: Post) {
    sleep(GLANCE).await;
    let call = Call::new("latency").option("--device", &uuid);
    if let Err(text) = call.stream(&home, |latency| post.record(Event::Probed(latency))).await {
        post.record(Event::Action(Action {
            verb: "sample latency".into(),
            phase: Phase::Failed,
            run: None,
            text,
        }));
    }
}

async fn read(home: Home, gpus: BTreeSet<String>, post: Post) {
    let call = gpus.iter().fold(Call::new("readings"), Call::operand);
    // Without the vendor's library the readings show as missing, which is all there is to say.
    let _ = call.stream(&home, |reading| post.record(Event::Reading(reading))).await;
}

//! The one thread that makes offload calls, and the queue before it.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use super::offload::{Lost, Offload, Reply, Request};
use crate::device::{DeviceError, Pending, SOME_COMMAND, Stage, Timing, now};

/// Enough to hide the time from one request's end to the next one's start.
const MOST_STARTED: usize = 16;

/// What follows a request on the context's thread.
pub trait Sequel: Send {
    /// Such as `the kernel step`.
    fn name(&self) -> String {
        SOME_COMMAND.into()
    }

    /// Whether it makes requests of its own. No later one is started until it has.
    fn needs_context(&self) -> bool {
        false
    }

    /// Tells whether the request's result means that the command broke off.
    fn follow(&self, _offload: &mut dyn Offload, _result: u64) -> Result<(), Lost> {
        Ok(())
    }
}

impl Sequel for () {}

type Job = (Request, Box<dyn Sequel>, Arc<Ticket>);

pub struct Context {
    /// Only ever `None` while this is dropped.
    worker: Option<(Sender<Job>, JoinHandle<()>)>,
}

#[derive(Default)]
pub struct Ticket {
    queued: u64,
    started: OnceLock<u64>,
    outcome: OnceLock<Result<(Reply, Timing), DeviceError>>,
}

impl Context {
    /// `connect` runs on the new thread.
    pub fn open(
        device: &str,
        connect: impl FnOnce() -> Result<Box<dyn Offload>, String> + Send + 'static,
    ) -> Result<Self, String> {
        let (device, (jobs, inbox), (tell, connected)) =
            (device.to_owned(), mpsc::channel(), mpsc::channel());
        let work = move || match connect() {
            Ok(mut offload) => {
                drop(tell);
                serve(&device, &mut *offload, &inbox);
            }
            Err(reason) => _ = tell.send(reason),
        };
        let thread =
            thread::Builder::new().name("ve".into()).spawn(work).map_err(|error| error.to_string())?;
        connected.recv().map_or(Ok(Self { worker: Some((jobs, thread)) }), Err)
    }

    pub fn submit(&self, request: Request, sequel: impl Sequel + 'static) -> Arc<Ticket> {
        let ticket = Arc::new(Ticket { queued: now(), ..Ticket::default() });
        let _ = self.worker.as_ref().map(|(jobs, _)| jobs.send((request, Box::new(sequel), ticket.clone())));
        ticket
    }

    /// Waits for all that is queued, and then for this.
    pub fn value_of(&self, request: Request) -> Result<u64, DeviceError> {
        self.submit(request, ()).reply().map(|(reply, _)| reply.value)
    }
}

impl Drop for Context {
    /// Returns once the engine's memory is free.
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.worker.take() {
            drop(jobs);
            let _ = thread.join();
        }
    }
}

/// After one fault, every command fails with it.
fn serve(device: &str, offload: &mut dyn Offload, inbox: &Receiver<Job>) {
    let (mut started, mut fault) = (VecDeque::<(Box<dyn Sequel>, Arc<Ticket>)>::new(), None::<DeviceError>);
    loop {
        let next = match started.back() {
            None => inbox.recv().ok(),
            Some((last, _)) if last.needs_context() || started.len() == MOST_STARTED => None,
            Some(_) => inbox.try_recv().ok(),
        };
        if let Some((request, sequel, ticket)) = next {
            if fault.is_none() {
                offload.start(request);
            }
            started.push_back((sequel, ticket));
            continue;
        }
        let Some((sequel, ticket)) = started.pop_front() else { return };
        let (queued, began) = (ticket.queued, *ticket.started.get_or_init(now));
        let mut finish = || {
            let (reply, ended) = (offload.finish()?, now());
            sequel.follow(offload, reply.value)?;
            Ok((reply, Timing { queued, submitted: queued, started: began, ended }))
        };
        let blame = |Lost(cause)| DeviceError::Fault { device: device.into(), command: sequel.name(), cause };
        let outcome = fault.map_or_else(|| finish().map_err(blame), Err);
        fault = outcome.as_ref().err().cloned();
        let _ = ticket.outcome.set(outcome);
    }
}

impl Ticket {
    pub fn reply(&self) -> Result<&(Reply, Timing), DeviceError> {
        self.outcome.wait().as_ref().map_err(Clone::clone)
    }
}

impl Pending for Arc<Ticket> {
    fn poll(&self) -> Result<Stage, DeviceError> {
        match (self.outcome.get(), self.started.get()) {
            (Some(_), _) => self.wait().map(Stage::Ended),
            (None, Some(_)) => Ok(Stage::Running),
            (None, None) => Ok(Stage::Waiting),
        }
    }

    fn wait(&self) -> Result<Timing, DeviceError> {
        self.reply().map(|&(_, timing)| timing)
    }
}

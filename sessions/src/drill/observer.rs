//! Folds the drill's runs into a session, and passes every record on.

use clferry_engine::runs::Home;
use parking_lot::Mutex;

use crate::{Event, Follower, Record, Session};

pub type Sink<'a> = dyn FnMut(&Record) + Send + 'a;

pub struct Observer<'a>(Mutex<Fold<'a>>);

struct Fold<'a> {
    follower: Follower,
    session: Session,
    sink: &'a mut Sink<'a>,
}

impl<'a> Observer<'a> {
    pub fn new(home: &Home, sink: &'a mut Sink<'a>) -> Self {
        Self(Mutex::new(Fold { follower: Follower::new(home.clone()), session: Session::default(), sink }))
    }

    /// The session, with all that the runs have logged by now.
    pub fn look(&self) -> Session {
        let mut fold = self.0.lock();
        fold.catch_up();
        fold.session.clone()
    }

    /// Adds an event of the drill's own, after those that led to it.
    pub fn tell(&self, event: Event) {
        let mut fold = self.0.lock();
        fold.catch_up();
        fold.absorb(&Record::now(event));
    }
}

impl Fold<'_> {
    fn catch_up(&mut self) {
        let mut records = self.follower.scan();
        while self.follower.is_behind() {
            records.extend(self.follower.poll());
        }
        records.iter().for_each(|record| self.absorb(record));
    }

    fn absorb(&mut self, record: &Record) {
        self.session.apply(record);
        (self.sink)(record);
    }
}

//! A progress mark that the job does not pass, so that a drill hits it however fast the device is.

use std::sync::Arc;

use crate::control::Reply;
use crate::control::server::Asker;

#[derive(Default)]
pub struct Hold {
    /// No work is given out from here on.
    pub at: Option<f64>,
    /// Replaces `at` once a checkpoint or a migration that was asked for has taken the job's state.
    pub then: Option<f64>,
    /// Those who want to hear that the job has got there.
    pub waiting: Vec<Arc<Asker>>,
}

impl Hold {
    pub fn move_on(&mut self) {
        self.at = self.then;
    }

    /// `is_there` says that only the launch that crosses the mark can still be running.
    pub fn tell(&mut self, is_there: bool, is_paused: bool) {
        if self.waiting.is_empty() {
            return;
        }
        let answer = match self.at {
            _ if is_there => Ok(Reply::Done),
            None => Err("it has no mark to hold at".to_owned()),
            Some(_) if is_paused => Err("it is paused, and so never gets there".to_owned()),
            Some(_) => return,
        };
        self.waiting.drain(..).for_each(|asker| asker.answer(answer.clone()));
    }
}

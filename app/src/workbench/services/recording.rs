//! Writes the session on a thread of its own, so that a slow disk holds up no key.

use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use clferry_sessions::{Event, Record, Recorder, SessionError};

use super::Post;
use crate::workbench::app::App;
use crate::workbench::task::Message;

pub struct Recording {
    batches: mpsc::Sender<Vec<Record>>,
    writer: JoinHandle<()>,
}

impl Recording {
    /// Posts [`Message::SessionFull`] once the file has `limit` bytes.
    pub fn start(recorder: Result<Recorder, SessionError>, mut limit: Option<u64>, post: Post) -> Self {
        let (batches, waiting) = mpsc::channel::<Vec<Record>>();
        let writer = thread::spawn(move || {
            let written = recorder.and_then(|mut recorder| {
                for batch in waiting {
                    recorder.append(&batch)?;
                    if limit.take_if(|limit| recorder.size() >= *limit).is_some() {
                        post.send(Message::SessionFull);
                    }
                }
                Ok(())
            });
            if let Err(error) = written {
                post.send(Message::NotRecording(error.to_string()));
            }
        });
        Self { batches, writer }
    }

    /// The only way into the live state, which is why a replay ends where the live view did.
    pub fn absorb(&self, records: Vec<Record>, app: &mut App) {
        app.absorb(&records);
        let _ = self.batches.send(records);
    }

    pub fn close(self) {
        let _ = self.batches.send(vec![Record::now(Event::Closed)]);
        drop(self.batches);
        let _ = self.writer.join();
    }
}

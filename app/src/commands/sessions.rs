//! The list of what can be replayed.

use clferry_engine::runs::Home;
use clferry_sessions::store::{self, Origin};

use super::Result;
use crate::exit::Status;
use crate::output::{Output, table};
use crate::text;

pub fn list(home: &Home, out: &mut Output) -> Result {
    let sessions = store::list(home)?;
    out.result(&sessions, || {
        if sessions.is_empty() {
            return "no sessions; every run and every workbench records one, and `clferry replay sample` shows an example".into();
        }
        let rows = sessions.iter().map(|session| {
            [
                session.name.clone(),
                if session.origin == Origin::Run { "run" } else { "workbench" }.into(),
                session.began.map_or("-".into(), text::timestamp),
                session.began.map_or("-".into(), |began| text::seconds(session.written - began)),
                text::bytes(session.bytes),
                if session.live { "yes" } else { "no" }.into(),
            ]
        });
        table(["NAME", "OF", "BEGAN", "LENGTH", "SIZE", "LIVE"], rows)
    })?;
    Ok(Status::SUCCESS)
}

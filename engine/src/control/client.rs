//! The asking end of a control socket.

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::path::Path;

use super::{Answer, Reply, Request, receive, send};
use crate::event::Activity;

/// The run's reply, or its reason for refusing.
pub fn ask(
    socket: &Path,
    request: &Request,
    on_busy: &mut dyn FnMut(&Activity),
) -> io::Result<Result<Reply, String>> {
    let stream = UnixStream::connect(socket)?;
    send(&stream, request)?;
    let mut answers = BufReader::new(stream);
    loop {
        match receive(&mut answers)? {
            Answer::Busy(activity) => on_busy(&activity),
            Answer::Ok(reply) => return Ok(Ok(reply)),
            Answer::Refused(reason) => return Ok(Err(reason)),
        }
    }
}

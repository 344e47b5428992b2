//! Holds the contents of a job's buffers, so that it can run on while they are stored.
//!
//! Buffers are cut into segments. Each goes to a shadow on its device, else to a spool in host memory, and
//! where there is room for neither it is stored while the job waits.

mod room;
mod shadow;
mod spool;
#[cfg(test)]
mod tests;

use clferry_protocol::View;

use self::room::Place;
pub use self::room::Room;
pub use self::spool::Spool;
use super::JobError;
use super::errand::{Errand, Order};
use super::executor::Contents;
use super::telemetry::{Busy, Telemetry};
use crate::checkpoint::{BlobId, Writer};
use crate::device::{Device, DeviceError, PIECE, transfer};
use crate::event::Direction;

/// Dropping it gives its memory back.
pub struct Snapshot {
    segments: Vec<Segment>,
}

struct Segment {
    blob: BlobId,
    view: View,
    place: Place,
}

impl Snapshot {
    /// The devices must be idle. What has no place in `room` goes to `writer` now.
    pub fn take(
        buffers: &[(BlobId, Contents)],
        room: &mut Room,
        writer: &Writer,
        telemetry: &Telemetry,
    ) -> Result<Self, JobError> {
        let (mut segments, mut copies, mut unplaced) = (Vec::new(), Vec::new(), Vec::new());
        let mut spooled = Vec::new();
        for (blob, Contents { whole, device, .. }) in buffers {
            for view in segments_of(*whole) {
                match room.take(view, device) {
                    Some(Place::Shadow(shadow)) => match shadow.fill_from(view) {
                        Ok(copy) => {
                            copies.push(copy);
                            segments.push(Segment { blob: *blob, view, place: Place::Shadow(shadow) });
                        }
                        Err(DeviceError::Refused { .. }) => unplaced.push((*blob, view, device)),
                        Err(error) => return Err(error.into()),
                    },
                    Some(Place::Spool(spool)) => spooled.push((*blob, view, device, spool)),
                    None => unplaced.push((*blob, view, device)),
                }
            }
        }
        // The devices copy meanwhile.
        for (blob, view, device, mut spool) in spooled {
            telemetry.moved(Direction::ToHost, &transfer::read(&**device, view, spool.bytes_mut())?);
            segments.push(Segment { blob, view, place: Place::Spool(spool) });
        }
        if !unplaced.is_empty() {
            let busy = telemetry.begin(WRITING, unplaced.iter().map(|(_, view, _)| view.size).sum());
            let sink = Sink { writer, telemetry, busy, errand: &Errand::default() };
            for (blob, view, device) in unplaced {
                sink.store_from(&**device, view, blob, view.offset)?;
            }
        }
        copies.iter().try_for_each(|copy| copy.wait().map(drop))?;
        Ok(Self { segments })
    }

    /// Stores all that is held. Shadows go first, being the ones that a fault can take. They stay allocated,
    /// since a driver may free memory only between kernels.
    pub fn drain(&mut self, writer: &Writer, telemetry: &Telemetry, errand: &Errand) -> Result<(), JobError> {
        let busy = telemetry.begin(WRITING, self.segments.iter().map(|segment| segment.view.size).sum());
        let sink = Sink { writer, telemetry, busy, errand };
        for Segment { blob, view, place } in &self.segments {
            if let Place::Shadow(shadow) = place {
                sink.store_from(shadow.device(), shadow.view(), *blob, view.offset)?;
            }
        }
        let spooled = self.segments.extract_if(.., |segment| matches!(segment.place, Place::Spool(_)));
        for Segment { blob, view, place } in spooled {
            if let Place::Spool(spool) = place {
                sink.store(spool.bytes(), blob, view.offset)?;
            }
        }
        Ok(())
    }
}

const WRITING: &str = "writing a checkpoint";

struct Sink<'a> {
    writer: &'a Writer,
    telemetry: &'a Telemetry,
    busy: Busy<'a>,
    errand: &'a Errand,
}

impl Sink<'_> {
    fn store_from(&self, device: &dyn Device, from: View, blob: BlobId, start: u64) -> Result<(), JobError> {
        let moved = transfer::read_with(device, from, |offset, piece| {
            self.store_piece(piece, blob, start + offset, Order::DistrustDevices)
        })?;
        self.telemetry.moved(Direction::ToHost, &moved);
        Ok(())
    }

    fn store(&self, bytes: &[u8], blob: BlobId, start: u64) -> Result<(), JobError> {
        let pieces = (start..).step_by(PIECE as usize).zip(bytes.chunks(PIECE as usize));
        transfer::in_parallel(pieces, |(offset, piece)| self.store_piece(piece, blob, offset, Order::GiveUp))
            .map(drop)
    }

    fn store_piece(&self, piece: &[u8], blob: BlobId, offset: u64, unless: Order) -> Result<(), JobError> {
        if self.errand.has(unless) {
            return Err(JobError::SnapshotLost);
        }
        self.busy.advance(piece.len() as u64);
        Ok(self.writer.write(blob, offset, piece)?)
    }
}

/// Few enough that a driver call for each costs nothing, and enough to make use of memory that is short.
fn segments_of(whole: View) -> impl Iterator<Item = View> {
    let size = (whole.size / 8).next_multiple_of(PIECE).clamp(4 * PIECE, 256 * PIECE);
    (0..whole.size).step_by(size as usize).map(move |offset| whole.slice(offset, size))
}

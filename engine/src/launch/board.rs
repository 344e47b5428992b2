//! The device memory that a stoppable kernel works with: its control block and its slots.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use clferry_compiler::stop::abi::{ENTRIES_AT, Entry, STOP_AT};
use clferry_protocol::{View, Work};
use parking_lot::Mutex;

use super::groups::Parked;
use crate::device::{Device, DeviceError, Queue, ids, transfer};

/// The most fresh groups of one slice.
pub const MOST_FRESH: u64 = 1 << 18;

pub struct Board {
    device: Arc<dyn Device>,
    pub control: View,
    pub slots: View,
    pub count: u32,
    slot_bytes: u64,
    /// Whether the control block is all zeros, as a slice without a queue needs it.
    is_blank: bool,
    /// How many of the bytes for skipped groups may be set.
    skipped_bytes: u64,
    /// Whether the slots may hold records, which would mean something else to another kernel.
    is_used: bool,
}

/// What a slice has left in the control block.
pub struct Report {
    /// The groups that have a slot and have not finished, with the marks of this slice.
    pub parked: Vec<Parked>,
    pub skipped: Vec<Range<u64>>,
}

impl Board {
    pub fn new(device: &Arc<dyn Device>, count: u32, slot_bytes: u64) -> Result<Self, DeviceError> {
        let view = |size: u64| View::whole(ids::new_allocation(), size.max(4));
        let (control, slots) =
            (view(skipped_at(count) + MOST_FRESH), view(u64::from(count).saturating_mul(slot_bytes)));
        let board = Self {
            device: device.clone(),
            control,
            slots,
            count,
            slot_bytes,
            is_blank: true,
            skipped_bytes: 0,
            is_used: false,
        };
        device.allocate_flagged(control.allocation, control.size)?;
        device.allocate(slots.allocation, slots.size)?;
        Ok(board)
    }

    pub fn holds(&self, count: u32, slot_bytes: u64) -> bool {
        skipped_at(count) + MOST_FRESH <= self.control.size
            && u64::from(count) * slot_bytes <= self.slots.size
    }

    /// For a new launch, which the board [holds](Self::holds).
    pub fn clear(&mut self, count: u32, slot_bytes: u64) -> Result<(), DeviceError> {
        if take(&mut self.is_used) {
            for to in [self.control, self.slots] {
                self.device.submit(Queue::Main, &Work::Fill { to, pattern: vec![0] })?.wait()?;
            }
        }
        (self.count, self.slot_bytes, self.is_blank, self.skipped_bytes) = (count, slot_bytes, true, 0);
        Ok(())
    }

    /// Writes the control block for a slice that runs the first `queued` of `parked`.
    pub fn post(&mut self, parked: &[Parked], queued: usize) -> Result<(), DeviceError> {
        if self.is_blank && parked.is_empty() {
            return Ok(());
        }
        let mut block = vec![0; (skipped_at(self.count) + take(&mut self.skipped_bytes)) as usize];
        let mut set =
            |entry: u32, field, word: u32| block[at(entry, field)].copy_from_slice(&word.to_le_bytes());
        for (turn, parked) in (0..).zip(parked) {
            set(parked.slot, Entry::OWNER, parked.group + 1);
            set(parked.slot, Entry::STATION, parked.station);
            if (turn as usize) < queued {
                set(turn, Entry::QUEUED_SLOT, parked.slot);
                set(turn, Entry::QUEUED_GROUP, parked.group);
            }
        }
        (self.is_blank, self.is_used) = (false, true);
        transfer::write(&*self.device, self.control.slice(0, block.len() as u64), &block).map(drop)
    }

    /// Tells the running kernel to stop.
    pub fn raise_flag(&mut self) -> Result<(), DeviceError> {
        (self.is_blank, self.is_used) = (false, true);
        self.device.raise_flag(self.control.allocation)
    }

    /// Makes the next slice run nothing, also where a running kernel would not see the flag.
    pub fn bar(&mut self) -> Result<(), DeviceError> {
        (self.is_blank, self.is_used) = (false, true);
        transfer::write(&*self.device, self.control.slice(STOP_AT, 4), &1u32.to_le_bytes()).map(drop)
    }

    /// Whether the slice that has just ended was cut short.
    pub fn was_stopped(&mut self) -> Result<bool, DeviceError> {
        let mut was_stopped = false;
        self.device.read(self.control.slice(STOP_AT, 4), &mut |word| was_stopped = word != [0; 4])?;
        self.is_blank &= !was_stopped;
        self.is_used |= was_stopped;
        Ok(was_stopped)
    }

    pub fn report(&mut self, fresh: Range<u64>) -> Result<Report, DeviceError> {
        self.skipped_bytes = fresh.end - fresh.start;
        let mut block = vec![0; (skipped_at(self.count) + self.skipped_bytes) as usize];
        transfer::read(&*self.device, self.control.slice(0, block.len() as u64), &mut block)?;
        let get =
            |entry, field| block[at(entry, field)].first_chunk().map_or(0, |&word| u32::from_le_bytes(word));
        let parked = (0..self.count).filter_map(|slot| {
            let (station, marks) = (get(slot, Entry::STATION), get(slot, Entry::MARKS).into());
            Some(Parked { group: get(slot, Entry::OWNER).checked_sub(1)?, slot, station, marks })
                .filter(|_| station != 0)
        });
        let (mut skipped, mut start) = (Vec::new(), fresh.start);
        for row in block[skipped_at(self.count) as usize..].chunk_by(u8::eq) {
            let end = start + row.len() as u64;
            skipped.extend((row[0] != 0).then_some(start..end));
            start = end;
        }
        Ok(Report { parked: parked.collect(), skipped })
    }

    /// The records in these slots, one after the other.
    pub fn read_records(
        &self,
        slots: impl Iterator<Item = u32> + Clone + Sync,
    ) -> Result<Vec<u8>, DeviceError> {
        let size = self.slot_bytes;
        let records = Mutex::new(vec![0; slots.clone().count() * size as usize]);
        let used = self.slots.slice(0, slots.clone().max().map_or(0, |last| (u64::from(last) + 1) * size));
        transfer::read_with(&*self.device, used, |offset, piece| {
            for (index, slot) in (0..).zip(slots.clone()) {
                let start = u64::from(slot) * size;
                let (from, to) = (start.max(offset), (start + size).min(offset + piece.len() as u64));
                if from < to {
                    let bytes = &piece[(from - offset) as usize..(to - offset) as usize];
                    records.lock()[(index * size + from - start) as usize..][..bytes.len()]
                        .copy_from_slice(bytes);
                }
            }
            Ok::<_, DeviceError>(())
        })?;
        Ok(records.into_inner())
    }

    /// Into the first slots.
    pub fn write_records(&mut self, records: &[u8]) -> Result<(), DeviceError> {
        self.is_used |= !records.is_empty();
        transfer::write(&*self.device, self.slots.slice(0, records.len() as u64), records).map(drop)
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        self.device.free(self.control.allocation);
        self.device.free(self.slots.allocation);
    }
}

fn at(entry: u32, field: u64) -> Range<usize> {
    let start = (ENTRIES_AT + u64::from(entry) * Entry::BYTES + field) as usize;
    start..start + 4
}

fn skipped_at(count: u32) -> u64 {
    ENTRIES_AT + u64::from(count) * Entry::BYTES
}

//! The commands that a program has asked for and that have not ended, and which of them may start.
//!
//! Each slot keeps the order of asking. Between slots, a command waits only for those that it names and those that it
//! shares a written buffer with, so a device never idles behind another's queue.

use std::collections::VecDeque;

use clferry_protocol::wire::{Action, Ticket, Times};
use clferry_protocol::{AllocationId, CommandId, DeviceSlot};

use super::ProcessId;
use super::journal::Fate;

pub struct Item {
    /// Its place among all that were asked for.
    pub serial: u64,
    pub asker: (ProcessId, Ticket),
    /// Its number in the journal, if it has an effect.
    pub number: Option<u64>,
    pub fate: Fate,
    pub action: Action,
    /// The serials of items that must have ended first.
    pub after: Vec<u64>,
    /// With whether it may write them.
    pub uses: Vec<(AllocationId, bool)>,
    pub is_timed: bool,
    pub times: Times,
}

#[derive(Default)]
struct Line {
    /// On a device.
    started: VecDeque<(CommandId, Item)>,
    waiting: VecDeque<Item>,
}

pub struct Backlog {
    /// By slot.
    lines: Vec<Line>,
    asked: u64,
}

impl Backlog {
    pub fn new(slots: usize) -> Self {
        Self { lines: (0..slots).map(|_| Line::default()).collect(), asked: 0 }
    }

    pub fn len(&self) -> usize {
        self.lines.iter().map(|line| line.started.len() + line.waiting.len()).sum()
    }

    /// The serial that the next item gets.
    pub fn asked(&self) -> u64 {
        self.asked
    }

    /// Every item with a lower serial has ended.
    pub fn horizon(&self) -> u64 {
        self.lines
            .iter()
            .filter_map(|line| line.items().next())
            .map(|(_, item)| item.serial)
            .fold(self.asked, u64::min)
    }

    /// With the command of each that has started.
    pub fn items(&self) -> impl Iterator<Item = (Option<CommandId>, &Item)> {
        self.lines.iter().flat_map(Line::items)
    }

    pub fn serial_of(&self, asker: (ProcessId, Ticket)) -> Option<u64> {
        self.items().find_map(|(_, item)| (item.asker == asker).then_some(item.serial))
    }

    pub fn push(&mut self, slot: DeviceSlot, item: Item) {
        self.lines[slot.0 as usize].waiting.push_back(Item { serial: self.asked, ..item });
        self.asked += 1;
    }

    /// The slot's next item, if nothing stands in its way.
    pub fn ready(&self, slot: DeviceSlot) -> Option<&Item> {
        let line = &self.lines[slot.0 as usize];
        let item = line.waiting.front()?;
        // A device keeps the order of its own work. All else happens at once.
        let is_queued = matches!((&item.action, &item.fate), (Action::Work(_), Fate::Live));
        let others = self.lines.iter().filter(|other| !std::ptr::eq(*other, line));
        let mut earlier =
            others.flat_map(|other| other.items().take_while(|(_, it)| it.serial < item.serial));
        ((is_queued || line.started.is_empty()) && !earlier.any(|(_, earlier)| item.awaits(earlier)))
            .then_some(item)
    }

    /// Takes out the item that is [ready](Self::ready).
    pub fn take(&mut self, slot: DeviceSlot) -> Option<Item> {
        self.lines[slot.0 as usize].waiting.pop_front()
    }

    pub fn started(&mut self, slot: DeviceSlot, command: CommandId, item: Item) {
        self.lines[slot.0 as usize].started.push_back((command, item));
    }

    pub fn ended(&mut self, command: CommandId) -> Option<(DeviceSlot, Item)> {
        (0..).map(DeviceSlot).zip(&mut self.lines).find_map(|(slot, line)| {
            let place = line.started.binary_search_by_key(&command, |&(id, _)| id).ok()?;
            Some((slot, line.started.remove(place)?.1))
        })
    }

    /// Drops the items of a process that have not started, and gives the commands of those that have.
    pub fn cancel(&mut self, process: ProcessId) -> Vec<CommandId> {
        for line in &mut self.lines {
            line.waiting.retain(|item| item.asker.0 != process);
        }
        self.items().filter(|(_, item)| item.asker.0 == process).filter_map(|(command, _)| command).collect()
    }
}

impl Line {
    fn items(&self) -> impl Iterator<Item = (Option<CommandId>, &Item)> {
        let started = self.started.iter().map(|(command, item)| (Some(*command), item));
        started.chain(self.waiting.iter().map(|item| (None, item)))
    }
}

impl Item {
    fn awaits(&self, earlier: &Self) -> bool {
        let clashes = |&(id, writes): &(AllocationId, bool)| {
            earlier.uses.iter().any(|&(other, also_writes)| other == id && (writes || also_writes))
        };
        self.after.contains(&earlier.serial) || self.uses.iter().any(clashes)
    }
}

//! The loop's part in a run of several ranks.

use std::sync::Arc;

use clferry_protocol::DeviceSlot;

use super::Runner;
use super::agenda::{Task, answer};
use crate::control::server::Asker;
use crate::control::{MIGRATING, Reply};
use crate::device::{self, DeviceInfo};
use crate::event::{Event, Migration, Ranks};
use crate::runner::JobError;
use crate::runner::ranks::{Lead, News, Wishes};

impl Runner {
    /// `is_at_end` says that rank 0 has nothing left to do, and `is_held` that it stands at a mark.
    pub(super) fn lead_ranks(&mut self, is_at_end: bool, is_held: bool) -> Result<(), JobError> {
        let is_paused = self.is_pausing();
        let Some(lead) = &mut self.lead else { return Ok(()) };
        let is_ending = is_at_end || self.agenda.is_stopping();
        let wishes = Wishes {
            standstill: is_at_end || self.agenda.is_about_to_save(),
            is_running: !self.paused && !is_held,
            is_paused,
            may_resize: !is_ending
                && self.agenda.migrating.is_none()
                && self.agenda.saving.errand().is_none(),
        };
        for news in lead.tend(&mut self.job, &wishes)? {
            match news {
                News::Signalled(_) if self.agenda.is_stopping() => {}
                News::Signalled(cause) => self.agenda.tasks.push_front((Task::Stop { cause }, None)),
                News::Moved(moved) => self.rank_moved(moved),
                News::Notice(notice) => self.logbook.notice(notice),
                News::Ranks(ranks) => self.logbook.emit(Event::Ranks(Ranks { ranks })),
            }
        }
        Ok(())
    }

    /// Ranks that are paused still go on to a common step, if somebody waits for that.
    pub(super) fn is_pausing(&self) -> bool {
        self.paused && !(self.awaits_ranks() && self.agenda.must_save() && self.agenda.is_about_to_save())
    }

    /// Whether a checkpoint or the end has to wait for the other ranks.
    pub(super) fn awaits_ranks(&self) -> bool {
        self.lead.as_ref().is_some_and(|lead| lead.still_since().is_none())
    }

    pub(super) fn migrate_rank(&mut self, rank: usize, wanted: &str, asker: Arc<Asker>) {
        let ranks = self.lead.as_ref().map_or(1, Lead::count);
        match &self.lead {
            _ if rank >= ranks => {
                asker.answer(Err(format!("there is no rank {rank}; the last is {}", ranks - 1)))
            }
            _ if self.agenda.migrating.is_some() => asker.answer(Err(MIGRATING.into())),
            Some(lead) if rank > 0 => {
                lead.migrate(rank, wanted);
                self.agenda.migrating = Some(Some(asker));
            }
            _ => match self.link.gate.select(&device::discover().devices, Some(wanted)) {
                Ok(target) => self.begin_migration(DeviceSlot::HOME, &target.uuid, Some(asker)),
                Err(error) => asker.answer(Err(error.to_string())),
            },
        }
    }

    /// The first rank of this node that is on the device.
    pub(super) fn rank_on(&self, uuid: &str) -> Option<usize> {
        self.lead.as_ref()?.neighbours().find_map(|(rank, device)| (device.uuid == uuid).then_some(rank))
    }

    /// All that the run holds on this node, its own first.
    pub(super) fn devices_here(&self) -> Vec<DeviceInfo> {
        self.lead.as_ref().map_or(self.job.devices(), Lead::devices_here)
    }

    fn rank_moved(&mut self, moved: Result<Box<Migration>, String>) {
        let asker = self.agenda.migrating.take().flatten();
        match moved {
            Ok(migration) => {
                if migration.from != migration.to {
                    self.logbook.emit(Event::Migrated(migration.clone()));
                    self.logbook.amend(|record| record.status.set_devices(&self.devices_here()));
                }
                answer(asker, Ok(Reply::Migrated(migration)));
            }
            Err(reason) => self.refuse(asker, reason),
        }
    }
}

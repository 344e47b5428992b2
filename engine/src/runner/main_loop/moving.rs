//! The loop's part in a migration. One that fails leaves the run where it was.

use std::sync::Arc;
use std::time::Instant;

use clferry_protocol::DeviceSlot;

use super::Runner;
use super::agenda::{Task, Waiting, answer};
use crate::control::{MIGRATING, Reply, STAYS_ON};
use crate::device::{self, DeviceError};
use crate::event::{Event, Migration};
use crate::runner::Message;
use crate::runner::errand::Errand;
use crate::runner::migration::{Preparation, Target};
use crate::runner::sampler::Sampler;

impl Runner {
    pub(super) fn begin_migration(&mut self, slot: DeviceSlot, uuid: &str, asker: Waiting) {
        let source = self.job.executor().device(slot).info();
        if self.agenda.migrating.is_some() {
            return answer(asker, Err(MIGRATING.into()));
        }
        if source.uuid == uuid {
            let here = Migration { aside: slot != DeviceSlot::HOME, ..Migration::staying_on(source) };
            return answer(asker, Ok(Reply::Migrated(Box::new(here))));
        }
        self.agenda.migrating = Some(asker);
        let target = self.link.gate.admit(&device::discover().devices, Some(uuid));
        match target.and_then(|(target, pass)| Ok((Preparation::new(&self.job, slot, &target)?, pass))) {
            Ok((preparation, pass)) => {
                self.agenda.pass = Some(pass);
                self.in_background(move || Message::Prepared(preparation.run()));
            }
            Err(error) => self.migration_failed(&error),
        }
    }

    pub(super) fn copy_ahead(&mut self, target: Target) {
        let (copy, errand) = (target.copy_ahead(&self.job), Arc::new(Errand::default()));
        self.agenda.copying_ahead = Some(errand.clone());
        self.in_background(move || Message::CopiedAhead(copy.run(&errand)));
    }

    pub(super) fn target_ready(&mut self, target: Target) {
        self.agenda.copying_ahead = None;
        self.agenda.tasks.push_back((Task::Move(target), None));
    }

    pub(super) fn move_to(&mut self, target: Target, paused_at: Instant) {
        match target.receive(&mut self.job, paused_at) {
            Err(error) => self.migration_failed(&error),
            Ok(arrival) => {
                self.agenda.arrival = Some(arrival);
                self.agenda.hold.move_on();
            }
        }
    }

    pub(super) fn migration_failed(&mut self, error: &DeviceError) {
        self.agenda.pass = None;
        let asker = self.agenda.migrating.take().flatten();
        self.refuse(asker, format!("{STAYS_ON}{}: {error}", self.job.home().id));
    }

    /// Completes a migration once the job is seen to run again.
    pub(super) fn note_arrival(&mut self) {
        let Some(arrival) = self.agenda.arrival.take_if(|_| self.job.executor().is_under_way()) else {
            return;
        };
        let (migration, source) = arrival.complete();
        let migration = Box::new(migration);
        self.logbook.emit(Event::Migrated(migration.clone()));
        self.lead.iter_mut().for_each(|lead| lead.note_move(0, &migration.device));
        self.agenda.migrated = Some(migration);
        self.logbook.amend(|record| record.status.set_devices(&self.devices_here()));
        self.agenda.pass = None;
        let sampler = self.sampler.take();
        self.in_background(move || {
            sampler.into_iter().for_each(Sampler::stop);
            drop(source);
            Message::Released
        });
    }

    pub(super) fn source_released(&mut self) {
        if let Some(migration) = self.agenda.migrated.take() {
            answer(self.agenda.migrating.take().flatten(), Ok(Reply::Migrated(migration)));
        }
    }
}

//! Gets a job onto all ranks' devices, with its buffers still empty.

use std::sync::Arc;

use clferry_cluster::job::Team;
use clferry_compiler::relocate;
use clferry_protocol::Program;

use super::lead::Lead;
use super::orders::{Brief, Order, await_answer};
use super::part::Part;
use super::scales::Scales;
use super::seating::{candidates, seat, users};
use crate::building::Translator;
use crate::device::{DeviceError, DeviceInfo, DeviceKind, Toolchain};
use crate::runner::job::Job;
use crate::runner::telemetry::Telemetry;
use crate::runner::{JobError, prepare};
use crate::runs::{Gate, Pass};
use crate::workload::{BlockCode, Habits, Plan, Position};

pub struct Enlistment<'a> {
    pub team: &'a Arc<Team>,
    pub gate: Gate,
    /// Rank 0's `--device`.
    pub wanted: Option<&'a str>,
    /// What rank 0 last ran on.
    pub last: Option<&'a DeviceInfo>,
    pub telemetry: &'a Arc<Telemetry>,
    pub notices: &'a mut Vec<String>,
    pub passes: &'a mut Vec<Pass>,
}

/// The program's kernels as they run on blocks.
pub fn block_code(program: &Program) -> Result<BlockCode, DeviceError> {
    let unfit = |log: &str| DeviceError::Build {
        device: "several ranks".into(),
        log: relocate(log, &program.source),
    };
    let translator = Translator::new(Toolchain::find().map_err(unfit)?.clone(), program);
    let outline = translator.outline().map_err(|error| unfit(&error.to_string()))?;
    outline.refusal.map_or(Ok(()), |reason| Err(unfit(&reason)))?;
    let (program, usages) = translator.on_blocks().map_err(|error| unfit(&error.to_string()))?;
    let kernels = outline.surveys.into_iter().zip(usages).map(|(it, usage)| {
        (
            it.name,
            Habits { writes: it.writes, usage, sees_groups: it.sees_groups, takes_extent: it.takes_extent },
        )
    });
    Ok(BlockCode { program, kernels: kernels.collect() })
}

impl Enlistment<'_> {
    pub fn enlist(self, plan: &Plan, code: BlockCode, position: Position) -> Result<(Job, Lead), JobError> {
        let (team, others) = (self.team, 1..self.team.ranks());
        let units = plan.grain(&code)?.units();
        let waiting = self.telemetry.begin("finding the ranks' devices", 0);
        // A job on GPUs is best spread as a new one is.
        let last = self.last.filter(|last| last.kind != DeviceKind::Gpu);
        let kind =
            last.map(|last| if last.emulated { last.id.clone() } else { last.kind.prefix().to_owned() });
        let mut offers = vec![candidates(&self.gate, self.wanted.or(kind.as_deref()))?];
        Order::Offer { kind }.send_to(team, others.clone());
        others.clone().try_for_each(|rank| await_answer(team, rank).map(|offer| offers.push(offer)))?;
        let seats = seat(team.topology(), offers);
        let (own, pass) = self.gate.admit(&seats[..1], Some(&seats[0].uuid))?;
        self.passes.push(pass);
        drop(waiting);

        self.notices.extend(remarks(team, &seats).into_iter().chain(plan.doubts(&code)));
        if units < seats.len() as u64 && plan.has_rows() {
            self.notices
                .push(format!("its rows and groups let only {units} of {} ranks have a block", seats.len()));
        }
        let partition = Scales::new(team).even(plan, &seats, units);
        let brief = Brief { plan: plan.stored(), code, position, partition };
        for rank in others.clone() {
            Order::Begin { brief: brief.clone().into(), uuid: seats[rank].uuid.clone() }.send(team, rank);
        }
        let job = take_part(team, plan, brief, &own, self.telemetry)?;
        let _waiting = self.telemetry.begin("waiting for the other ranks", 0);
        others.into_iter().try_for_each(|rank| await_answer::<()>(team, rank))?;
        Ok((job, Lead::new(team.clone(), seats)))
    }
}

pub(super) fn take_part(
    team: &Arc<Team>,
    plan: &Plan,
    Brief { code, position, partition, .. }: Brief,
    device: &DeviceInfo,
    telemetry: &Arc<Telemetry>,
) -> Result<Job, JobError> {
    let (plan, block) = plan.on_block(code.into(), partition, team.rank())?;
    prepare::part(plan, position, Part::new(team.clone(), block), device, telemetry)
}

fn remarks(team: &Team, seats: &[DeviceInfo]) -> Vec<String> {
    let mut remarks = Vec::new();
    for (rank, device) in
        seats.iter().enumerate().filter(|(_, it)| it.kind != DeviceKind::Cpu && !it.emulated)
    {
        let users = Vec::from_iter(users(team.topology(), seats, rank, device));
        if users.len() > 1 && users[0] == rank {
            let node = &team.topology().places()[rank].node;
            remarks.push(format!("{} ranks share {} on {node}", users.len(), device.id));
        }
    }
    remarks
}

//! Gets a job onto devices: from a workload file, or from a checkpoint.

use std::sync::Arc;
use std::thread;

use clferry_compiler::Interface;
use clferry_protocol::{DeviceSlot, Op, Program, View};

use super::JobError;
use super::executor::Executor;
use super::job::{Job, Producer};
use super::placement::Spares;
use super::ranks::Part;
use super::stream::Stream;
use super::telemetry::Telemetry;
use super::walk::Walk;
use crate::device::{Device, DeviceError, DeviceInfo, Needs, ids, read_interface, transfer};
use crate::event::Direction;
use crate::launch::{Launcher, headline};
use crate::runs::SavedJob;
use crate::runs::saved::{WorkloadState, allocation_blob};
use crate::workload::{Plan, Position, Workload};

/// Builds and plans a workload, and checks that its slots' devices can run it. Nothing is allocated yet.
pub fn plan(
    workload: Workload,
    devices: &[DeviceInfo],
    telemetry: &Arc<Telemetry>,
    notices: &mut Vec<String>,
) -> Result<(Plan, Stream), JobError> {
    let program = workload.program();
    let (stream, from_clang) = thread::scope(|scope| {
        let clang = scope.spawn(|| read_interface(program));
        (
            build(program, devices, telemetry),
            clang.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        )
    });
    let stream = stream?;
    let interface: Interface = match from_clang {
        Ok(interface) => interface,
        Err(reason) => {
            let reason = headline(&reason);
            notices.push(format!(
                "kernel signatures come from the driver, which resolves no typedefs or structs: {reason}"
            ));
            stream.executor.device(DeviceSlot::HOME).describe(program)?
        }
    };
    let plan = workload.plan(interface)?;
    match check_all(&plan, &stream.executor, telemetry) {
        Err(DeviceError::Unfit(unfit)) => Err(plan.explain(&unfit).into()),
        checked => Ok(checked.map(|()| (plan, stream))?),
    }
}

/// A job at its beginning, with its inputs loaded.
pub fn start(
    plan: Plan,
    mut stream: Stream,
    spares: Spares,
    telemetry: &Arc<Telemetry>,
) -> Result<Job, JobError> {
    settle_in(&plan, &mut stream, spares, telemetry)?;
    let _busy = telemetry.begin("loading inputs", 0);
    plan.load_inputs(&mut |to, data| {
        Ok::<_, JobError>(stream.execute(DeviceSlot::HOME, Op::Write { to, data })?)
    })?;
    let position = plan.start();
    let walk = Walk::new(plan, position, &stream.executor);
    Ok(Job { producer: Producer::Workload(walk.into()), stream, telemetry: telemetry.clone() })
}

/// A job as a checkpoint holds it, with slot `n` on `devices[n]`.
pub fn restore(
    saved: &SavedJob,
    state: &WorkloadState,
    devices: &[DeviceInfo],
    spares: Spares,
    telemetry: &Arc<Telemetry>,
) -> Result<Job, JobError> {
    let plan = saved.full_plan(state)?;
    let mut stream = build(plan.workload().program(), devices, telemetry)?;
    check_all(&plan, &stream.executor, telemetry)?;
    settle_in(&plan, &mut stream, spares, telemetry)?;
    let mut walk = Walk::new(plan, state.standing.position.clone(), &stream.executor);
    load_buffers(saved, &stream.executor, telemetry)?;
    let _busy = telemetry.begin("building kernels", 0);
    walk.resume(&mut stream, &saved.standing(state)?)?;
    Ok(Job { producer: Producer::Workload(walk.into()), stream, telemetry: telemetry.clone() })
}

/// One rank's part of a job, with its buffers still empty.
pub fn part(
    plan: Plan,
    position: Position,
    part: Part,
    device: &DeviceInfo,
    telemetry: &Arc<Telemetry>,
) -> Result<Job, JobError> {
    let mut stream = build(plan.program(), std::slice::from_ref(device), telemetry)?;
    check_all(&plan, &stream.executor, telemetry)?;
    settle_in(&plan, &mut stream, Spares { devices: Vec::new(), notices: &mut Vec::new() }, telemetry)?;
    let mut walk = Walk::new(plan, position, &stream.executor);
    walk.part = Some(part);
    Ok(Job { producer: Producer::Workload(walk.into()), stream, telemetry: telemetry.clone() })
}

/// Gives every allocation the contents that a checkpoint has for it.
pub fn load_buffers(saved: &SavedJob, executor: &Executor, telemetry: &Telemetry) -> Result<(), JobError> {
    let bytes = executor.allocations().map(|(whole, _)| whole.size).sum();
    let busy = telemetry.begin(format!("restoring checkpoint {}", saved.summary().id), bytes);
    for (whole, device) in executor.allocations() {
        let blob = saved.checkpoint.blob(&allocation_blob(whole.allocation))?;
        let moved = transfer::write_with(device, whole, |offset, piece| {
            busy.advance(piece.len() as u64);
            blob.read(offset, piece).map_err(JobError::from)
        })?;
        telemetry.moved(Direction::ToDevice, &moved);
    }
    Ok(())
}

/// Whether a device's limits allow the work of `slots`. This needs no driver call.
pub fn check_limits(plan: &Plan, slots: &[DeviceSlot], device: &DeviceInfo) -> Result<(), DeviceError> {
    slots.iter().try_for_each(|&slot| Ok(plan.needs(slot).check(device)?))
}

/// Whether the kernels of `slots`, as a device has built them, fit into its local memory.
pub fn check_kernels(plan: &Plan, slots: &[DeviceSlot], device: &dyn Device) -> Result<(), DeviceError> {
    plan.launches()
        .into_iter()
        .filter(|(slot, ..)| slots.iter().any(|&it| plan.role(it) == *slot))
        .try_for_each(|(_, kernel, passed)| {
            let local_memory_bytes = passed.saturating_add(device.local_memory(ids::WORKLOAD, &kernel)?);
            Ok(Needs { local_memory_bytes, ..Needs::default() }.check(device.info())?)
        })
}

/// Allocates, and only then specializes the kernels, since code may depend on how large the buffers are.
fn settle_in(
    plan: &Plan,
    stream: &mut Stream,
    spares: Spares,
    telemetry: &Telemetry,
) -> Result<(), DeviceError> {
    allocate(plan, stream, telemetry)?;
    let (_busy, executor) = (telemetry.begin("building kernels", 0), &mut stream.executor);
    executor.slots().try_for_each(|slot| furnish(plan, slot, executor.launcher(slot)))?;
    spares.recruit(plan, executor);
    Ok(())
}

/// Gives a device the room and the code for the work of `slot`.
pub fn furnish(plan: &Plan, slot: DeviceSlot, launcher: &Launcher) -> Result<(), DeviceError> {
    plan.allocations_on(slot)
        .try_for_each(|whole| launcher.device().allocate(whole.allocation, whole.size))?;
    if plan.is_on_block() {
        plan.buffers().iter().for_each(|buffer| launcher.device().expect_offsets(buffer.bytes));
    }
    launcher.build_tasks(plan.tasks())?;
    launcher.foresee(&plan.samples(&[slot]))
}

fn check_all(plan: &Plan, executor: &Executor, telemetry: &Telemetry) -> Result<(), DeviceError> {
    let _busy = telemetry.begin("building kernels", 0);
    executor.slots().try_for_each(|slot| {
        let device = executor.device(slot);
        check_limits(plan, &[slot], device.info())?;
        check_kernels(plan, &[slot], &**device)
    })
}

fn build(text: &Program, devices: &[DeviceInfo], telemetry: &Arc<Telemetry>) -> Result<Stream, DeviceError> {
    let _busy = telemetry.begin("building kernels", 0);
    let mut stream = Stream::new(Executor::open(devices, telemetry.clone())?);
    for slot in stream.executor.slots() {
        if stream.executor.sharing(slot).first() == Some(&slot) {
            stream.execute(slot, Op::Build { program: ids::WORKLOAD, text })?;
        }
    }
    Ok(stream)
}

fn allocate(plan: &Plan, stream: &mut Stream, telemetry: &Telemetry) -> Result<(), DeviceError> {
    let allocations = (0..plan.buffers().len()).map(|buffer| plan.allocation(buffer));
    let busy = telemetry.begin("allocating buffers", allocations.clone().map(|whole| whole.size).sum());
    for View { allocation, size, .. } in allocations {
        stream.execute(DeviceSlot::HOME, Op::Allocate { allocation, size })?;
        busy.advance(size);
    }
    Ok(())
}

//! Makes the objects of a repeated set-up what they were at a mark, and makes those anew that came later.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use clferry_protocol::wire::{self, ParamInfo, Space, Times};
use clferry_protocol::{AllocationId, Arg, View};
use opencl_sys::*;

use super::origin::code_of;
use super::saved::{self, Records, Saved};
use crate::api::buffer::{Allocation, Buffer};
use crate::api::context::Context;
use crate::api::device::Device;
use crate::api::event::Event;
use crate::api::kernel::{Argument, Kernel};
use crate::api::program::{Build, Program};
use crate::api::queue::{Place, Queue};
use crate::api::{building, platform};
use crate::link;
use crate::state::{State, lock};
use crate::table::{Id, Object, Table};

/// The error completes "cannot restart from the mark: ".
type Result<T = ()> = std::result::Result<T, String>;
/// The objects that have been restored so far, by their numbers at the mark.
type Numbers<T> = BTreeMap<u64, Id<T>>;

pub fn restore(saved: Saved) -> Result {
    let mut state = lock().map_err(mismatch)?;
    let (now, then) = (state.marks.made, saved.set_up);
    if now != then {
        return Err(format!(
            "the set-up has made other buffers, or with other sizes or flags: {now}, where it had made {then}"
        ));
    }
    if state.schedule.held > 0 {
        return Err("commands of the set-up still wait for a user event".into());
    }
    check_code(&state, &saved.kernels)?;
    state.allocations = saved.allocations;
    link::devices()
        .iter()
        .zip(&saved.device_types)
        .for_each(|(it, &asked)| it.asked_type.store(asked, Relaxed));
    rebind(&mut state, &saved.contexts, context)?;
    rebind(&mut state, &saved.queues, queue)?;
    rebind(&mut state, &saved.buffers, buffer)?;
    bury_released_buffers(&mut state, &saved.buffers);
    state.marks.made = saved.made;
    rebind(&mut state, &saved.events, event)?;
    let mut unbuilt = Vec::new();
    rebind(&mut state, &saved.programs, |state, saved, found, _| program(state, saved, found, &mut unbuilt))?;
    drop(state);

    unbuilt.into_iter().try_for_each(|(id, saved)| rebuild(id, saved))?;
    let mut state = lock().map_err(mismatch)?;
    // A kernel that is not known again must not be launched with what the set-up gave it.
    state.kernels.entries_mut().for_each(|kernel| kernel.args.fill_with(|| None));
    rebind(&mut state, &saved.kernels, kernel)
}

/// `restore` gets the set-up's object of the same origin, if there is one, and gives the one that is to be used.
fn rebind<'a, T: Object + 'static, S>(
    state: &mut State,
    records: &'a Records<S>,
    mut restore: impl FnMut(&mut State, &'a S, Option<Id<T>>, &Numbers<T>) -> Result<Id<T>>,
) -> Result {
    let of_set_up =
        BTreeMap::from_iter(T::table(state).iter().filter_map(|(id, it)| Some((it.origin.clone()?, id))));
    let mut numbers = Numbers::new();
    for record in &records.live {
        let found = record.origin.as_ref().and_then(|origin| of_set_up.get(origin)).copied();
        let id = restore(state, &record.object, found, &numbers)?;
        let of_its_own = found.and_then(|id| T::table(state).get(id).ok()).map_or(0, |it| it.references);
        if let added @ 1.. = record.references.saturating_sub(of_its_own) {
            state.marks.inherited.push(Box::new(move |state| {
                if let Ok(entry) = T::table(state).get_mut(id) {
                    entry.references = entry.references.saturating_sub(added);
                }
                state.collect(id);
            }));
        }
        T::table(state).restore_references(id, record.references);
        numbers.insert(record.number, id);
    }
    T::table(state).renumber(numbers, records.made);
    Ok(())
}

fn context(
    state: &mut State,
    saved: &saved::Context,
    found: Option<Id<Context>>,
    _: &Numbers<Context>,
) -> Result<Id<Context>> {
    let devices = saved.devices.iter().copied().map(device).collect::<Result<_>>()?;
    let mut properties = saved.properties.clone();
    for [_, value] in properties.iter_mut().flatten().filter(|pair| pair[0] == CL_CONTEXT_PLATFORM) {
        *value = platform::id().address() as isize;
    }
    Ok(found.unwrap_or_else(|| state.add(Context { devices, properties })))
}

fn queue(
    state: &mut State,
    saved: &saved::Queue,
    found: Option<Id<Queue>>,
    _: &Numbers<Queue>,
) -> Result<Id<Queue>> {
    let place = Place { context: numbered(&state.contexts, saved.context)?, device: device(saved.device)? };
    let id = found.unwrap_or_else(|| state.add(Queue::new(place, saved.properties)));
    state.queues.get_mut(id).map_err(mismatch)?.properties = saved.properties;
    Ok(id)
}

/// The run has dropped them already, and their destructors ran before the mark.
fn bury_released_buffers(state: &mut State, saved: &Records<saved::Buffer>) {
    let live = BTreeSet::from_iter(saved.live.iter().map(|record| record.number));
    let allocations = BTreeSet::from_iter(saved.live.iter().map(|record| record.object.allocation));
    let released = state.buffers.iter().rev().filter(|(_, buffer)| !live.contains(&buffer.number));
    for id in Vec::from_iter(released.map(|(id, _)| id)) {
        if let Ok(buffer) = state.buffers.get_mut(id) {
            buffer.destructors.clear();
            if !allocations.contains(&buffer.allocation.0.0) {
                mem::forget(buffer.allocation.clone());
            }
        }
        state.buffers.restore_references(id, 0);
        state.collect(id);
    }
}

fn buffer(
    state: &mut State,
    saved: &saved::Buffer,
    found: Option<Id<Buffer>>,
    earlier: &Numbers<Buffer>,
) -> Result<Id<Buffer>> {
    let context = numbered(&state.contexts, saved.context)?;
    let view = View { allocation: AllocationId(saved.allocation), offset: saved.offset, size: saved.size };
    let id = match (found, saved.parent) {
        (Some(id), _) => id,
        (None, None) => {
            state.add(Buffer::whole(context, saved.flags, Allocation(view.allocation), view.size))
        }
        (None, Some(parent)) => {
            let parent = earlier.get(&parent).copied().unwrap_or(Id::NULL);
            let part = state.buffers.get(parent).map_err(mismatch)?.part(parent, saved.flags, view);
            state.add(part)
        }
    };
    let buffer = state.buffers.get_mut(id).map_err(mismatch)?;
    let mut wanted = saved.mappings.iter().peekable();
    buffer.mappings.retain(|mapping| wanted.next_if_eq(&&saved::mapping(mapping)).is_some());
    match (buffer.context == context && buffer.view == view, wanted.next()) {
        (true, None) => Ok(id),
        (true, Some(_)) => Err("the set-up has not mapped a buffer that it had mapped before".into()),
        (false, _) => Err("the set-up has made a buffer in another context than before".into()),
    }
}

fn event(
    state: &mut State,
    saved: &saved::Event,
    found: Option<Id<Event>>,
    _: &Numbers<Event>,
) -> Result<Id<Event>> {
    let context = numbered(&state.contexts, saved.context)?;
    let queue = saved.queue.map(|number| numbered(&state.queues, number)).transpose()?;
    let [queued, submitted, started, ended] = saved.times.unwrap_or_default();
    let (kind, status, times) = (saved.kind, saved.status, Times { queued, submitted, started, ended });
    let id = found.unwrap_or_else(|| match queue {
        Some(_) => {
            let (ticket, is_timed) = (link::new_ticket(), saved.times.is_some());
            state.add(Event { context, queue, kind, ticket, status, times, is_timed })
        }
        None => state.add_user_event(context),
    });
    let event = state.events.get_mut(id).map_err(mismatch)?;
    if status <= CL_COMPLETE {
        let ticket = event.ticket;
        (event.status, event.times) = (status, times);
        // These callbacks ran before the mark.
        for _ in state.schedule.unfinished.remove(&ticket).into_iter().flat_map(|command| command.watchers) {
            state.callbacks.cancel_watcher();
        }
    }
    Ok(id)
}

fn program<'a>(
    state: &mut State,
    saved: &'a saved::Program,
    found: Option<Id<Program>>,
    unbuilt: &mut Vec<(Id<Program>, &'a saved::Program)>,
) -> Result<Id<Program>> {
    let context = numbered(&state.contexts, saved.context)?;
    let id =
        found.unwrap_or_else(|| state.add(Program { context, source: None, builds: Vec::new(), kernels: 0 }));
    let program = state.programs.get(id).map_err(mismatch)?;
    if program.kernel_infos().is_err() || code_of(program) != saved.code {
        unbuilt.push((id, saved));
    }
    Ok(id)
}

fn rebuild(id: Id<Program>, saved: &saved::Program) -> Result {
    let mut builds = Vec::new();
    for build in &saved.builds {
        let (binary, options) = (build.binary.clone(), build.options.clone());
        let request = wire::Build::Binary { binary, options: String::new() };
        let code = match build.is_executable.then(|| building::ask(request)) {
            None => None,
            Some(Ok(Ok(product))) => product.code,
            Some(_) => return Err("a program that was built after the set-up cannot be built again".into()),
        };
        let (device, binary) = (device(build.device)?, Arc::from(build.binary.as_slice()));
        builds.push(Build { device, status: build.status, options, log: build.log.clone(), binary, code });
    }
    let mut state = lock().map_err(mismatch)?;
    let program = state.programs.get_mut(id).map_err(mismatch)?;
    (program.source, program.builds) = (saved.source.clone(), builds);
    Ok(())
}

fn kernel(
    state: &mut State,
    saved: &saved::Kernel,
    found: Option<Id<Kernel>>,
    _: &Numbers<Kernel>,
) -> Result<Id<Kernel>> {
    let program = numbered(&state.programs, saved.program)?;
    let id = match found {
        Some(id) => id,
        None => Kernel::new(state, program, &saved.name).map(|kernel| state.add(kernel)).map_err(mismatch)?,
    };
    let argument = |saved: &saved::Argument| {
        let (value, buffer) = match *saved {
            saved::Argument::Unset => return None,
            saved::Argument::Value(ref bytes) => (Arg::Value(bytes.clone()), None),
            saved::Argument::Local(bytes) => (Arg::Local(bytes), None),
            saved::Argument::Null => (Arg::Buffer(View::NULL), None),
            saved::Argument::Buffer(number) => {
                let id = state.buffers.numbered(number)?;
                (Arg::Buffer(state.buffers.get(id).ok()?.view), Some(id))
            }
        };
        Some(Argument { value, buffer })
    };
    let args = Vec::from_iter(saved.args.iter().map(argument));
    let kernel = state.kernels.get_mut(id).map_err(mismatch)?;
    let fits = |(argument, param): (&Option<Argument>, &ParamInfo)| {
        argument.as_ref().is_none_or(|argument| match &argument.value {
            Arg::Value(bytes) => {
                param.space == Space::Private && param.bytes.is_none_or(|size| size == bytes.len() as u64)
            }
            Arg::Local(_) => param.space == Space::Local,
            Arg::Buffer(_) => matches!(param.space, Space::Global | Space::Constant),
        })
    };
    if args.len() != kernel.args.len() || !args.iter().zip(&kernel.info().params).all(fits) {
        return Err(format!("kernel `{}` has other parameters than before", saved.name));
    }
    kernel.args = args;
    Ok(id)
}

/// A set-up may make more kernels or fewer, but not one with new code in the place of an old one.
fn check_code(state: &State, saved: &Records<saved::Kernel>) -> Result {
    let now = BTreeSet::from_iter(state.kernels.iter().map(|(_, it)| (&*it.name, it.info().identity)));
    let of_set_up = saved.live.iter().filter(|record| record.origin.is_some());
    let then = BTreeSet::from_iter(of_set_up.map(|it| (it.object.name.as_str(), it.object.identity)));
    match then.difference(&now).find(|old| now.difference(&then).any(|new| new.0 == old.0)) {
        Some((name, _)) => Err(format!("the set-up has built kernel `{name}` from other code than before")),
        None => Ok(()),
    }
}

fn numbered<T: Object>(table: &Table<T>, number: u64) -> Result<Id<T>> {
    table.numbered(number).ok_or_else(|| mismatch(T::INVALID))
}

fn device(slot: u32) -> Result<&'static Device> {
    link::devices().get(slot as usize).ok_or_else(|| "the run has fewer devices than before".into())
}

fn mismatch(error: cl_int) -> String {
    format!("its OpenCL objects do not fit together (error {error})")
}

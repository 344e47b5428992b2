//! The library has one state and one link, so this is the only test of its process.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use clferry_mutation::try_inputs;
use clferry_protocol::channel::Peer;
use clferry_protocol::wire::{Built, KernelInfo, ParamInfo, Space, VirtualDevice, VirtualKind};
use clferry_protocol::{Arg, ProgramId};
use opencl_sys::*;

use super::saved::{Argument, Record, Records};
use super::*;
use crate::table::Object;

const IDENTITY: [u8; 32] = [5; 32];

/// Stands in for a run with one device, on which every binary builds.
fn link_to_a_run() {
    let name = format!("clferry-icd-test-{}", std::process::id());
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    thread::spawn(move || {
        let (mut peer, mut doorbell) = Peer::greet(listener.accept().unwrap().0).unwrap();
        while peer.doze() || doorbell.wait() {
            while let Some((ticket, ask)) = peer.receive().unwrap() {
                match ask {
                    Ask::Devices => peer.reply(&(ticket, Answer::Devices(vec![device()]))),
                    Ask::Build(_) => peer.reply(&(ticket, Answer::Built(Ok(built())))),
                    _ => {}
                }
            }
        }
    });
    link::connect_to(name.as_ref());
}

fn device() -> VirtualDevice {
    VirtualDevice {
        name: "test".into(),
        kind: VirtualKind::Cpu,
        compute_units: 1,
        clock_mhz: 1,
        memory_bytes: 1 << 30,
        max_buffer_bytes: 1 << 30,
        local_memory_bytes: 1 << 15,
        max_constant_bytes: 1 << 16,
        max_group_size: 64,
        max_group_extent: [64; 3],
        kernel_group_size: 64,
        doubles: true,
    }
}

fn built() -> Built {
    let param = |space| ParamInfo {
        name: String::new(),
        type_name: String::new(),
        space,
        is_const: false,
        is_restrict: false,
        is_volatile: false,
        bytes: (space == Space::Private).then_some(4),
        padding: Vec::new(),
        may_write: true,
    };
    let kernel = KernelInfo {
        name: "k".into(),
        identity: IDENTITY,
        params: [Space::Global, Space::Global, Space::Private, Space::Local].map(param).into(),
        required_group: None,
        attributes: String::new(),
        local_memory_bytes: 0,
        private_memory_bytes: 0,
    };
    Built { binary: vec![1], log: String::new(), program: Some(ProgramId(2)), kernels: vec![kernel] }
}

/// Has objects of every kind, and none from a set-up.
fn table() -> Saved {
    fn records<T, const N: usize>(objects: [T; N]) -> Records<T> {
        let record = |(number, object)| Record { number, references: 2, origin: None, object };
        Records { made: N as u64, live: (1..).zip(objects).map(record).collect() }
    }
    let buffer = |parent, offset| saved::Buffer {
        context: 1,
        parent,
        flags: CL_MEM_READ_WRITE,
        allocation: 0,
        offset,
        size: 1024 - offset,
        mappings: Vec::new(),
    };
    let (options, log) = Default::default();
    let build = saved::Build { device: 0, status: 0, options, log, binary: vec![1], is_executable: true };
    let args = vec![Argument::Buffer(2), Argument::Null, Argument::Value(vec![0; 4]), Argument::Local(8)];
    let event = |queue, kind, status| saved::Event { context: 1, queue, kind, status, times: None };
    Saved {
        made: Tally::default(),
        set_up: Tally::default(),
        allocations: 1,
        device_types: vec![CL_DEVICE_TYPE_GPU],
        contexts: records([saved::Context {
            devices: vec![0],
            properties: Some(vec![[CL_CONTEXT_PLATFORM, 0]]),
        }]),
        queues: records([saved::Queue { context: 1, device: 0, properties: 0 }]),
        buffers: records([buffer(None, 0), buffer(Some(1), 512)]),
        programs: records([saved::Program {
            context: 1,
            source: None,
            builds: vec![build],
            code: vec![vec![IDENTITY]],
        }]),
        kernels: records([saved::Kernel { program: 1, name: "k".into(), identity: IDENTITY, args }]),
        events: records([
            event(Some(1), CL_COMMAND_MARKER, CL_COMPLETE),
            event(None, CL_COMMAND_USER, CL_SUBMITTED),
        ]),
    }
}

/// Begins a process anew.
fn set_up(has_objects: bool) {
    *lock().unwrap() = State::default();
    if has_objects {
        restore::restore(table()).unwrap();
    }
    let mut state = lock().unwrap();
    state.marks.inherited.clear();
    origin::end_set_up(&mut state);
}

/// What the calls that make objects see to, and all others rely on.
fn check_objects(state: &State) {
    assert!(state.contexts.iter().all(|(_, context)| !context.devices.is_empty()));
    for (_, buffer) in state.buffers.iter() {
        let whole = buffer.parent.map_or(buffer, |parent| state.buffers.get(parent).unwrap());
        assert!(whole.parent.is_none() && whole.view.offset == 0 && whole.allocation.0.0 < state.allocations);
        assert_eq!(whole.view.slice(buffer.view.offset, buffer.view.size), buffer.view);
    }
    for (_, kernel) in state.kernels.iter() {
        for (argument, param) in kernel.args.iter().zip(&kernel.info().params) {
            assert!(argument.as_ref().is_none_or(|argument| match &argument.value {
                Arg::Value(bytes) => param.bytes == Some(bytes.len() as u64),
                Arg::Local(_) => param.space == Space::Local,
                Arg::Buffer(_) => param.space == Space::Global,
            }));
        }
    }
    // No command is left that could end them.
    assert!(state.events.iter().all(|(_, event)| event.queue.is_none() || event.status <= CL_COMPLETE));
}

fn check_numbers<T: Object>() {
    let objects = Vec::from_iter(T::table(&mut lock().unwrap()).iter().map(|(id, _)| id.address()));
    for handle in objects {
        assert_eq!(handle_of(number_of(handle).unwrap().unwrap()), Ok(Some(handle)));
    }
}

#[test]
fn a_damaged_table_is_refused_or_gives_sound_objects() {
    link_to_a_run();
    set_up(true);
    let valid = [(false, table()), (true, Saved::of(&lock().unwrap()))];
    let valid = valid.map(|(has_objects, saved)| (has_objects, saved.pack(b"own").unwrap()));
    let is_restored = |has_objects, bytes: &[u8]| {
        set_up(has_objects);
        Saved::unpack(bytes).and_then(|(saved, _)| restore::restore(saved)).is_ok()
    };
    assert!(valid.iter().all(|(has_objects, bytes)| is_restored(*has_objects, bytes)));
    try_inputs(500, |mutator| {
        let (has_objects, mut bytes) = mutator.pick(&valid).clone();
        mutator.bytes(&mut bytes);
        if !is_restored(has_objects, &bytes) {
            return false;
        }
        let mut state = lock().unwrap();
        check_objects(&state);
        let context = state.contexts.iter().next().map(|(id, _)| id);
        context.into_iter().for_each(|context| _ = state.add_user_event(context));
        Saved::unpack(&Saved::of(&state).pack(&[]).unwrap()).unwrap();
        drop(state);
        check_numbers::<Buffer>();
        check_numbers::<crate::api::event::Event>();
        disown().unwrap();
        true
    });
}

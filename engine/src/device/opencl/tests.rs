use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use clferry_compiler::{ParamKind, Scalar, Type};
use clferry_protocol::Range;

use super::*;
use crate::device::{PIECE, transfer};

const DATA: AllocationId = AllocationId(0);

/// PoCL, reached by mapping or, as a GPU would be, through pinned blocks.
fn pocl(host_memory: bool) -> OpenClDevice {
    let found = discovery().devices.iter().find(|device| device.platform.contains("Portable")).unwrap();
    OpenClDevice::open(&DeviceInfo { host_memory, ..found.clone() }).unwrap()
}

fn program(source: &str) -> Program {
    Program { source: source.into(), options: String::new() }
}

fn contents(device: &dyn Device, view: View) -> Vec<u8> {
    let mut bytes = vec![0xff; view.size as usize];
    transfer::read(device, view, &mut bytes).unwrap();
    bytes
}

#[test]
fn bytes_survive_every_way_between_devices() {
    let whole = View::whole(DATA, 2 * PIECE + 12345);
    let inner = whole.slice(7, whole.size - 10);
    let mut data = vec![0; inner.size as usize];
    blake3::Hasher::new().finalize_xof().fill(&mut data);
    for mapped in [true, false] {
        let (source, target) = (pocl(mapped), pocl(!mapped));
        source.allocate(DATA, whole.size).unwrap();
        target.allocate(DATA, whole.size).unwrap();
        assert_eq!(transfer::write(&source, inner, &data).unwrap().pieces.len(), 3);
        transfer::between(&source, &target, inner, |_| Ok::<_, DeviceError>(())).unwrap();
        assert!(contents(&target, whole) == [&[0; 7][..], &data, &[0; 3]].concat());
    }
}

#[test]
fn a_kernel_sees_a_view_from_its_offset_and_has_timestamps() {
    let device = pocl(true);
    device.build(ProgramId(0), &program("kernel void mark(global uchar *p) { *p = 9; }")).unwrap();
    device.allocate(DATA, 8192).unwrap();
    let range = Range { dimensions: 1, offset: [0; 3], global: [1; 3], local: None };
    let args = vec![Arg::Buffer(View { allocation: DATA, offset: 4096, size: 1 })];
    let work = Work::Launch(Launch { program: ProgramId(0), kernel: "mark".into(), range, args });
    let Timing { queued, submitted, started, ended } =
        device.submit(Queue::Main, &work).unwrap().wait().unwrap();
    assert!(queued > 0 && [queued, submitted, started, ended].is_sorted());
    assert_eq!(contents(&device, View { allocation: DATA, offset: 4095, size: 3 }), [0, 9, 0]);
}

#[test]
fn commands_keep_their_order_with_and_without_timestamps() {
    let (device, whole) = (pocl(false), View::whole(DATA, 4));
    let source =
        "kernel void step(volatile global uint *x, uint n) { for (uint i = 0; i < n; i++) *x = *x * 3 + n; }";
    device.build(ProgramId(0), &program(source)).unwrap();
    device.allocate(DATA, whole.size).unwrap();
    let (range, mut expected) = (Range { dimensions: 1, offset: [0; 3], global: [1; 3], local: None }, 0u32);
    let turns =
        [(Queue::Main, 3_000_000), (Queue::Untimed, 2_000_000), (Queue::Main, 1), (Queue::Untimed, 2u32)];
    let [.., last] = turns.map(|(queue, n)| {
        expected = (0..n).fold(expected, |x, _| x.wrapping_mul(3).wrapping_add(n));
        let args = vec![Arg::Buffer(whole), Arg::Value(n.to_le_bytes().into())];
        device
            .submit(
                queue,
                &Work::Launch(Launch { program: ProgramId(0), kernel: "step".into(), range, args }),
            )
            .unwrap()
    });
    assert_eq!(last.wait().unwrap(), Timing::default());
    assert_eq!(contents(&device, whole), expected.to_le_bytes());
}

#[test]
fn the_driver_tells_plain_signatures() {
    let source = "kernel void k(global const float4 *a, local uint *b, unsigned short c) {}";
    let interface = pocl(true).describe(&program(source)).unwrap();
    let params: Vec<_> =
        interface.kernels[0].params.iter().map(|param| (param.kind, param.ty.clone())).collect();
    assert_eq!(
        params,
        [
            (ParamKind::GlobalConst, Type::Vector { of: Scalar::Float, lanes: 4 }),
            (ParamKind::Local, Type::Scalar(Scalar::Uint)),
            (ParamKind::Value, Type::Scalar(Scalar::Ushort)),
        ]
    );
}

#[test]
fn more_than_the_host_has_is_refused_before_it_is_touched() {
    let error = pocl(true).allocate(DATA, 1 << 50).unwrap_err();
    assert!(matches!(error, DeviceError::Full { .. }), "{error}");
}

/// As when a migration copies ahead while the program transfers. PoCL mixes up two mappings of one address.
#[test]
fn threads_that_want_the_same_bytes_take_turns() {
    let (device, whole) = (pocl(true), View::whole(DATA, 4096));
    device.allocate(DATA, whole.size).unwrap();
    let inside = AtomicU32::new(0);
    let visit = || {
        assert_eq!(inside.fetch_add(1, Ordering::SeqCst), 0, "two threads have the same bytes mapped");
        thread::yield_now();
        inside.fetch_sub(1, Ordering::SeqCst);
    };
    thread::scope(|scope| {
        for view in [whole, whole, whole.slice(100, 8)] {
            let (device, visit) = (&device, &visit);
            scope.spawn(move || {
                for _ in 0..500 {
                    device.read(view, &mut |_| visit()).unwrap();
                    device.write(view, &mut |_| visit()).unwrap();
                }
            });
        }
    });
}

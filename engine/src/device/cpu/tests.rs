use clferry_compiler::Clang;
use clferry_protocol::Arg;

use super::workspace::Workspace;
use super::*;
use crate::device::{Stage, transfer};

const DATA: AllocationId = AllocationId(0);
const PROGRAM: ProgramId = ProgramId(0);

fn device(strategy: Strategy) -> CpuDevice {
    CpuDevice::new(info(), Toolchain::new(Clang::find().unwrap(), None), strategy).unwrap()
}

/// Starts the kernel `k` of `source` on a buffer of `words`.
fn start(device: &CpuDevice, source: &str, global: u64, local: Option<u64>, words: u64) -> Box<dyn Pending> {
    let program = clferry_protocol::Program { source: source.into(), options: String::new() };
    device.build(PROGRAM, &program).unwrap();
    device.allocate(DATA, 4 * words).unwrap();
    let range =
        Range { dimensions: 1, offset: [0; 3], global: [global, 1, 1], local: local.map(|x| [x, 1, 1]) };
    let args = vec![Arg::Buffer(View::whole(DATA, 4 * words))];
    device
        .submit(Queue::Main, &Work::Launch(Launch { program: PROGRAM, kernel: "k".into(), range, args }))
        .unwrap()
}

fn contents(device: &CpuDevice, bytes: u64) -> Vec<u8> {
    let mut contents = vec![0xff; bytes as usize];
    transfer::read(device, View::whole(DATA, bytes), &mut contents).unwrap();
    contents
}

#[test]
fn commands_run_in_order_and_have_timestamps() {
    let (device, half) = (device(Strategy::Split), (3 << 20) + 6);
    device.allocate(DATA, 2 * half + 1).unwrap();
    let [from, to] = [0, half].map(|offset| View { allocation: DATA, offset, size: half });
    let work =
        (0..50).flat_map(|turn| [Work::Fill { to: from, pattern: vec![turn, 7] }, Work::Copy { from, to }]);
    let pending: Vec<_> = work.map(|work| device.submit(Queue::Main, &work).unwrap()).collect();
    let timings = pending.iter().map(|pending| pending.wait().unwrap());
    assert!(timings.flat_map(|timing| [timing.started, timing.ended]).is_sorted());
    assert!(contents(&device, 2 * half + 1) == [[49, 7].repeat(half as usize), vec![0]].concat());
}

#[test]
fn what_leaves_its_buffer_or_the_hosts_memory_is_refused() {
    let device = device(Strategy::Split);
    assert!(matches!(device.allocate(DATA, 1 << 50), Err(DeviceError::Full { .. })));
    device.allocate(DATA, 64).unwrap();
    let view = |offset, size| View { allocation: DATA, offset, size };
    for work in [
        Work::Fill { to: view(1, 64), pattern: vec![1] },
        Work::Fill { to: view(u64::MAX, 2), pattern: vec![1] },
        Work::Fill { to: view(0, 63), pattern: vec![1, 2] },
        Work::Copy { from: view(0, 33), to: view(31, 33) },
    ] {
        assert!(matches!(device.submit(Queue::Main, &work), Err(DeviceError::Refused { .. })), "{work:?}");
    }
}

#[test]
fn a_prime_number_of_work_items_each_run_once() {
    const ITEMS: u32 = 100_003;
    for index in ["get_global_id(0)", "get_group_id(0) * get_local_size(0) + get_local_id(0)"] {
        let device = device(Strategy::Split);
        let source = format!("kernel void k(global uint *p) {{ uint i = {index}; p[i] += i + 1; }}");
        start(&device, &source, ITEMS.into(), None, u64::from(ITEMS) + 1).wait().unwrap();
        let expected: Vec<_> = (1..=ITEMS).chain([0]).flat_map(u32::to_le_bytes).collect();
        assert!(contents(&device, expected.len() as u64) == expected, "{index}");
    }
}

#[test]
fn a_fault_names_its_kernel_and_fails_all_that_follows() {
    for strategy in [Strategy::Split, Strategy::Threads] {
        for (body, cause) in [
            ("p[1024 + get_global_id(0)] = 1;", "outside its buffers"),
            ("p[get_global_id(0) - 100000000] = 1;", "outside its buffers"),
            ("if (get_local_id(0) == 40) barrier(CLK_LOCAL_MEM_FENCE);", "only some work-items"),
        ] {
            let device = device(strategy);
            let launch =
                start(&device, &format!("kernel void k(global uint *p) {{ {body} }}"), 1024, Some(64), 1024);
            let fill = Work::Fill { to: View::whole(DATA, 4), pattern: vec![1] };
            for pending in [launch, device.submit(Queue::Main, &fill).unwrap()] {
                let message = pending.wait().unwrap_err().to_string();
                assert!(message.contains("the kernel k:") && message.contains(cause), "{message}");
            }
            assert_eq!(contents(&device, 4), [0; 4]);
        }
    }
}

/// Stands in for a kernel, since the compiler refuses recursion and tells how much stack its code needs.
struct Bottomless;

impl Task for Bottomless {
    fn name(&self) -> String {
        "the kernel deep".into()
    }

    fn units(&self) -> u64 {
        1
    }

    fn run(&self, _: std::ops::Range<u64>, workspace: &mut Workspace) -> Result<(), String> {
        fn descend(depth: u64) -> u64 {
            if depth == u64::MAX { 0 } else { std::hint::black_box(descend(depth + 1)) + 1 }
        }
        let stack = &mut workspace.provide(0, 1, 0).unwrap().1[0];
        Err(trap::guarded(stack.end(), || corosensei::on_stack(stack, || descend(0))).to_string())
    }
}

#[test]
fn a_stack_overflow_is_an_error_and_leaves_the_other_queue_working() {
    let device = device(Strategy::Split);
    device.allocate(DATA, 4).unwrap();
    trap::install();
    let error = device.main.submit(Box::new(Bottomless)).wait().unwrap_err();
    assert_eq!(error.to_string(), "cpu failed while it ran the kernel deep: it overflowed its stack");
    let fill =
        device.submit(Queue::Side, &Work::Fill { to: View::whole(DATA, 4), pattern: vec![1] }).unwrap();
    assert_eq!(fill.wait().map(Stage::Ended), fill.poll());
    assert_eq!(contents(&device, 4), [1; 4]);
}

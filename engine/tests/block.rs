//! Blocks of global arrays on real devices.

#[path = "../cluster/tests/arrays/mpirun.rs"]
mod mpirun;

use std::error::Error;

use clferry_cluster::BlockMemory;
use clferry_cluster::arrays::{self, GlobalArray, Group, Layout};
use clferry_engine::block::BlockDevice;

const EXTENTS: [usize; 2] = [40, 37];

const SOURCE: &str = "
    kernel void blend(global const int *old, global int *new, int weight) {
        size_t pitch = get_global_size(0) + 2, at = (get_global_id(1) + 1) * pitch + get_global_id(0) + 1;
        new[at] = weight * old[at] + old[at - 1] - old[at + 1] + old[at - pitch - 1] - old[at + pitch];
    }
";

/// Each step is taken by a kernel, and by the host in other arrays.
fn stencil(world: &Group, device: &BlockDevice) -> Result<(), Box<dyn Error>> {
    let layout = Layout::regular(EXTENTS).ghosts([1, 1]).periodic([true; 2]);
    let new = || GlobalArray::<i32, 2>::new(world, &layout);
    let (mut on_device, mut on_host) = ([new()?, new()?], [new()?, new()?]);
    let mut memories =
        [device.allocate(on_device[0].stored_bytes())?, device.allocate(on_device[1].stored_bytes())?];
    for (array, memory) in on_device.iter_mut().zip(&memories) {
        array.attach(Some(memory.clone()))?;
    }
    let (program, [height, width]) = (device.build(SOURCE, "")?, on_host[0].block().extents());

    for _ in 0..2 {
        for array in [&on_device[0], &on_host[0]] {
            array.accumulate(
                [0..40, 0..37],
                world.rank() as i32 + 1,
                &Vec::from_iter((0..1480).map(|it| it % 11)),
            )?;
        }
        for _ in 0..3 {
            on_device[0].update_ghosts()?;
            let unread = memories[0].version();
            program.launch(
                "blend",
                &[width, height],
                &[(&memories[0]).into(), (&memories[1]).into(), 2.into()],
            )?;
            assert_eq!(memories[0].version(), unread);

            let [old, new] = &mut on_host;
            old.update_ghosts()?;
            let old = old.with_block(|block| block.cells().to_vec())?;
            new.with_block(|block| {
                let [pitch, _] = block.strides();
                for (_, at) in block.elements() {
                    block.cells_mut()[at] =
                        2 * old[at] + old[at - 1] - old[at + 1] + old[at - pitch - 1] - old[at + pitch];
                }
            })?;
            on_device.reverse();
            on_host.reverse();
            memories.reverse();
        }
        world.sync()?;
        let (mut found, mut expected) = (vec![0; 1480], vec![1; 1480]);
        on_device[0].get([0..40, 0..37], &mut found)?;
        on_host[0].get([0..40, 0..37], &mut expected)?;
        assert_eq!(found, expected);
        world.sync()?;
    }
    Ok(())
}

#[test]
fn a_stencil_spans_the_cpu_device_and_a_driver() {
    mpirun::pass(&[""; 2], "", || {
        arrays::run(|world| stencil(world, &BlockDevice::open(["cpu", "cl"][world.rank()])?)).unwrap();
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_stencil_spans_the_cpu_device_and_a_gpu() {
    mpirun::pass(&[""; 2], "", || {
        arrays::run(|world| stencil(world, &BlockDevice::open(["cpu", "gpu"][world.rank()])?)).unwrap();
    });
}

#[test]
fn a_wrong_launch_or_transfer_is_refused() {
    assert!(BlockDevice::open("abacus").is_err());
    let (device, other) = (BlockDevice::open("cpu").unwrap(), BlockDevice::open("cpu").unwrap());
    assert!(device.build("kernel void broken(", "").is_err());
    let program = device.build(SOURCE, "").unwrap();
    let (block, foreign) = (&device.allocate(64).unwrap(), &other.allocate(0).unwrap());
    for (kernel, global, arguments, reason) in [
        ("absent", &[1][..], vec![], "no such kernel"),
        ("blend", &[], vec![], "1 to 3 dimensions"),
        ("blend", &[1], vec![block.into()], "takes 3 arguments"),
        ("blend", &[1], vec![block.into(), block.into(), 1.0f32.into()], "`weight` has the wrong type"),
        ("blend", &[1], vec![0u64.into(), block.into(), 1.into()], "`old` has the wrong type"),
        ("blend", &[1], vec![block.into(), foreign.into(), 1.into()], "from another"),
    ] {
        let error = program.launch(kernel, global, &arguments).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    program.launch("blend", &[0], &[block.into(), block.into(), 1.into()]).unwrap();
    assert_eq!(block.version(), 0);
    assert!(block.read(&[0..4, 62..66], &mut [0; 8]).is_err());
    assert!(block.write(&[0..4, 8..12], &[0; 7]).is_err());
}

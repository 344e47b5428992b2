//! Heat spreads over a torus whose blocks live on the ranks' devices. Only their edges leave the devices.
//!
//! `mpirun -n 4 heat [DEVICE]`

use std::error::Error;

use clferry_cluster::arrays::{self, GlobalArray, Group, Layout};
use clferry_engine::block::{BlockDevice, DeviceBlock};

const SIDE: usize = 256;
const STEPS: usize = 200;

const SOURCE: &str = "
    kernel void spread(global const float *old, global float *new) {
        size_t pitch = get_global_size(0) + 2, at = (get_global_id(1) + 1) * pitch + get_global_id(0) + 1;
        new[at] = 0.2f * (old[at] + old[at - 1] + old[at + 1] + old[at - pitch] + old[at + pitch]);
    }
";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Plate<'run> {
    array: GlobalArray<'run, f32, 2>,
    memory: DeviceBlock,
}

impl<'run> Plate<'run> {
    fn new(world: &Group<'run>, device: &BlockDevice) -> Result<Self> {
        let mut array =
            GlobalArray::new(world, &Layout::regular([SIDE; 2]).ghosts([1; 2]).periodic([true; 2]))?;
        let memory = device.allocate(array.stored_bytes())?;
        array.attach(Some(memory.clone()))?;
        Ok(Self { array, memory })
    }
}

fn main() -> Result<()> {
    let wanted = std::env::args().nth(1).unwrap_or_else(|| "cpu".into());
    Ok(arrays::run(|world| -> Result<()> {
        let device = BlockDevice::open(&wanted)?;
        let program = device.build(SOURCE, "")?;
        let (mut old, mut new) = (Plate::new(world, &device)?, Plate::new(world, &device)?);
        let [height, width] = old.array.block().extents();

        if world.rank() == 0 {
            old.array.scatter(&[[0, 0]], &[1000.0])?;
        }
        for _ in 0..STEPS {
            old.array.update_ghosts()?;
            program.launch("spread", &[width, height], &[(&old.memory).into(), (&new.memory).into()])?;
            (old, new) = (new, old);
        }
        old.array.sync()?;

        if world.rank() == 0 {
            let mut all = vec![0.0; SIDE * SIDE];
            old.array.get([0..SIDE, 0..SIDE], &mut all)?;
            let heat = all.iter().copied().map(f64::from).sum::<f64>();
            println!(
                "after {STEPS} steps on {}: {heat:.1} in all, {:.3} at the source",
                device.info().id,
                all[0]
            );
        }
        Ok(())
    })?)
}

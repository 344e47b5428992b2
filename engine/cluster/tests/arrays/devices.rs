//! Coherence, against device memory that counts its traffic. The engine's tests use real devices.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use clferry_cluster::arrays::{Error, GlobalArray, Group, Layout};
use clferry_cluster::{BlockMemory, MemoryError};

use crate::Result;
use crate::model::Model;

const EXTENTS: [usize; 2] = [16, 12];

#[derive(Default)]
struct Counted {
    bytes: RefCell<Vec<u8>>,
    version: Cell<u64>,
    read: Cell<usize>,
    written: Cell<usize>,
    is_broken: Cell<bool>,
}

#[derive(Clone)]
struct Memory(Rc<Counted>);

impl Memory {
    fn new(size: usize) -> Self {
        Self(Rc::new(Counted { bytes: vec![0xff; size].into(), ..Counted::default() }))
    }

    fn cells(&self) -> Vec<i32> {
        self.0.bytes.borrow().as_chunks().0.iter().copied().map(i32::from_ne_bytes).collect()
    }

    /// Stands for a kernel.
    fn add_to_all(&self, increment: i32) {
        self.0.bytes.replace(self.cells().iter().flat_map(|cell| (cell + increment).to_ne_bytes()).collect());
        self.0.version.update(|version| version + 1);
    }

    /// The elements read and written since the last call.
    fn traffic(&self) -> (usize, usize) {
        (self.0.read.take() / 4, self.0.written.take() / 4)
    }
}

impl BlockMemory for Memory {
    fn size(&self) -> usize {
        self.0.bytes.borrow().len()
    }

    fn version(&self) -> u64 {
        self.0.version.get()
    }

    fn read(&self, runs: &[Range<usize>], into: &mut [u8]) -> std::result::Result<(), MemoryError> {
        self.0.read.update(|bytes| bytes + into.len());
        runs.iter().cloned().flatten().zip(into).for_each(|(at, byte)| *byte = self.0.bytes.borrow()[at]);
        Ok(())
    }

    fn write(&self, runs: &[Range<usize>], from: &[u8]) -> std::result::Result<(), MemoryError> {
        if self.0.is_broken.get() {
            return Err("it is broken".into());
        }
        self.0.written.update(|bytes| bytes + from.len());
        runs.iter().cloned().flatten().zip(from).for_each(|(at, &byte)| self.0.bytes.borrow_mut()[at] = byte);
        Ok(())
    }
}

fn new<'run>(world: &Group<'run>) -> Result<GlobalArray<'run, i32, 2>> {
    GlobalArray::new(world, &Layout::regular(EXTENTS).ghosts([1, 1]).periodic([true; 2]))
}

pub fn only_what_has_changed_moves(world: &Group) -> Result {
    let label = |[row, column]: [usize; 2]| (100 * row + column) as i32;
    let (mut array, mut on_host) = (new(world)?, new(world)?);
    let (memory, [height, width]) = (Memory::new(array.stored_bytes()), array.block().extents());
    let stored = (height + 2) * (width + 2);
    let (ghosts, edges) = (stored - height * width, height * width - (height - 2) * (width - 2));

    array.fill_with(label)?;
    array.attach(Some(memory.clone()))?;
    assert_eq!(memory.traffic(), (0, stored));

    memory.add_to_all(1);
    array.update_ghosts()?;
    assert_eq!(memory.traffic(), (edges, ghosts));
    on_host.fill_with(|index| label(index) + 1)?;
    on_host.update_ghosts()?;
    assert_eq!(memory.cells(), on_host.with_block(|block| block.cells().to_vec())?);
    array.update_ghosts()?;
    assert_eq!(memory.traffic(), (0, 0));

    world.sync()?;
    assert_eq!(memory.traffic(), (stored, 0));
    Model::new(EXTENTS, |index| label(index) + 1).check(&array)?;
    array.with_block(|block| block.cells().len())?;
    assert_eq!((array.dot(&on_host)?, memory.traffic()), (on_host.dot(&on_host)?, (0, 0)));

    array.read_increment([15, 11], 1000)?;
    array.sync()?;
    assert_eq!(memory.traffic(), (0, usize::from(array.owner_of([15, 11])? == world.rank())));
    assert_eq!(memory.cells(), array.with_block(|block| block.cells().to_vec())?);

    memory.add_to_all(1);
    array.scale(2)?;
    memory.add_to_all(1);
    array.attach(None::<Memory>)?;
    let added = |index| if index == [15, 11] { 1000 * world.ranks() as i32 } else { 0 };
    Model::new(EXTENTS, |index| 2 * (label(index) + 2 + added(index)) + 1).check(&array)
}

/// Only rank 0 has a device.
pub fn failures_reach_every_rank(world: &Group) -> Result {
    let (mut array, is_first) = (new(world)?, world.rank() == 0);
    let fails = |outcome: Result, reason: &str| {
        let (error, elsewhere) = (outcome.expect_err(reason), Error::Elsewhere { rank: 0 }.to_string());
        assert!(error.to_string().contains(if is_first { reason } else { &elsewhere }), "{error}");
    };
    fails(array.attach(is_first.then(|| Memory::new(1))), "holds 1 bytes");
    let memory = Memory::new(array.stored_bytes());
    array.attach(is_first.then(|| memory.clone()))?;

    memory.add_to_all(1);
    array.accumulate([0..1, 0..1], 1, &[7])?;
    fails(array.sync(), "both by a kernel and from a host");
    array.sync()?;

    memory.0.is_broken.set(true);
    fails(array.fill(4), "it is broken");
    memory.0.is_broken.set(false);
    array.sync()?;
    assert!(!is_first || memory.cells().contains(&4));
    Ok(())
}

//! A block's copy on a device, and what the host knows of it. Everything counts bytes.

use std::ops::Range;
use std::slice;

use super::{Error, Result};
use crate::BlockMemory;

/// What the host needs of a block that kernels have written.
#[derive(Clone, Copy)]
pub enum Need<'a> {
    Whole,
    /// The runs that other blocks show in their ghost cells.
    Edges(&'a [Range<usize>]),
}

pub struct Mirror {
    memory: Box<dyn BlockMemory>,
    /// The version that the host has all of.
    whole: u64,
    /// The version whose edges the host has.
    edges: u64,
    /// The latest that the device has got, with its version then.
    ghosts: Option<(u64, Vec<u8>)>,
}

impl Mirror {
    pub fn new(memory: Box<dyn BlockMemory>, block: &[u8]) -> Result<Self> {
        if memory.size() != block.len() {
            return Err(Error::MemorySize { needed: block.len(), given: memory.size() });
        }
        let version = memory.version();
        let mut mirror = Self { memory, whole: version, edges: version, ghosts: None };
        mirror.upload(block, 0..block.len()).map(|()| mirror)
    }

    /// Copies from the side that has changed. `written` holds all that has changed on the host.
    pub fn reconcile(&mut self, block: &mut [u8], written: Range<usize>, need: Need) -> Result<()> {
        let version = self.memory.version();
        if version == self.whole {
            return self.upload(block, written);
        }
        if !written.is_empty() {
            // The device wins at the next sync, which must then restore the edges too.
            self.edges = self.whole;
            return Err(Error::Conflict);
        }
        match need {
            Need::Whole => {
                if !block.is_empty() {
                    self.memory.read(slice::from_ref(&(0..block.len())), block).map_err(Error::Device)?;
                }
                self.whole = version;
            }
            Need::Edges(runs) if version != self.edges && !runs.is_empty() => self.download(block, runs)?,
            Need::Edges(_) => {}
        }
        self.edges = version;
        Ok(())
    }

    pub fn write_ghosts(&mut self, runs: &[Range<usize>], values: &[u8]) -> Result<()> {
        let version = self.memory.version();
        let has_them = self.ghosts.as_ref().is_some_and(|(then, old)| *then == version && old == values);
        if !has_them && !runs.is_empty() {
            self.ghosts = None;
            self.memory.write(runs, values).map_err(Error::Device)?;
            self.ghosts = Some((version, values.into()));
        }
        Ok(())
    }

    fn upload(&mut self, block: &[u8], span: Range<usize>) -> Result<()> {
        if span.is_empty() {
            return Ok(());
        }
        self.ghosts = None;
        self.memory.write(slice::from_ref(&span), &block[span.clone()]).map_err(Error::Device)
    }

    fn download(&self, block: &mut [u8], runs: &[Range<usize>]) -> Result<()> {
        let mut packed = vec![0; runs.iter().map(Range::len).sum()];
        self.memory.read(runs, &mut packed).map_err(Error::Device)?;
        let mut rest = &packed[..];
        for run in runs {
            block[run.clone()].copy_from_slice(&rest[..run.len()]);
            rest = &rest[run.len()..];
        }
        Ok(())
    }
}

//! The way between host memory and a device's.
//!
//! A driver moves pageable memory at a sixth of the speed of pinned memory, and pinning is slow. So
//! pieces go through a few small pinned blocks that are used again. A device that shares the host's
//! memory is mapped instead, and nothing is copied.

use clferry_protocol::View;
use parking_lot::Mutex;

use super::api::{Access, Buffer, CommandQueue, Context, Mapping, Result};
use super::claims::Claims;
use crate::device::transfer::WORKERS;
use crate::device::{PIECE, Producer, Timing};

pub struct Staging {
    idle: Mutex<Vec<Channel>>,
    pinned: bool,
    mapped: Claims,
}

/// Carries one piece at a time. With a queue of its own, it waits for no other and for no kernel.
struct Channel {
    block: Option<Mapping>,
    queue: CommandQueue,
}

impl Staging {
    /// Pins now, so that no pause has to pay for it.
    pub fn new(context: &Context, pinned: bool) -> Result<Self> {
        let channels = (0..*WORKERS).map(|_| Channel::new(context, pinned)).collect::<Result<_>>()?;
        Ok(Self { idle: Mutex::new(channels), pinned, mapped: Claims::default() })
    }

    pub fn read(
        &self,
        context: &Context,
        buffer: &Buffer,
        from: View,
        consume: &mut dyn FnMut(&[u8]),
    ) -> Result<Timing> {
        self.with_channel(context, |Channel { block, queue }| {
            if let Some(block) = block {
                let bytes = &mut block.bytes_mut()[..from.size as usize];
                let timing = queue.read(buffer, from.offset, bytes)?;
                consume(bytes);
                return Ok(timing);
            }
            let _claim = self.mapped.take(from);
            let (mapping, timing) = queue.map(buffer, from.offset, from.size, Access::Read)?;
            consume(mapping.bytes());
            mapping.unmap().map(|()| timing)
        })
    }

    pub fn write(
        &self,
        context: &Context,
        buffer: &Buffer,
        to: View,
        produce: &mut Producer,
    ) -> Result<Timing> {
        self.with_channel(context, |Channel { block, queue }| {
            if let Some(block) = block {
                return queue.write(buffer, to.offset, &mut block.bytes_mut()[..to.size as usize], produce);
            }
            let _claim = self.mapped.take(to);
            let (mut mapping, timing) = queue.map(buffer, to.offset, to.size, Access::Overwrite)?;
            produce(mapping.bytes_mut(), &mut |_| {});
            mapping.unmap().map(|()| timing)
        })
    }

    /// Lends two queues that nothing else is on.
    pub fn with_queues(
        &self,
        context: &Context,
        carry: impl FnOnce([&CommandQueue; 2]) -> Result<()>,
    ) -> Result<()> {
        self.with_channel(context, |one| {
            self.with_channel(context, |other| carry([&one.queue, &other.queue]))
        })
    }

    fn with_channel<T>(&self, context: &Context, carry: impl FnOnce(&mut Channel) -> Result<T>) -> Result<T> {
        let idle = self.idle.lock().pop();
        let mut channel = idle.map_or_else(|| Channel::new(context, self.pinned), Ok)?;
        let carried = carry(&mut channel);
        self.idle.lock().push(channel);
        carried
    }
}

impl Channel {
    fn new(context: &Context, pinned: bool) -> Result<Self> {
        // On a GPU, timestamps would double the time of a short transfer.
        let queue = context.queue(!pinned)?;
        Ok(Self { block: pinned.then(|| pin(context, &queue, PIECE)).transpose()?, queue })
    }
}

pub fn pin(context: &Context, queue: &CommandQueue, bytes: u64) -> Result<Mapping> {
    queue.map(&context.pinned_buffer(bytes)?, 0, bytes, Access::Overwrite).map(|(mapping, _)| mapping)
}

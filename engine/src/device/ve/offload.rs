//! The calls that reach a vector engine. A real one and the emulated one differ only in what implements them.

/// An address in the engine's own memory.
pub type Address = u64;

pub enum Request {
    /// Gives memory that is neither zeroed nor aligned, or 0.
    Allocate {
        bytes: u64,
    },
    Free {
        address: Address,
    },
    /// Loads a shared object, and gives a handle or 0.
    Load {
        object: Vec<u8>,
    },
    /// Gives a function's address, or 0.
    Find {
        library: u64,
        symbol: String,
    },
    /// The function gets the address of a copy of the block.
    Call {
        function: Address,
        block: Vec<u8>,
    },
    Read {
        from: Address,
        bytes: u64,
    },
    Write {
        to: Address,
        data: Vec<u8>,
    },
}

#[derive(Default)]
pub struct Reply {
    pub value: u64,
    /// What was read.
    pub data: Vec<u8>,
}

/// Why the engine's process can no longer be used.
#[derive(Debug, Clone)]
pub struct Lost(pub String);

/// One context on an engine. It serves its requests one at a time, in their order.
pub trait Offload {
    /// Returns without waiting. A refusal shows when the request is finished.
    fn start(&mut self, request: Request);

    /// Waits for the oldest request that has not been finished.
    fn finish(&mut self) -> Result<Reply, Lost>;

    /// While no other is under way.
    fn serve(&mut self, request: Request) -> Result<Reply, Lost> {
        self.start(request);
        self.finish()
    }
}

//! The contract between C for the vector engine and whoever calls it.
//!
//! Each function takes the address of one block of bytes, and gives a `u64`. Words are 64 bits and little-endian.
//!
//! | function | its block |
//! |---|---|
//! | a kernel | a [`Header`], and then the arguments as the kernel's `KernelLayout` says |
//! | [`FILL`] | the address, the bytes, the length of the pattern, and the pattern |
//! | [`COPY`] | the address to copy to, the bytes, and the address to copy from |

use crate::back::status::{Fault, Status};

pub const FILL: &str = "clferry_fill";
pub const COPY: &str = "clferry_copy";

/// The *mailbox* begins with a word that counts the bytes which `printf` has asked for. Each record that follows
/// has a word with the index of its format, and then its arguments, padded to whole words.
pub const MAILBOX_BYTES: u64 = 4 << 20;

/// What a kernel gives if the device has no memory for its work-groups.
pub const NO_MEMORY: u64 = 1 << 32;

#[derive(Debug, Clone, Copy)]
pub struct Header {
    pub groups: [u64; 3],
    pub offset: [u64; 3],
    pub dimensions: u64,
    /// Of all `local` arguments. Each such argument is an offset into these.
    pub passed_bytes: u64,
    pub mailbox: u64,
}

impl Header {
    pub fn words(self) -> Vec<u64> {
        let rest = [self.dimensions, self.passed_bytes, self.mailbox];
        [self.groups, self.offset, rest].into_iter().flatten().chain([0; 7]).collect()
    }
}

/// Of a kernel's result, unless that is [`NO_MEMORY`].
pub fn fault(result: u64) -> Option<Fault> {
    Status(result as u32).fault()
}

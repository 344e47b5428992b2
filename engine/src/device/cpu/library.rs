//! Loads a shared object from memory, so that no folder has to allow execution and no file can change
//! after its checksum was read.

// Loading code cannot be checked.
#![allow(unsafe_code)]

use std::error::Error;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU64, Ordering};

use clferry_compiler::cpu::Strategy;
use clferry_compiler::cpu::abi::{GROUPS_SYMBOL, GroupsFn, ITEM_SYMBOL, ItemFn};
use libloading::os::unix;
use nix::sys::memfd::{MFdFlags, memfd_create};

pub struct Library {
    entry: Entry,
    _loaded: libloading::Library,
}

/// May be called while its library lives.
#[derive(Clone, Copy)]
pub enum Entry {
    Groups(GroupsFn),
    Item(ItemFn),
}

impl Library {
    pub fn load(object: &[u8], strategy: Strategy) -> Result<Self, Box<dyn Error>> {
        let loaded = open(object)?;
        // SAFETY: the object is our compiler's, and its entry has this type.
        let entry = unsafe {
            match strategy {
                Strategy::Split => Entry::Groups(*loaded.get(GROUPS_SYMBOL)?),
                Strategy::Threads => Entry::Item(*loaded.get(ITEM_SYMBOL)?),
            }
        };
        Ok(Self { entry, _loaded: loaded })
    }

    pub fn entry(&self) -> Entry {
        self.entry
    }
}

/// Fails now if a function that it calls is missing, which would otherwise end the process at the call.
pub fn open(object: &[u8]) -> Result<libloading::Library, Box<dyn Error>> {
    static LOADED: AtomicU64 = AtomicU64::new(0);
    let mut file = File::from(memfd_create("clferry-kernel", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(object)?;
    // The dynamic linker takes a path that it has seen for the same library, and descriptors are reused.
    // So each path spells a serial number, in steps that lead nowhere.
    let serial = format!("{:b}", LOADED.fetch_add(1, Ordering::Relaxed));
    let detour = serial.replace('0', "/").replace('1', "./");
    let path = format!("/proc/self/fd/{detour}{}", file.as_raw_fd());
    // SAFETY: the object holds the user's kernels or tasks, which are to run in this process anyway.
    let loaded = unsafe { unix::Library::open(Some(path), unix::RTLD_NOW | unix::RTLD_LOCAL) };
    Ok(loaded.map_err(|error| error.source().map_or(error.to_string(), ToString::to_string))?.into())
}

//! What follows a kernel on the engine: its verdict, and what it has printed.

use std::io::{self, Write};
use std::sync::Arc;

use clferry_compiler::cpu::KernelLayout;
use clferry_compiler::ve::abi::{self, MAILBOX_BYTES, NO_MEMORY};

use super::context::Sequel;
use super::kernels::Loaded;
use super::offload::{Address, Lost, Offload, Request};
use crate::device::{calling, printf};

pub struct Launched {
    pub kernel: Arc<Loaded>,
    pub mailbox: Address,
}

impl Sequel for Launched {
    fn name(&self) -> String {
        format!("the kernel {}", self.kernel.layout.name)
    }

    fn needs_context(&self) -> bool {
        !self.kernel.layout.formats.is_empty()
    }

    fn follow(&self, offload: &mut dyn Offload, result: u64) -> Result<(), Lost> {
        if self.needs_context() {
            self.empty_mailbox(offload)?;
        }
        match abi::fault(result) {
            _ if result == NO_MEMORY => Err(Lost("there is no room for its private memory".into())),
            Some(fault) => Err(Lost(calling::explain(fault, &self.kernel.barriers))),
            None => Ok(()),
        }
    }
}

impl Launched {
    fn empty_mailbox(&self, offload: &mut dyn Offload) -> Result<(), Lost> {
        let asked = offload.serve(Request::Read { from: self.mailbox, bytes: 8 })?.data;
        let asked = asked.first_chunk().map_or(0, |&word| u64::from_le_bytes(word));
        if asked == 0 {
            return Ok(());
        }
        let bytes = asked.min(MAILBOX_BYTES - 8);
        let records = offload.serve(Request::Read { from: self.mailbox + 8, bytes })?.data;
        let mut text = render(&self.kernel.layout, &records);
        if bytes < asked {
            text.extend(
                format!("clferry: {} printed more than fits; the rest is left out\n", self.name()).bytes(),
            );
        }
        let _ = io::stdout().write_all(&text).and_then(|()| io::stdout().flush());
        offload.serve(Request::Write { to: self.mailbox, data: vec![0; 8] }).map(drop)
    }
}

/// As far as the records are whole.
fn render(kernel: &KernelLayout, mut records: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    while let Some((&index, rest)) = records.split_first_chunk()
        && let Some(format) = kernel.formats.get(u64::from_le_bytes(index) as usize)
        && let Some((args, rest)) = rest.split_at_checked(format.bytes.next_multiple_of(8) as usize)
    {
        text.extend(printf::text_of(format, args).unwrap_or_default());
        records = rest;
    }
    text
}

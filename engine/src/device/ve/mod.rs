//! NEC's vector engine, real or emulated. `docs/ve.md` describes it.
//!
//! Its context serves one request at a time, so a transfer waits for the kernels before it, and no flag reaches a
//! running one.

mod context;
mod discover;
mod emulator;
mod kernels;
mod launch;
mod linker;
mod offload;
mod veo;

use std::collections::HashMap;
use std::sync::Arc;

use clferry_compiler::Interface;
use clferry_compiler::cpu::KernelLayout;
use clferry_compiler::cpu::abi::ALIGNMENT;
use clferry_compiler::ve::{self, abi};
use clferry_protocol::{AllocationId, Launch, Program, ProgramId, Range, View, Work};
use parking_lot::RwLock;

use self::context::{Sequel, Ticket};
pub use self::discover::{devices, missing_for_a_vector_engine, rooted};
use self::kernels::Kernels;
use self::launch::Launched;
use self::linker::Linker;
use self::offload::{Address, Request};
use super::ids::TASKS;
use super::source::not_built;
use super::task::{self, Tasks};
use super::{Device, DeviceError, DeviceInfo, Pending, Queue, Timing, calling, host_memory};

pub struct VeDevice {
    info: DeviceInfo,
    linker: Linker,
    programs: RwLock<HashMap<ProgramId, Arc<Kernels>>>,
    tasks: RwLock<HashMap<String, Address>>,
    buffers: RwLock<HashMap<AllocationId, Buffer>>,
    fill: Address,
    copy: Address,
    mailbox: Address,
}

#[derive(Clone, Copy)]
struct Buffer {
    /// As it was allocated, before it was aligned.
    block: Address,
    size: u64,
}

/// Only a name for what ran.
struct Named(String);

impl Sequel for Named {
    fn name(&self) -> String {
        self.0.clone()
    }
}

impl VeDevice {
    pub fn open(info: &DeviceInfo) -> Result<Self, DeviceError> {
        let linker =
            Linker::open(info).map_err(|reason| DeviceError::Unusable { device: info.id.clone(), reason })?;
        let runtime = linker.load("clferry's own code", ve::RUNTIME)?;
        let (fill, copy) = (linker.find(runtime, abi::FILL)?, linker.find(runtime, abi::COPY)?);
        let (programs, tasks, buffers) = Default::default();
        let device = Self { info: info.clone(), linker, programs, tasks, buffers, fill, copy, mailbox: 0 };
        Ok(Self { mailbox: device.zeros(abi::MAILBOX_BYTES)?.start(), ..device })
    }

    fn zeros(&self, size: u64) -> Result<Buffer, DeviceError> {
        let full = || DeviceError::Full { device: self.info.id.clone(), bytes: size };
        let held: u64 = self.buffers.read().values().map(|buffer| buffer.size).sum();
        // The host would grant any size, and kill the process later.
        if self.info.emulated
            && (host_memory::lacks(size) || held.saturating_add(size) > self.info.memory_bytes)
        {
            return Err(full());
        }
        let block = self
            .linker
            .context
            .value_of(Request::Allocate { bytes: size.saturating_add(ALIGNMENT as u64) })?;
        let buffer = Some(Buffer { block, size }).filter(|_| block != 0).ok_or_else(full)?;
        self.call(self.fill, &[buffer.start(), size, 1], &[0], Named("a fill".into())).wait().map(|_| buffer)
    }

    fn address(&self, view: View) -> Result<Address, String> {
        address_in(&self.buffers.read(), view)
    }

    fn call(
        &self,
        function: Address,
        words: &[u64],
        rest: &[u8],
        sequel: impl Sequel + 'static,
    ) -> Arc<Ticket> {
        let block = words.iter().flat_map(|word| word.to_le_bytes()).chain(rest.iter().copied()).collect();
        self.linker.context.submit(Request::Call { function, block }, sequel)
    }

    fn kernel(
        &self,
        program: ProgramId,
        name: &str,
        range: &Range,
    ) -> Result<Arc<kernels::Loaded>, DeviceError> {
        let (kernels, layout) = self.layout(program, name)?;
        calling::check_range(range, &layout, &self.info)
            .map_err(|it| self.linker.refused(&format!("launch {name}"), it))?;
        kernels.load(&self.linker, &layout, range)
    }

    fn layout(
        &self,
        program: ProgramId,
        name: &str,
    ) -> Result<(Arc<Kernels>, Arc<KernelLayout>), DeviceError> {
        let kernels = self.programs.read().get(&program).cloned();
        let kernels = kernels.ok_or_else(|| DeviceError::lacks_kernel(&self.info.id, name))?;
        kernels.layout(&self.info.id, name).map(|layout| (kernels, layout))
    }

    fn launch(
        &self,
        Launch { program, kernel: name, range, args }: &Launch,
    ) -> Result<Arc<Ticket>, DeviceError> {
        let refused = |cause| self.linker.refused(&format!("launch {name}"), cause);
        if *program == TASKS {
            let function = self.tasks.read().get(&**name).copied();
            let function = function.ok_or_else(|| DeviceError::lacks_kernel(&self.info.id, name))?;
            let block = task::block(args, |view| self.address(view)).map_err(refused)?;
            return Ok(self.call(function, &block, &[], Named(format!("the task {name}"))));
        }
        let kernel = self.kernel(*program, name, range)?;
        let mut block = vec![0; kernel.layout.args_bytes as usize];
        let passed_bytes =
            calling::lay_out(&kernel.layout, args, &mut block, |view| self.address(view)).map_err(refused)?;
        let header = abi::Header {
            groups: [0, 1, 2].map(|axis| range.global[axis] / kernel.local[axis]),
            offset: range.offset,
            dimensions: range.dimensions.into(),
            passed_bytes,
            mailbox: self.mailbox,
        };
        Ok(self.call(kernel.function, &header.words(), &block, Launched { kernel, mailbox: self.mailbox }))
    }

    fn transfer(
        &self,
        view: View,
        request: impl FnOnce(Address) -> Request,
    ) -> Result<Arc<Ticket>, DeviceError> {
        // Held until the request is queued: the job may free a buffer that a migration is copying ahead.
        let buffers = self.buffers.read();
        let address =
            address_in(&buffers, view).map_err(|cause| self.linker.refused("lend its memory", cause))?;
        Ok(self.linker.context.submit(request(address), ()))
    }
}

impl Buffer {
    fn start(self) -> Address {
        self.block.next_multiple_of(ALIGNMENT as u64)
    }
}

impl Device for VeDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn build(&self, id: ProgramId, program: &Program) -> Result<(), DeviceError> {
        let kernels = Kernels::new(&self.info.id, &self.linker.toolchain, program)?;
        self.programs.write().insert(id, Arc::new(kernels));
        Ok(())
    }

    /// Its code stays loaded on the engine.
    fn forget(&self, id: ProgramId) {
        self.programs.write().remove(&id);
    }

    fn build_tasks(&self, tasks: &Tasks) -> Result<(), DeviceError> {
        let library =
            self.linker.load_object("the tasks", tasks.build(&self.info.id, &self.linker.compiler)?)?;
        for name in tasks.names() {
            let function = self.linker.find(library, &clferry_compiler::task::symbol(name))?;
            self.tasks.write().insert(name.into(), function);
        }
        Ok(())
    }

    fn foresee(&self, program: ProgramId, launches: &[(Arc<str>, Range)]) -> Result<(), DeviceError> {
        super::build_each(launches, |(name, range)| self.kernel(program, name, range).map(drop))
    }

    fn local_memory(&self, program: ProgramId, kernel: &str) -> Result<u64, DeviceError> {
        self.layout(program, kernel).map(|(_, layout)| layout.local_memory_bytes)
    }

    fn describe(&self, program: &Program) -> Result<Interface, DeviceError> {
        self.linker.toolchain.interface(program).map_err(|error| not_built(&self.info.id, &error, program))
    }

    fn allocate(&self, id: AllocationId, size: u64) -> Result<(), DeviceError> {
        if !self.buffers.read().contains_key(&id) {
            let buffer = self.zeros(size)?;
            self.buffers.write().entry(id).or_insert(buffer);
        }
        Ok(())
    }

    fn free(&self, id: AllocationId) {
        if let Some(Buffer { block, .. }) = self.buffers.write().remove(&id) {
            self.linker.context.submit(Request::Free { address: block }, ());
        }
    }

    fn submit(&self, _: Queue, work: &Work) -> Result<Box<dyn Pending>, DeviceError> {
        let address = |view, action| self.address(view).map_err(|cause| self.linker.refused(action, cause));
        Ok(Box::new(match work {
            Work::Launch(launch) => self.launch(launch)?,
            Work::Fill { to, pattern } if calling::divides(pattern, to.size) => {
                let words = [address(*to, "fill")?, to.size, pattern.len() as u64];
                self.call(self.fill, &words, pattern, Named("a fill".into()))
            }
            Work::Fill { .. } => {
                return Err(self.linker.refused("fill", "the pattern does not divide the range"));
            }
            Work::Copy { from, to } => {
                let (source, target) = (address(*from, "copy")?, address(*to, "copy")?);
                if from.size != to.size || source.abs_diff(target) < to.size {
                    return Err(self.linker.refused("copy", "the ranges overlap or differ in size"));
                }
                self.call(self.copy, &[target, to.size, source], &[], Named("a copy".into()))
            }
        }))
    }

    /// The write would arrive only after the kernel.
    fn raise_flag(&self, _: AllocationId) -> Result<(), DeviceError> {
        Ok(())
    }

    fn read(&self, view: View, consume: &mut dyn FnMut(&[u8])) -> Result<Timing, DeviceError> {
        let ticket = self.transfer(view, |from| Request::Read { from, bytes: view.size })?;
        consume(&ticket.reply()?.0.data);
        ticket.wait()
    }

    fn write(&self, view: View, produce: &mut dyn FnMut(&mut [u8])) -> Result<Timing, DeviceError> {
        let mut data = vec![0; view.size as usize];
        produce(&mut data);
        self.transfer(view, |to| Request::Write { to, data })?.wait()
    }
}

fn address_in(buffers: &HashMap<AllocationId, Buffer>, view: View) -> Result<Address, String> {
    let buffer = buffers.get(&view.allocation).ok_or("there is no such buffer")?;
    let is_inside = view.offset.checked_add(view.size).is_some_and(|end| end <= buffer.size);
    is_inside.then(|| buffer.start() + view.offset).ok_or_else(|| "the range is outside its buffer".into())
}

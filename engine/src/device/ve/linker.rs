//! Starts an engine's process, and gets C into it.

use super::context::Context;
use super::discover;
use super::emulator::{self, Emulator};
use super::offload::{Address, Offload, Request};
use super::veo::Veo;
use crate::device::c_compiler::{CCompiler, Product};
use crate::device::{DeviceError, DeviceInfo, Toolchain};

/// In bytes of C, for the emulation. Its speed is not worth the minutes that `-O3`, or vectorizing more, can take.
const MOST_TO_VECTORIZE: usize = 256 << 10;

pub struct Linker {
    device: String,
    emulated: bool,
    pub toolchain: Toolchain,
    pub compiler: CCompiler,
    pub context: Context,
}

impl Linker {
    pub fn open(info: &DeviceInfo) -> Result<Self, String> {
        info.unusable.clone().map_or(Ok(()), Err)?;
        let toolchain = Toolchain::find()?.clone();
        let (compiler, context) = if info.emulated {
            let compiler = CCompiler::for_host(&toolchain)?;
            let runner = compiler.build(emulator::RUNNER, Product::Executable, &[])?;
            let spawn = move || {
                Emulator::spawn(&runner).map_err(|error| format!("its process does not start: {error}"))
            };
            (compiler, Context::open(&info.id, move || Ok(Box::new(spawn()?) as Box<dyn Offload>))?)
        } else {
            let node = discover::nodes().into_iter().find(|node| node.id() == info.id).ok_or("it is gone")?;
            let compiler = CCompiler::for_ve(&toolchain, node.architecture())?;
            (
                compiler,
                Context::open(&info.id, move || Ok(Box::new(Veo::open(node.number)?) as Box<dyn Offload>))?,
            )
        };
        Ok(Self { device: info.id.clone(), emulated: info.emulated, toolchain, compiler, context })
    }

    /// Of C that clferry has written. Gives the library.
    pub fn load(&self, what: &str, source: &str) -> Result<u64, DeviceError> {
        let mut options: Vec<String> = match source.len() {
            _ if !self.emulated => vec![],
            ..=MOST_TO_VECTORIZE => vec!["-O2".into(), "-ftree-vectorize".into()],
            _ => vec!["-O1".into()],
        };
        // clang can get bit blends wrong with AVX-512, and an emulation need not be that fast.
        options.extend((self.emulated && cfg!(target_arch = "x86_64")).then(|| "-mno-avx512f".into()));
        let object = self.compiler.build(source, Product::Library, &options);
        self.load_object(what, object.map_err(|log| self.refused(&format!("build {what}"), log))?)
    }

    pub fn load_object(&self, what: &str, object: Vec<u8>) -> Result<u64, DeviceError> {
        let library = Some(self.context.value_of(Request::Load { object })?).filter(|&library| library != 0);
        library.ok_or_else(|| self.refused(&format!("load {what}"), "its linker does not take the library"))
    }

    pub fn find(&self, library: u64, symbol: &str) -> Result<Address, DeviceError> {
        let function = self.context.value_of(Request::Find { library, symbol: symbol.into() })?;
        Some(function)
            .filter(|&it| it != 0)
            .ok_or_else(|| self.refused("load code", format!("it lacks {symbol}")))
    }

    pub fn refused(&self, action: &str, cause: impl ToString) -> DeviceError {
        DeviceError::Refused { device: self.device.clone(), action: action.into(), cause: cause.to_string() }
    }
}

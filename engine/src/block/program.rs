//! Kernels that take blocks.

use std::array;
use std::sync::Arc;

use clferry_compiler::{Interface, Param, ParamKind, Scalar, Type};
use clferry_protocol::{Arg, Launch, Program, ProgramId, Range, Work};

use super::{DeviceBlock, Open};
use crate::device::{self, Device, DeviceError, Queue};

/// OpenCL C that is built for one device.
pub struct BlockProgram {
    open: Arc<Open>,
    built: Built,
    interface: Interface,
}

/// Made with `into()`: from a `&DeviceBlock`, or from a number of the parameter's own type.
pub struct Argument<'a>(Given<'a>);

enum Given<'a> {
    Block(&'a DeviceBlock),
    Number(Scalar, Vec<u8>),
}

/// Released when it is dropped.
pub(super) struct Built {
    device: Arc<dyn Device>,
    id: ProgramId,
}

impl BlockProgram {
    pub(super) fn new(open: &Arc<Open>, program: &Program) -> Result<Self, DeviceError> {
        let built = Built::new(open, program)?;
        let interface = device::read_interface(program).or_else(|_| open.device.describe(program))?;
        Ok(Self { open: open.clone(), built, interface })
    }

    /// Runs a kernel over one to three dimensions, and waits for it. Without work-items it does nothing.
    ///
    /// A block counts as written unless its parameter is `const` or `constant`.
    pub fn launch(&self, kernel: &str, global: &[usize], arguments: &[Argument]) -> Result<(), DeviceError> {
        let refuse = |cause: String| self.open.refuse(format!("launch {kernel}"), cause);
        let found = self.interface.kernels.iter().find(|it| it.name == kernel);
        let params = &found.ok_or_else(|| refuse("the program has no such kernel".into()))?.params;
        if !(1..=3).contains(&global.len()) {
            return Err(refuse(format!("a launch has 1 to 3 dimensions, not {}", global.len())));
        }
        if arguments.len() != params.len() {
            return Err(refuse(format!("it takes {} arguments, not {}", params.len(), arguments.len())));
        }
        let pairs = params.iter().zip(arguments);
        let args = pairs.clone().map(|(param, given)| self.bind(param, given));
        let args = args.collect::<Result<_, _>>().map_err(refuse)?;
        if global.contains(&0) {
            return Ok(());
        }
        for (param, given) in pairs {
            if let (ParamKind::Global, Given::Block(block)) = (param.kind, &given.0) {
                block.note_write();
            }
        }
        self.built.launch(kernel, global, args)
    }

    fn bind(&self, param: &Param, Argument(given): &Argument) -> Result<Arg, String> {
        use ParamKind::{Constant, Global, GlobalConst, Value};
        match (given, param.kind, &param.ty) {
            (Given::Block(block), _, _) if !Arc::ptr_eq(&block.allocation().open, &self.open) => {
                Err(format!("the block for `{}` is from another `BlockDevice`", param.name))
            }
            (Given::Block(block), Global | GlobalConst | Constant, _) => {
                Ok(Arg::Buffer(block.allocation().view))
            }
            (Given::Number(given, bytes), Value, Type::Scalar(taken)) if given == taken => {
                Ok(Arg::Value(bytes.clone()))
            }
            // A typedef that the driver has not resolved. It checks the size.
            (Given::Number(_, bytes), Value, Type::Opaque(_)) => Ok(Arg::Value(bytes.clone())),
            _ => Err(format!("the argument for `{}` has the wrong type", param.name)),
        }
    }
}

impl Built {
    pub fn new(open: &Open, program: &Program) -> Result<Self, DeviceError> {
        let id = ProgramId(open.new_id());
        open.device.build(id, program).map(|()| Self { device: open.device.clone(), id })
    }

    pub fn launch(&self, kernel: &str, global: &[usize], args: Vec<Arg>) -> Result<(), DeviceError> {
        let range = Range {
            dimensions: global.len() as u8,
            offset: [0; 3],
            global: array::from_fn(|axis| global.get(axis).map_or(1, |&items| items as u64)),
            local: None,
        };
        let launch = Launch { program: self.id, kernel: kernel.into(), range, args };
        self.device.submit(Queue::Untimed, &Work::Launch(launch))?.wait().map(drop)
    }
}

impl Drop for Built {
    fn drop(&mut self) {
        self.device.forget(self.id);
    }
}

impl<'a> From<&'a DeviceBlock> for Argument<'a> {
    fn from(block: &'a DeviceBlock) -> Self {
        Self(Given::Block(block))
    }
}

macro_rules! numbers {
    ($($type:ty: $scalar:ident),*) => {$(
        impl From<$type> for Argument<'_> {
            fn from(number: $type) -> Self {
                Self(Given::Number(Scalar::$scalar, number.to_le_bytes().into()))
            }
        }
    )*};
}

numbers!(i32: Int, u32: Uint, i64: Long, u64: Ulong, f32: Float, f64: Double);

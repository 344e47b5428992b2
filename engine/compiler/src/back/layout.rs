//! Where things lie for native code: in the argument block, and in a `printf`'s record.

use cranelift_entity::EntitySet;
use serde::{Deserialize, Serialize};

use crate::CompileError;
use crate::analysis::instructions;
use crate::ir::{Elem, Function, GlobalId, Inst, Module, Op, Query, Space, Ty};

/// Of the argument block, of scratch, and of each `local` argument within it: that of a `double16`.
pub const ALIGNMENT: usize = 128;

/// What is known of a kernel before it is built for a local size.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KernelLayout {
    pub name: String,
    pub params: Vec<ParamLayout>,
    /// The size of the argument block.
    pub args_bytes: u64,
    /// Of the `local` variables that the kernel declares.
    pub local_memory_bytes: u64,
    pub required_group: Option<[u64; 3]>,
    pub has_barriers: bool,
    /// Whether it can tell how its range is cut up: by barriers, by local memory, or by any work-item
    /// function but `get_global_id` and `get_work_dim`.
    pub sees_groups: bool,
    pub formats: Vec<Format>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ParamLayout {
    pub name: String,
    pub kind: Passing,
    /// In the argument block.
    pub offset: u64,
    /// As `sizeof` gives it, so three lanes count as four.
    pub size: u64,
}

/// What the argument block holds for a parameter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Passing {
    /// The address of global or constant memory.
    Buffer,
    /// A `u64`: where the memory lies, counted from the start of scratch.
    Local,
    /// The bytes of a scalar, a vector or a struct.
    Value,
}

/// A call of `printf`. Strings that `%s` named are already part of `text`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Format {
    pub text: String,
    pub args: Vec<FormatArg>,
    /// Of all the arguments.
    pub bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FormatArg {
    pub offset: u64,
    pub lanes: u8,
    pub lane_bytes: u8,
    /// Or else an integer or an address.
    pub is_float: bool,
}

/// Hands out offsets, one after the other.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Packer {
    end: u64,
}

impl Packer {
    pub fn place(&mut self, size: u64, align: u64) -> u64 {
        let offset = self.end.next_multiple_of(align.max(1));
        self.end = offset + size;
        offset
    }

    pub fn bytes(self) -> u64 {
        self.end.next_multiple_of(ALIGNMENT as u64)
    }
}

impl KernelLayout {
    pub(super) fn new(module: &Module, kernel: &Function) -> Self {
        let info = kernel.kernel.clone().unwrap_or_default();
        let mut block = Packer::default();
        let params = kernel.params().iter().zip(info.params).map(|(&value, param)| {
            let ty = kernel[value].ty;
            let padded = ty.bytes().next_power_of_two();
            let (kind, size, align) = match (param.struct_size, ty.elem) {
                (Some(size), _) => (Passing::Value, size, param.align),
                (None, Elem::Ptr(Space::Local)) => (Passing::Local, padded, padded),
                (None, Elem::Ptr(_)) => (Passing::Buffer, padded, padded),
                (None, _) => (Passing::Value, padded, padded),
            };
            ParamLayout { name: param.name, kind, offset: block.place(size, align), size }
        });
        let params = params.collect();
        let mut formats = Vec::new();
        for format in instructions(kernel).filter_map(|inst| Format::of(kernel, inst)) {
            if !formats.contains(&format) {
                formats.push(format);
            }
        }
        Self {
            name: kernel.name.clone(),
            params,
            args_bytes: block.bytes(),
            local_memory_bytes: local_variables(module, kernel).map(|id| module.globals[id].size).sum(),
            required_group: info.required_group,
            has_barriers: instructions(kernel).any(|inst| matches!(inst.op, Op::Barrier { .. })),
            sees_groups: sees_groups(kernel),
            formats,
        }
    }

    /// The index of a `printf`'s format. `args` has each lane of a vector on its own.
    pub(super) fn format(&self, text: &str, args: &[Elem]) -> Result<usize, CompileError> {
        let kinds = || args.iter().map(|elem| (elem.bytes() as u8, elem.is_float()));
        let fits = |format: &Format| format.lanes().map(|lane| (lane.lane_bytes, lane.is_float)).eq(kinds());
        let index = self.formats.iter().position(|format| format.text == text && fits(format));
        index.ok_or_else(|| CompileError::Internal(format!("the format {text:?} has no layout")))
    }
}

impl Format {
    /// Each lane of each argument, as an argument of its own.
    pub(super) fn lanes(&self) -> impl Iterator<Item = FormatArg> + '_ {
        self.args.iter().flat_map(|&arg| {
            let offsets = (0..arg.lanes).map(move |lane| arg.offset + u64::from(lane * arg.lane_bytes));
            offsets.map(move |offset| FormatArg { offset, lanes: 1, ..arg })
        })
    }

    fn of(function: &Function, inst: &Inst) -> Option<Self> {
        let Op::Printf(text) = &inst.op else { return None };
        let mut record = Packer::default();
        let args = inst.args.iter().map(|&arg| {
            let ty @ Ty { elem, lanes } = function[arg].ty;
            let offset = record.place(ty.bytes(), 8);
            FormatArg { offset, lanes, lane_bytes: elem.bytes() as u8, is_float: elem.is_float() }
        });
        Some(Self { text: text.to_string(), args: args.collect(), bytes: record.end })
    }
}

fn sees_groups(kernel: &Function) -> bool {
    let params = kernel.params().iter().map(|&param| &kernel[param]);
    params.chain(instructions(kernel)).any(|inst| match inst.op {
        Op::WorkItem(query, _) => !matches!(query, Query::GlobalId | Query::WorkDim),
        Op::Barrier { .. } => true,
        _ => inst.ty.elem == Elem::Ptr(Space::Local),
    })
}

pub fn local_variables(module: &Module, kernel: &Function) -> impl Iterator<Item = GlobalId> {
    let mut seen = EntitySet::new();
    instructions(kernel).filter_map(move |inst| match inst.op {
        Op::Global(id) if module.globals[id].space == Space::Local && seen.insert(id) => Some(id),
        _ => None,
    })
}

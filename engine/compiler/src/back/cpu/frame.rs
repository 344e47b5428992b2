//! What a kernel finds around it: its arguments, the launch, its variables, and the host.

use std::mem::offset_of;

use cranelift_entity::SecondaryMap;

use super::abi::{Dispatch, Status};
use super::llvm::{Memory, Operand, Type, Writer, list};
use crate::back::layout::{KernelLayout, Packer, Passing, local_variables};
use crate::ir::{Binary, Elem, Function, GlobalId, Module, Query, Space};

pub struct Frame<'a> {
    pub module: &'a Module,
    pub layout: &'a KernelLayout,
    pub local: [u64; 3],
    pub params: Vec<Operand>,
    pub num_groups: [Operand; 3],
    global_offset: [Operand; 3],
    work_dim: Operand,
    variables: SecondaryMap<GlobalId, Option<Operand>>,
    /// What of scratch is taken so far.
    pub scratch: Packer,
}

/// Which work-item. The local ids may be vectors.
#[derive(Debug, Clone, Copy)]
pub struct Position {
    pub group: [Operand; 3],
    pub local: [Operand; 3],
}

/// A cache line, which is also the widest vector.
pub const LINE: u64 = 64;

impl<'a> Frame<'a> {
    /// At the start of a function with the arguments `%dispatch` and `%scratch`.
    pub fn new(
        out: &mut Writer,
        module: &'a Module,
        kernel: &Function,
        layout: &'a KernelLayout,
        local: [u64; 3],
    ) -> Self {
        let args = field(out, Type::PTR, offset_of!(Dispatch, args));
        let structs = kernel.kernel.iter().flat_map(|info| &info.params).map(|param| param.struct_size);
        let params =
            kernel.params().iter().zip(&layout.params).zip(structs).map(|((&value, param), size)| {
                let (address, reach) =
                    (out.offset(args, param.offset as i64), Memory::Bookkeeping.aligned(1));
                match param.kind {
                    Passing::Value if size.is_some() => address,
                    Passing::Value | Passing::Buffer => out.load(kernel[value].ty.into(), address, reach),
                    Passing::Local => {
                        let offset = out.load(Type::I64, address, reach);
                        out.element(Type::PTR.argument("scratch"), Elem::I8, offset)
                    }
                }
            });
        let params = params.collect();
        let mut triple = |offset| [0, 8, 16].map(|step| field(out, Type::I64, offset + step));
        let mut frame = Self {
            module,
            layout,
            local,
            params,
            num_groups: triple(offset_of!(Dispatch, num_groups)),
            global_offset: triple(offset_of!(Dispatch, global_offset)),
            work_dim: field(out, Type::I32, offset_of!(Dispatch, work_dim)),
            variables: SecondaryMap::new(),
            scratch: Packer::default(),
        };
        for id in local_variables(module, kernel) {
            frame.variables[id] = Some(frame.reserve(out, module.globals[id].size, module.globals[id].align));
        }
        frame
    }

    /// Takes a piece of scratch.
    pub fn reserve(&mut self, out: &mut Writer, size: u64, align: u64) -> Operand {
        out.offset(Type::PTR.argument("scratch"), self.scratch.place(size, align.max(LINE)) as i64)
    }

    pub fn address_of(&self, global: GlobalId) -> Operand {
        self.variables[global].unwrap_or(Operand::address_of(global))
    }

    pub fn query(&self, out: &mut Writer, query: Query, dimension: u8, position: &Position) -> Operand {
        let at = usize::from(dimension);
        let size = Type::I64.constant(self.local[at]);
        match query {
            Query::GlobalId => {
                let start = out.binary(Binary::Mul, position.group[at], size);
                out.fold(Binary::Add, &[start, self.global_offset[at], position.local[at]])
            }
            Query::LocalId => position.local[at],
            Query::GroupId => position.group[at],
            Query::GlobalSize => out.binary(Binary::Mul, self.num_groups[at], size),
            Query::LocalSize => size,
            Query::NumGroups => self.num_groups[at],
            Query::GlobalOffset => self.global_offset[at],
            Query::WorkDim => self.work_dim,
        }
    }

    pub fn call_host(&self, out: &mut Writer, index: u16, args: &[Operand], result: Type) -> Option<Operand> {
        let table = field(out, Type::PTR, offset_of!(Dispatch, host_functions));
        let entry = out.offset(table, 8 * i64::from(index));
        let function = out.load(Type::PTR, entry, Memory::Bookkeeping.aligned(8));
        out.call(Some(result), function, args)
    }

    pub fn printf(&self, out: &mut Writer, index: usize, args: &[Operand]) -> Option<Operand> {
        let format = &self.layout.formats[index];
        let record = out.stack(format.bytes, 8);
        for (lane, &arg) in format.lanes().zip(args) {
            let address = out.offset(record, lane.offset as i64);
            out.store(address, arg, Memory::Bookkeeping.aligned(1));
        }
        let function = field(out, Type::PTR, offset_of!(Dispatch, printf));
        let sink = field(out, Type::PTR, offset_of!(Dispatch, printf_sink));
        out.call(Some(Type::I32), function, &[sink, Type::I32.constant(index as u64), record])
    }
}

/// Of the dispatch.
pub fn field(out: &mut Writer, ty: Type, offset: usize) -> Operand {
    let address = out.offset(Type::PTR.argument("dispatch"), offset as i64);
    out.load(ty, address, Memory::Bookkeeping.aligned(ty.elem.bytes()))
}

/// The coordinates of the point with this number, where dimension 0 changes fastest.
pub fn coordinates(out: &mut Writer, number: Operand, extents: [Operand; 3]) -> [Operand; 3] {
    let x = out.binary(Binary::URem, number, extents[0]);
    let row = out.binary(Binary::UDiv, number, extents[0]);
    [x, out.binary(Binary::URem, row, extents[1]), out.binary(Binary::UDiv, row, extents[1])]
}

pub fn status(status: impl Into<Status>) -> Operand {
    Type::I32.constant(status.into().0.into())
}

/// The definitions of the module's constants. Each is a packed struct of bytes and addresses.
pub fn constants(module: &Module) -> String {
    let constants = || module.globals.iter().filter(|(_, global)| global.space != Space::Local);
    let bytes = |bytes: &[u8]| {
        let escaped: String = bytes.iter().map(|byte| format!("\\{byte:02X}")).collect();
        (format!("[{} x i8]", bytes.len()), format!("c\"{escaped}\""))
    };
    let (mut types, mut values) = (String::new(), String::new());
    for (id, global) in constants() {
        let mut addresses = global.addresses.clone();
        addresses.sort_by_key(|address| address.at);
        let (mut fields, mut done) = (Vec::new(), 0);
        for address in addresses {
            let target = Operand::address_of(address.target);
            fields.push(bytes(&global.bytes[done..address.at as usize]));
            fields.push(("i8*".into(), format!("getelementptr (i8, {target}, i64 {})", address.offset)));
            done = address.at as usize + 8;
        }
        fields.push(bytes(&global.bytes[done..]));
        let contents = list(fields.iter().map(|(ty, value)| format!("{ty} {value}")));
        types += &format!("%{id} = type <{{{}}}>\n", list(fields.iter().map(|(ty, _)| ty)));
        values +=
            &format!("@{id} = private constant %{id} <{{{contents}}}>, align {}\n", global.align.max(1));
    }
    types + &values
}

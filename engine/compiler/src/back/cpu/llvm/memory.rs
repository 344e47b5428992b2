//! Loads, stores and atomics.

use std::fmt::{self, Display, Formatter};

use super::{Operand, Type, Writer};
use crate::ir::{Access, Atomic, Compare, Elem, Space};

/// Memories that never overlap, which LLVM learns as unrelated types of its alias analysis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    /// Any two may be the same buffer.
    Buffers,
    Local,
    Private,
    Slots,
    /// What only the code's own machinery touches.
    Bookkeeping,
}

const MEMORIES: [Memory; 5] =
    [Memory::Buffers, Memory::Local, Memory::Private, Memory::Slots, Memory::Bookkeeping];

/// How many numbers of metadata [`tags`] takes.
pub(super) const TAG_NODES: usize = 2 * MEMORIES.len() + 1;

/// How an access is made.
#[derive(Debug, Clone, Copy)]
pub struct Reach {
    pub memory: Memory,
    pub align: u64,
    pub volatile: bool,
}

impl Memory {
    pub fn aligned(self, align: u64) -> Reach {
        Reach { memory: self, align, volatile: false }
    }
}

impl Reach {
    /// Through a pointer of the kernel's. Alignment beyond a lane's is not trusted, since it gains nothing.
    pub fn through(pointer: Elem, Access { align, volatile }: Access, lane: Elem) -> Self {
        let memory = match pointer {
            Elem::Ptr(Space::Local) => Memory::Local,
            Elem::Ptr(Space::Private) => Memory::Private,
            _ => Memory::Buffers,
        };
        Self { memory, align: align.clamp(1, lane.bytes()), volatile }
    }

    fn volatile(self) -> &'static str {
        if self.volatile { "volatile " } else { "" }
    }
}

impl Display for Memory {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "!tbaa !{}", *self as usize)
    }
}

pub(super) fn tags() -> impl Iterator<Item = String> {
    let root = TAG_NODES - 1;
    let nodes = MEMORIES.into_iter().map(move |memory| {
        let (tag, ty) = (memory as usize, memory as usize + MEMORIES.len());
        format!("!{tag} = !{{!{ty}, !{ty}, i64 0}}\n!{ty} = !{{!\"{memory:?}\", !{root}, i64 0}}")
    });
    nodes.chain([format!("!{root} = !{{!\"clferry\"}}")])
}

pub(super) fn pointers_to(ty: Type, lanes: u32) -> String {
    if lanes > 1 { format!("<{lanes} x {ty}*>") } else { format!("{ty}*") }
}

impl Writer {
    pub fn load(&mut self, ty: Type, address: Operand, reach: Reach) -> Operand {
        let (address, Reach { memory, align, .. }) = (self.typed(address, ty), reach);
        self.assign(ty, format_args!("load {}{ty}, {address}, align {align}, {memory}", reach.volatile()))
    }

    pub fn store(&mut self, address: Operand, value: Operand, reach: Reach) {
        let (address, Reach { memory, align, .. }) = (self.typed(address, value.ty), reach);
        self.line(format_args!("store {}{value}, {address}, align {align}, {memory}", reach.volatile()));
    }

    /// From one address, or from one for each lane. Lanes outside the mask are zero.
    pub fn load_masked(&mut self, ty: Type, address: Operand, mask: Operand, reach: Reach) -> Operand {
        let (name, pointer, address) = self.masked(["load", "gather"], ty, address);
        self.declarations.insert(format!("declare {ty} {name}({pointer}, i32, {}, {ty})", mask.ty));
        let (Reach { memory, align, .. }, zero) = (reach, ty.constant(0));
        self.assign(ty, format_args!("call {ty} {name}({address}, i32 {align}, {mask}, {zero}), {memory}"))
    }

    /// To one address, or to one for each lane, where the last lane wins.
    pub fn store_masked(&mut self, address: Operand, value: Operand, mask: Operand, reach: Reach) {
        let (name, pointer, address) = self.masked(["store", "scatter"], value.ty, address);
        self.declarations.insert(format!("declare void {name}({}, {pointer}, i32, {})", value.ty, mask.ty));
        let Reach { memory, align, .. } = reach;
        self.line(format_args!("call void {name}({value}, {address}, i32 {align}, {mask}), {memory}"));
    }

    /// Gives the old value.
    pub fn atomic(&mut self, op: Atomic, address: Operand, operands: &[Operand]) -> Operand {
        let (first, ty) = (operands[0], operands[0].ty);
        let address = self.typed(address, ty);
        let name = match op {
            Atomic::CompareExchange => {
                let pair = self
                    .assign(ty, format_args!("cmpxchg {address}, {first}, {} seq_cst seq_cst", operands[1]));
                return self.assign(ty, format_args!("extractvalue {{{ty}, i1}} {}, 0", pair.name()));
            }
            Atomic::Exchange => "xchg".into(),
            Atomic::SMin => "min".into(),
            Atomic::SMax => "max".into(),
            op => format!("{op:?}").to_lowercase(),
        };
        self.assign(ty, format_args!("atomicrmw {name} {address}, {first} seq_cst"))
    }

    pub fn peek(&mut self, address: Operand) -> Operand {
        self.load(Type::I32, address, Reach { volatile: true, ..Memory::Buffers.aligned(4) })
    }

    /// Sets a word that is 0, and gives what it holds afterwards.
    pub fn claim(&mut self, address: Operand, value: Operand) -> Operand {
        let zero = Type::I32.constant(0);
        let old = self.atomic(Atomic::CompareExchange, address, &[zero, value]);
        let was_free = self.compare(Compare::Eq, old, zero);
        self.select(was_free, value, old)
    }

    /// Any address will do.
    pub fn prefetch(&mut self, address: Operand) {
        self.declarations.insert("declare void @llvm.prefetch.p0i8(i8*, i32, i32, i32)".into());
        self.line(format_args!("call void @llvm.prefetch.p0i8({address}, i32 0, i32 3, i32 1)"));
    }

    pub fn fence(&mut self) {
        self.line(format_args!("fence acq_rel"));
    }

    /// The address with the type that releases before 15 ask for.
    pub(super) fn typed(&mut self, address: Operand, to: Type) -> String {
        let ty = pointers_to(to, address.ty.lanes);
        format!("{ty} {}", self.assign(address.ty, format_args!("bitcast {address} to {ty}")).name())
    }

    /// The intrinsic's name, the type of its address, and that address.
    fn masked(
        &mut self,
        [adjacent, apart]: [&str; 2],
        ty: Type,
        address: Operand,
    ) -> (String, String, String) {
        let lanes = address.ty.lanes;
        let (name, pointee, vector) = if lanes == 1 {
            (adjacent, ty, String::new())
        } else {
            (apart, ty.times(1), format!("v{lanes}"))
        };
        let name = format!("@llvm.masked.{name}.{}.{vector}p0{}", ty.suffix(), pointee.suffix());
        (name, pointers_to(pointee, lanes), self.typed(address, pointee))
    }
}

//! The SSA form that every front end produces and every back end reads.
//!
//! A function is a graph of basic blocks. Blocks take parameters where other IRs have phis, so all that
//! flows along an edge is written on that edge. Instructions live in an arena, and a [`Value`] names both
//! an instruction and its result.

mod op;
mod text;
mod types;
mod verify;

use std::ops::Index;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

pub use op::{Access, Atomic, Binary, Builtin, BuiltinParam, Cast, Compare, Op, Query, Unary};
pub use types::{Elem, Space, Ty};
pub use verify::{verify, verify_function};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

handles! {
    Value "v";
    Block "b";
    FunctionId "f";
    GlobalId "g";
    FileId "file";
    /// Where a value waits while its work-item stands at a cut.
    Slot "slot";
    /// The code between cuts.
    Region "region";
}

#[derive(Debug, Clone, Default)]
pub struct Module {
    pub functions: PrimaryMap<FunctionId, Function>,
    pub globals: PrimaryMap<GlobalId, Global>,
    pub files: PrimaryMap<FileId, String>,
}

/// A variable in constant memory, or in local memory, where each work-group has its own.
#[derive(Debug, Clone)]
pub struct Global {
    pub name: String,
    pub space: Space,
    pub size: u64,
    pub align: u64,
    /// All `size` bytes of a constant. Empty for a local variable.
    pub bytes: Vec<u8>,
    /// Pointers within `bytes`.
    pub addresses: Vec<Address>,
}

/// The eight bytes at `at` hold the address of `target`, plus `offset`.
#[derive(Debug, Clone, Copy)]
pub struct Address {
    pub at: u64,
    pub target: GlobalId,
    pub offset: i64,
}

#[derive(Debug, Clone)]
pub struct Function {
    pub name: String,
    pub kernel: Option<KernelInfo>,
    pub result: Ty,
    pub entry: Block,
    /// Those that `entry` does not reach mean nothing.
    pub blocks: PrimaryMap<Block, BlockData>,
    /// Those that no reached block lists mean nothing.
    pub insts: PrimaryMap<Value, Inst>,
}

/// What a kernel's callers and a back end must know beyond the types of its parameters.
#[derive(Debug, Clone, Default)]
pub struct KernelInfo {
    pub params: Vec<KernelParam>,
    pub required_group: Option<[u64; 3]>,
}

#[derive(Debug, Clone, Default)]
pub struct KernelParam {
    pub name: String,
    /// The scalar and lanes that the source gives the value or what it points to, unless that is a struct or `void`.
    pub element: Option<(crate::Scalar, u8)>,
    /// The size of a struct that is passed by value. The parameter is then a private pointer to bytes
    /// that all work-items share and none writes.
    pub struct_size: Option<u64>,
    /// Of that struct, or of what a pointer points to.
    pub align: u64,
    pub is_const: bool,
    pub is_restrict: bool,
}

#[derive(Debug, Clone, Default)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub body: Vec<Value>,
    pub end: End,
    /// On a loop's header: the count of its `#pragma unroll`, with 0 for all of it.
    pub unroll: Option<u32>,
    /// The count that only NVIDIA's compiler is given, if there is no other.
    pub unroll_on_nvidia: Option<u32>,
}

#[derive(Debug, Clone)]
pub struct Inst {
    pub op: Op,
    pub args: SmallVec<[Value; 3]>,
    pub ty: Ty,
    pub place: Option<Place>,
}

/// An [`Op::Alloca`].
#[derive(Debug, Clone, Copy)]
pub struct PrivateArray {
    pub start: Value,
    pub size: u64,
    pub align: u64,
}

/// Where in the user's source an instruction comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub file: FileId,
    pub line: u32,
}

/// How a block ends. A `switch` is a chain of branches.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum End {
    Jump(Edge),
    /// To the first edge if `condition` holds, else to the second.
    Branch {
        condition: Value,
        edges: [Edge; 2],
    },
    Return(Option<Value>),
    /// The work-item waits for its group, which then goes on with that region. Only in a split kernel.
    Cut(Region),
    /// No valid program gets here. Also the end of a block that is still being built.
    #[default]
    Unreachable,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edge {
    pub to: Block,
    pub args: Vec<Value>,
}

impl BlockData {
    /// Every value that it defines, parameters first.
    pub fn values(&self) -> impl Iterator<Item = Value> + '_ {
        self.params.iter().chain(&self.body).copied()
    }
}

impl PrivateArray {
    /// From one work-item's copy to the next one's, where they lie side by side.
    pub fn stride(self) -> u64 {
        self.size.max(1).next_multiple_of(self.align)
    }
}

impl Edge {
    pub fn to(to: Block) -> Self {
        Self { to, args: Vec::new() }
    }
}

impl End {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch { edges, .. } => edges,
            Self::Return(_) | Self::Cut(_) | Self::Unreachable => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch { edges, .. } => edges,
            Self::Return(_) | Self::Cut(_) | Self::Unreachable => &mut [],
        }
    }

    /// Every value that it uses.
    pub fn operands(&self) -> impl Iterator<Item = Value> + '_ {
        let own = match *self {
            Self::Branch { condition, .. } => Some(condition),
            Self::Return(value) => value,
            _ => None,
        };
        own.into_iter().chain(self.edges().iter().flat_map(|edge| edge.args.iter().copied()))
    }

    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        if let Self::Branch { condition: value, .. } | Self::Return(Some(value)) = self {
            *value = map(*value);
        }
        self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args).for_each(|arg| *arg = map(*arg));
    }
}

impl Module {
    pub fn kernels(&self) -> impl Iterator<Item = (FunctionId, &Function)> {
        self.functions.iter().filter(|(_, function)| function.kernel.is_some())
    }

    pub fn kernel(&self, name: &str) -> Option<&Function> {
        self.kernels().map(|(_, kernel)| kernel).find(|kernel| kernel.name == name)
    }

    /// Such as `heat.cl:12`.
    pub fn describe(&self, place: Place) -> String {
        format!("{}:{}", self.files[place.file], place.line)
    }

    pub fn describe_or(&self, place: Option<Place>, otherwise: &str) -> String {
        place.map_or_else(|| otherwise.into(), |place| self.describe(place))
    }
}

impl Function {
    /// A function with an empty entry block.
    pub fn new(name: impl Into<String>, result: Ty) -> Self {
        let mut blocks = PrimaryMap::new();
        let entry = blocks.push(BlockData::default());
        Self { name: name.into(), kernel: None, result, entry, blocks, insts: PrimaryMap::new() }
    }

    pub fn params(&self) -> &[Value] {
        &self.blocks[self.entry].params
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    pub fn add_param(&mut self, block: Block, ty: Ty) -> Value {
        let param = self.create(Op::Param, &[], ty, None);
        self.blocks[block].params.push(param);
        param
    }

    /// An instruction that is in no block yet.
    pub fn create(&mut self, op: Op, args: &[Value], ty: Ty, place: Option<Place>) -> Value {
        self.insts.push(Inst { op, args: args.into(), ty, place })
    }

    pub fn append(&mut self, block: Block, op: Op, args: &[Value], ty: Ty, place: Option<Place>) -> Value {
        let value = self.create(op, args, ty, place);
        self.blocks[block].body.push(value);
        value
    }

    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + '_ {
        self.blocks[block].end.edges().iter().map(|edge| edge.to)
    }

    /// Every value that the block's instructions and its end use.
    pub fn operands(&self, block: Block) -> impl Iterator<Item = Value> + '_ {
        let args = self[block].body.iter().flat_map(|&value| self[value].args.iter().copied());
        args.chain(self[block].end.operands())
    }

    pub fn private_array(&self, start: Value) -> Option<PrivateArray> {
        let Op::Alloca { size, align } = self[start].op else { return None };
        Some(PrivateArray { start, size, align })
    }

    pub fn private_arrays(&self) -> impl Iterator<Item = PrivateArray> + '_ {
        self[self.entry].body.iter().filter_map(|&value| self.private_array(value))
    }

    /// What remains of a pointer without the offsets that were added to it.
    pub fn base_of(&self, mut pointer: Value) -> Value {
        while self[pointer].op == Op::PtrAdd {
            pointer = self[pointer].args[0];
        }
        pointer
    }

    /// Whether the instruction is pure, gives a scalar from scalars, and takes a few cycles at most.
    pub fn is_cheap(&self, value: Value) -> bool {
        let inst = &self[value];
        let is_quick = match inst.op {
            Op::Binary { op: Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem, .. } => {
                self.constant(inst.args[1]).is_some()
            }
            Op::Binary { op: Binary::FDiv, .. } | Op::Unary(Unary::Sqrt) => false,
            Op::Builtin(_) | Op::Host(_) | Op::Extract(_) => false,
            ref op => op.is_pure(),
        };
        is_quick && inst.ty.lanes == 1
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// Rewrites every use of a value that `replacements` maps, following chains of them to their end.
    pub fn replace_uses(&mut self, replacements: &SecondaryMap<Value, Option<Value>>) {
        let resolve =
            |value| std::iter::successors(Some(value), |&value| replacements[value]).last().unwrap_or(value);
        self.insts.values_mut().flat_map(|inst| &mut inst.args).for_each(|arg| *arg = resolve(*arg));
        self.blocks.values_mut().for_each(|block| block.end.map_operands(resolve));
    }
}

impl Index<Value> for Function {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value]
    }
}

impl Index<Block> for Function {
    type Output = BlockData;

    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

//! Runs one work-item, an instruction at a time.

use std::collections::HashMap;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::{SmallVec, smallvec};

use crate::ir::{Atomic, Block, Cast, Edge, End, Function, Inst, Module, Op, Query, Region, Slot, Ty, Value};
use crate::pass::evaluate::evaluate;

pub type Lanes = SmallVec<[u64; 1]>;

/// A pointer holds the number of its object, from 1, above a 32-bit offset. An access outside panics.
#[derive(Default)]
pub struct Memory {
    objects: Vec<Vec<u8>>,
}

impl Memory {
    pub fn allocate(&mut self, bytes: Vec<u8>) -> u64 {
        self.objects.push(bytes);
        (self.objects.len() as u64) << 32
    }

    pub fn bytes(&mut self, pointer: u64, size: u64) -> &mut [u8] {
        &mut self.objects[(pointer >> 32) as usize - 1][pointer as u32 as usize..][..size as usize]
    }

    fn load(&mut self, pointer: u64, ty: Ty) -> Lanes {
        decode(self.bytes(pointer, ty.bytes()), ty)
    }

    fn store(&mut self, pointer: u64, lanes: &[u64], ty: Ty) {
        self.bytes(pointer, ty.bytes()).copy_from_slice(&encode(lanes, ty));
    }
}

fn encode(lanes: &[u64], ty: Ty) -> Vec<u8> {
    lanes.iter().flat_map(|lane| lane.to_le_bytes().into_iter().take(ty.elem.bytes() as usize)).collect()
}

fn decode(bytes: &[u8], ty: Ty) -> Lanes {
    let lane = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    bytes.chunks(ty.elem.bytes() as usize).map(lane).collect()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Barrier(Value),
    Cut(Region),
    Return,
}

pub enum Event<'a> {
    Entered(Block),
    Computed(Value, &'a [u64]),
}

struct Frame<'a> {
    function: &'a Function,
    values: SecondaryMap<Value, Lanes>,
    block: Block,
    next: usize,
}

pub struct Item<'a> {
    pub module: &'a Module,
    pub ids: Box<dyn Fn(Query, usize) -> u64>,
    pub slots: HashMap<Slot, u64>,
    frames: Vec<Frame<'a>>,
    /// The kernel's allocas, by their place in the entry block, which is how regions share them.
    private: HashMap<usize, u64>,
}

impl<'a> Item<'a> {
    pub fn new(module: &'a Module, ids: Box<dyn Fn(Query, usize) -> u64>) -> Self {
        Self { module, ids, slots: HashMap::new(), frames: Vec::new(), private: HashMap::new() }
    }

    pub fn call(&mut self, function: &'a Function, args: &[Lanes]) {
        let mut values = SecondaryMap::with_capacity(function.insts.len());
        function.params().iter().zip(args).for_each(|(&param, arg)| values[param] = arg.clone());
        self.frames.push(Frame { function, values, block: function.entry, next: 0 });
    }

    /// The module's globals are the first objects of `memory`. `watch` is for a kernel without calls.
    pub fn run(&mut self, memory: &mut Memory, watch: &mut dyn FnMut(Event)) -> Stop {
        loop {
            let frame = self.frames.last_mut().unwrap();
            let function = frame.function;
            let Some(&value) = function[frame.block].body.get(frame.next) else {
                match self.leave_block(watch) {
                    Some(stop) => return stop,
                    None => continue,
                }
            };
            frame.next += 1;
            let args: Vec<_> = function[value].args.iter().map(|&arg| frame.values[arg].clone()).collect();
            match function[value].op {
                Op::Barrier { .. } => return Stop::Barrier(value),
                Op::Call(callee) => self.call(&self.module.functions[callee], &args),
                _ => {
                    let result = self.execute(memory, function, &function[value], &args);
                    watch(Event::Computed(value, &result));
                    self.frames.last_mut().unwrap().values[value] = result;
                }
            }
        }
    }

    fn leave_block(&mut self, watch: &mut dyn FnMut(Event)) -> Option<Stop> {
        let frame = self.frames.last_mut().unwrap();
        let function = frame.function;
        let Edge { to, args } = match &function[frame.block].end {
            End::Jump(edge) => edge,
            End::Branch { condition, edges } => &edges[usize::from(frame.values[*condition][0] == 0)],
            End::Cut(next) => return self.frames.pop().map(|_| Stop::Cut(*next)),
            End::Return(result) => {
                let result = result.map(|value| frame.values[value].clone()).unwrap_or_default();
                self.frames.pop();
                let Some(caller) = self.frames.last_mut() else { return Some(Stop::Return) };
                caller.values[caller.function[caller.block].body[caller.next - 1]] = result;
                return None;
            }
            End::Unreachable => panic!("{} reached the unreachable", function.name),
        };
        watch(Event::Entered(*to));
        let args: Vec<_> = args.iter().map(|&arg| frame.values[arg].clone()).collect();
        for (&param, arg) in function[*to].params.iter().zip(args) {
            watch(Event::Computed(param, &arg));
            frame.values[param] = arg;
        }
        (frame.block, frame.next) = (*to, 0);
        None
    }

    fn execute(&mut self, memory: &mut Memory, function: &Function, inst: &Inst, args: &[Lanes]) -> Lanes {
        let arg_ty = |index: usize| function[inst.args[index]].ty;
        let scalar = match inst.op {
            Op::Global(id) => (id.index() as u64 + 1) << 32,
            Op::WorkItem(query, dimension) => (self.ids)(query, dimension.into()),
            Op::Alloca { size, .. } => match &self.frames[..] {
                [kernel] => *self
                    .private
                    .entry(kernel.next)
                    .or_insert_with(|| memory.allocate(vec![0; size as usize])),
                _ => memory.allocate(vec![0; size as usize]),
            },
            Op::Build => return args.iter().map(|arg| arg[0]).collect(),
            Op::Extract(lane) => args[0][usize::from(lane)],
            Op::Cast(Cast::Bits) => return decode(&encode(&args[0], arg_ty(0)), inst.ty),
            Op::Load(_) | Op::Peek => return memory.load(args[0][0], inst.ty),
            Op::LoadSlot(slot) => self.slots[&slot],
            Op::Atomic(op) => {
                let old = memory.load(args[0][0], inst.ty)[0];
                memory.store(args[0][0], &[atomic(op, old, args, inst.ty)], inst.ty);
                old
            }
            Op::Claim => {
                if memory.load(args[0][0], inst.ty)[0] == 0 {
                    memory.store(args[0][0], &args[1], inst.ty);
                }
                return memory.load(args[0][0], inst.ty);
            }
            // Any function of the operands will do, since both sides of a comparison have it.
            Op::Builtin(_) if inst.op.is_pure() => {
                let mixed = args.iter().flatten().fold(0, |mixed: u64, lane| (mixed ^ lane).wrapping_mul(31));
                return (0..inst.ty.lanes)
                    .map(|lane| (mixed % 97 + u64::from(lane)) & inst.ty.elem.mask())
                    .collect();
            }
            _ if inst.ty == Ty::VOID => {
                self.act(memory, function, inst, args);
                return Lanes::new();
            }
            _ => {
                assert!(inst.op.is_pure(), "the interpreter lacks `{inst}`");
                let from = inst.args.first().map_or(inst.ty, |_| arg_ty(0)).elem;
                let lane = |lane: usize| {
                    let args: SmallVec<[u64; 3]> = args.iter().map(|arg| arg[lane % arg.len()]).collect();
                    evaluate(&inst.op, &args, from, inst.ty.elem).unwrap_or(0)
                };
                return (0..inst.ty.lanes.into()).map(lane).collect();
            }
        };
        smallvec![scalar]
    }

    fn act(&mut self, memory: &mut Memory, function: &Function, inst: &Inst, args: &[Lanes]) {
        match inst.op {
            Op::Store(_) => memory.store(args[0][0], &args[1], function[inst.args[1]].ty),
            Op::SetBytes { size, .. } => memory.bytes(args[0][0], size).fill(args[1][0] as u8),
            Op::CopyBytes { size, .. } => {
                let bytes = memory.bytes(args[1][0], size).to_vec();
                memory.bytes(args[0][0], size).copy_from_slice(&bytes);
            }
            Op::StoreSlot(slot) => self.slots.extend([(slot, args[0][0])]),
            Op::Fence | Op::Mark => {}
            _ => panic!("the interpreter lacks `{inst}`"),
        }
    }
}

fn atomic(op: Atomic, old: u64, args: &[Lanes], ty: Ty) -> u64 {
    let (operand, signed) = (args[1][0], |bits: &u64| ty.elem.signed(*bits));
    match op {
        Atomic::Add => old.wrapping_add(operand),
        Atomic::Sub => old.wrapping_sub(operand),
        Atomic::Exchange => operand,
        Atomic::CompareExchange if old == operand => args[2][0],
        Atomic::CompareExchange => old,
        Atomic::SMin => std::cmp::min_by_key(old, operand, signed),
        Atomic::SMax => std::cmp::max_by_key(old, operand, signed),
        Atomic::UMin => old.min(operand),
        Atomic::UMax => old.max(operand),
        Atomic::And => old & operand,
        Atomic::Or => old | operand,
        Atomic::Xor => old ^ operand,
    }
}

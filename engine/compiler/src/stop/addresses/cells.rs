//! Addresses in memory. In a private array they are followed, as long as they are moved as whole, aligned words.

use std::collections::BTreeSet;

use super::{Addresses, NUMBER, Origins, Tag, Touch, UNTRACED, touches};
use crate::ir::{Binary, Elem, Function, Inst, Op, Space, Ty, Value};

pub const WORD: u64 = 8;

/// Where an address may lie in an array.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell {
    at: Offsets,
    holds: Tag,
}

/// `first` plus any multiple of `stride`. That tells the fields of an array of structs apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Offsets {
    first: i64,
    stride: u64,
}

impl Offsets {
    const ANY: Self = Self { first: 0, stride: 1 };

    fn of(kernel: &Function, value: Value) -> Self {
        let inst = &kernel[value];
        let factor = || kernel.constant(inst.args[1]);
        let multiples = |stride: Option<u64>| Self { first: 0, stride: stride.unwrap_or(1) };
        match inst.op {
            Op::Alloca { .. } => Self { first: 0, stride: 0 },
            Op::Const(bits) => Self { first: bits as i64, stride: 0 },
            Op::PtrAdd => Self::of(kernel, inst.args[0]).plus(Self::of(kernel, inst.args[1]), 1),
            Op::Binary { op: Binary::Mul, .. } => multiples(factor().map(|by| (by as i64).unsigned_abs())),
            Op::Binary { op: Binary::Shl, .. } => multiples(factor().map(|count| 1 << (count % 64))),
            _ => Self::ANY,
        }
    }

    fn plus(self, other: Self, sign: i64) -> Self {
        let first = self.first.wrapping_add(other.first.wrapping_mul(sign));
        Self { first, stride: gcd(self.stride, other.stride) }
    }

    /// Whether `size` bytes from here may touch a word at `other`.
    fn overlaps(self, size: u64, other: Self) -> bool {
        let Self { first, stride } = other.plus(self, -1);
        let last_byte = i128::from(first) + i128::from(WORD) - 1;
        let nearest = last_byte.checked_rem_euclid(stride.into()).unwrap_or(last_byte);
        (0..i128::from(size) + i128::from(WORD) - 1).contains(&nearest)
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The bytes that the instruction touches, and whether it moves them as whole words.
pub fn extent(kernel: &Function, inst: &Inst) -> (u64, bool) {
    let scalar = |ty: Ty, align: u64| (ty.bytes(), (ty == Ty::I64 || ty.elem.is_ptr()) && align >= WORD);
    match inst.op {
        Op::Load(access) => scalar(inst.ty, access.align),
        Op::Store(access) => scalar(kernel[inst.args[1]].ty, access.align),
        Op::CopyBytes { size, align } | Op::SetBytes { size, align } => (size, (size | align) % WORD == 0),
        _ => (u32::MAX.into(), false),
    }
}

impl Addresses {
    /// What the private array may hold, or `None` if that is untraced.
    pub fn held(&self, array: Tag) -> Option<Vec<Tag>> {
        let held: BTreeSet<_> =
            self.holders.get(&array).into_iter().flatten().map(|cell| cell.holds).collect();
        (!held.contains(&UNTRACED)).then(|| held.into_iter().collect())
    }

    /// Whether the pointer is into arrays that hold addresses. It then is into no others.
    pub(super) fn is_holder(&self, pointer: Value) -> bool {
        self.origins[pointer].iter().any(|tag| self.holders.contains_key(tag))
    }

    /// Notes what an access does to memory, and gives the origins of its result.
    pub(super) fn access(&mut self, kernel: &Function, inst: &Inst) -> Origins {
        let ((size, is_whole), touches) = (extent(kernel, inst), touches(inst));
        let spoiled = |cell: Cell| if is_whole { cell } else { Cell { holds: UNTRACED, ..cell } };

        // What moves, with offsets from the start of the access.
        let is_data = |arg: &&Value| touches.iter().all(|touch| touch.pointer != **arg);
        let data = match inst.op {
            Op::Store(_) => self.either([inst.args[1]]),
            _ => self.either(inst.args.iter().filter(is_data).copied()),
        };
        let start = Offsets { first: 0, stride: if is_whole { 0 } else { 1 } };
        let mut moving: Vec<_> =
            data.into_iter().filter(|&tag| tag != NUMBER).map(|holds| Cell { at: start, holds }).collect();
        for &Touch { pointer, writes } in &touches {
            self.admit(kernel, inst, pointer);
            // A part of an address that is overwritten leaves a rest that is none.
            if !writes || !is_whole {
                let at = Offsets::of(kernel, pointer);
                let cells = self.origins[pointer].iter().filter_map(|tag| self.holders.get(tag)).flatten();
                let is_within_reach = |cell: &Cell| {
                    let reach = self.reach(kernel, pointer).filter(|_| cell.at.stride == 0);
                    let first = i128::from(cell.at.first);
                    reach.is_none_or(|(least, most)| {
                        least < first + i128::from(WORD) && first < most + i128::from(size)
                    })
                };
                let met = cells.filter(|cell| at.overlaps(size, cell.at) && is_within_reach(cell));
                moving.extend(met.map(|cell| Cell { at: cell.at.plus(at, -1), ..*cell }));
            }
        }
        let is_foreign = |&Touch { pointer, .. }: &Touch| {
            let is_shared = kernel[pointer].ty != Ty::ptr(Space::Private);
            is_shared && inst.ty.elem.is_ptr() || is_whole && !self.origins[pointer].is_disjoint(&self.tables)
        };
        moving.extend(touches.iter().any(is_foreign).then_some(Cell { at: Offsets::ANY, holds: UNTRACED }));
        let moving: Vec<_> = moving.into_iter().map(spoiled).collect();
        for touch in touches.iter().filter(|touch| touch.writes) {
            self.write(kernel, inst, touch.pointer, &moving);
        }
        moving.iter().map(|cell| cell.holds).chain([NUMBER]).collect()
    }

    /// The least and the most offset of a pointer in its array, if no index of it can be negative. That keeps an
    /// array in a struct apart from the pointers beside it.
    fn reach(&self, kernel: &Function, pointer: Value) -> Option<(i128, i128)> {
        match (&kernel[pointer].op, &kernel[pointer].args[..]) {
            (Op::Alloca { .. }, _) => Some((0, 0)),
            (Op::PtrAdd, &[base, bytes]) => {
                let (least, most) = self.reach(kernel, base)?;
                let (down, up) = match kernel.constant(bytes) {
                    Some(bits) => (bits as i64, bits as i64),
                    None => (0, i64::try_from(self.bounds[bytes]).ok()?),
                };
                Some((least + i128::from(down), most + i128::from(up)))
            }
            _ => None,
        }
    }

    /// All arrays that one pointer may be into must keep their tags alike.
    fn admit(&mut self, kernel: &Function, inst: &Inst, pointer: Value) {
        let is_private = kernel[pointer].ty == Ty::ptr(Space::Private);
        if is_private && (self.is_holder(pointer) || !self.holders.is_empty() && self.is_untraced(pointer)) {
            self.hold(kernel, inst, pointer, &[]);
        }
    }

    fn write(&mut self, kernel: &Function, inst: &Inst, pointer: Value, cells: &[Cell]) {
        let Elem::Ptr(space) = kernel[pointer].ty.elem else { return };
        // A pointer that is a mere number has come from memory, and may be into anything.
        let is_wild = space == Space::Global && self.origins[pointer].contains(&NUMBER);
        self.written.extend(self.origins[pointer].iter().copied().chain(is_wild.then_some(UNTRACED)));
        match space {
            _ if cells.is_empty() => {}
            Space::Private => self.hold(kernel, inst, pointer, cells),
            _ => _ = self.escapes.entry(space).or_insert(inst.place),
        }
    }

    fn hold(&mut self, kernel: &Function, inst: &Inst, pointer: Value, cells: &[Cell]) {
        for tag in self.origins[pointer].clone().into_iter().filter(|&tag| tag != NUMBER) {
            let Some(Op::Alloca { size, .. }) = self.definition(tag).map(|array| kernel[array].op.clone())
            else {
                self.escapes.entry(Space::Private).or_insert(inst.place);
                continue;
            };
            // Reducing the offsets keeps the cells few, also if a loop copies them on and on.
            let place = |cell: &Cell| {
                let Offsets { first, stride } = cell.at.plus(Offsets::of(kernel, pointer), 1);
                let first =
                    first.rem_euclid(if stride == 0 { size.max(1) } else { stride.min(1 << 62) } as i64);
                Cell { at: Offsets { first, stride }, ..*cell }
            };
            self.holders.entry(tag).or_default().extend(cells.iter().map(place));
        }
    }
}

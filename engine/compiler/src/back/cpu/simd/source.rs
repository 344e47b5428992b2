//! Operands for scalar code that picks a lane at run time.

use super::indices::Indexed;
use super::tile::Tile;
use crate::back::cpu::llvm::{Memory, Operand, Type, Writer};
use crate::ir::{Binary, Cast, Compare, Elem, Value};

impl Tile<'_> {
    pub fn source(&mut self, value: Value) -> Source {
        if self.plan.is_uniform(value) {
            return Source::Same(self.scalar(value, 0));
        }
        if let (Some(stride), Elem::Ptr(_)) = (self.plan.stride(value), self.function[value].ty.elem) {
            return Source::Strided {
                starts: self.each_row(|tile, row| tile.scalar(value, row)),
                row_lanes: self.tiling.row_lanes().into(),
                stride,
            };
        }
        if let Some(indexed @ Indexed { array, index, cast, .. }) = self.plan.indexed_narrowly(value) {
            let (array, index) = (self.source(array), self.index_source(index, cast));
            return Source::Element(indexed, Box::new([array, index]));
        }
        let vectors = self.vectors(value);
        self.spill(vectors, self.function[value].ty.elem)
    }

    /// Of 32 bits, since a processor is slow to read single bytes back from a vector that it has just stored.
    fn index_source(&mut self, index: Value, cast: Cast) -> Source {
        if self.function[index].ty.elem == Elem::I32 {
            return self.source(index);
        }
        let vectors =
            self.vectors(index).into_iter().map(|part| self.out.cast(cast, part, Elem::I32)).collect();
        self.spill(vectors, Elem::I32)
    }

    fn spill(&mut self, vectors: Vec<Operand>, elem: Elem) -> Source {
        let buffer = self.buffer(elem);
        for (part, vector) in vectors.into_iter().enumerate() {
            let address = self.in_buffer(buffer, elem, part);
            self.out.store(address, vector, Memory::Bookkeeping.aligned(1));
        }
        Source::Buffer(buffer, elem)
    }

    pub fn buffer(&mut self, elem: Elem) -> Operand {
        let part = u64::from(self.tiling.lanes) * elem.bytes();
        self.out.stack(self.tiling.parts() as u64 * part, part.min(32))
    }

    pub fn in_buffer(&mut self, buffer: Operand, elem: Elem, part: usize) -> Operand {
        self.out.offset(buffer, part as i64 * i64::from(self.tiling.lanes) * elem.bytes() as i64)
    }
}

/// Where a lane finds its operand.
pub enum Source {
    Same(Operand),
    Buffer(Operand, Elem),
    /// An address that each lane of a row adds so much to.
    Strided {
        starts: Vec<Operand>,
        row_lanes: u64,
        stride: i64,
    },
    /// The address of an element of an array.
    Element(Indexed, Box<[Source; 2]>),
}

impl Source {
    pub fn at(&self, out: &mut Writer, lane: Operand) -> Operand {
        match *self {
            Self::Same(operand) => operand,
            Self::Buffer(buffer, elem) => {
                let address = out.element(buffer, elem, lane);
                out.load(Type::scalar(elem), address, Memory::Bookkeeping.aligned(1))
            }
            Self::Strided { ref starts, row_lanes, stride } => {
                let mut start = starts[0];
                for (row, &later) in (0..).zip(starts).skip(1) {
                    let is_reached = out.compare(Compare::ULe, Type::I64.constant(row * row_lanes), lane);
                    let later = out.offset(later, stride.wrapping_mul(-((row * row_lanes) as i64)));
                    start = out.select(is_reached, later, start);
                }
                let offset = out.binary(Binary::Mul, lane, Type::I64.constant(stride as u64));
                out.element(start, Elem::I8, offset)
            }
            Self::Element(Indexed { cast, unit, .. }, ref pieces) => {
                let [array, index] = pieces.each_ref().map(|piece| piece.at(out, lane));
                let index = out.cast(cast, index, Elem::I64);
                out.element(array, unit, index)
            }
        }
    }
}

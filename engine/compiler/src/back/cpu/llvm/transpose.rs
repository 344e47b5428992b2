//! Turns adjacent records into a vector for each field, and back, if the number of fields is a power of two.
//!
//! Each round of shuffles parts the even from the odd elements of two vectors, or merges them. A vector is made
//! of *pieces*, and no element leaves its piece, since some processors shuffle quickly only within 128 bits.
//! It is the loads and stores that put each piece in its place.

use super::{Operand, Reach, Type, Writer};

#[derive(Debug, Clone, Copy)]
pub struct Records {
    /// Of one field in all records.
    pub column: Type,
    pub fields: u32,
    /// Elements in a piece.
    pub piece: u32,
}

impl Records {
    /// Where the pieces of a vector lie, in bytes from the first record.
    fn offsets(self, vector: u32) -> impl Iterator<Item = i64> {
        let bytes = i64::from(self.piece) * self.column.elem.bytes() as i64;
        (0..self.column.lanes / self.piece).map(move |index| i64::from(index * self.fields + vector) * bytes)
    }

    /// In each piece, `pick` gives for each place an element of that piece of `a`, followed by that of `b`.
    fn shuffle(self, out: &mut Writer, a: Operand, b: Operand, pick: impl Fn(u32) -> u32) -> Operand {
        let Self { column: Type { lanes, .. }, piece, .. } = self;
        let picks = (0..lanes).map(|lane| (lane - lane % piece, pick(lane % piece)));
        out.shuffle(a, b, picks.map(|(start, at)| at / piece * lanes + start + at % piece))
    }

    pub fn load(self, out: &mut Writer, start: Operand, reach: Reach) -> Vec<Operand> {
        let load = |vector| {
            let pieces = self.offsets(vector).map(|offset| {
                let address = out.offset(start, offset);
                out.load(self.column.times(self.piece), address, reach)
            });
            let pieces: Vec<_> = pieces.collect();
            out.concatenate(&pieces)
        };
        let mut vectors: Vec<_> = (0..self.fields).map(load).collect();
        for _ in 0..self.fields.ilog2() {
            let halves = [0, 1].into_iter().flat_map(|odd| vectors.chunks(2).map(move |pair| (odd, pair)));
            vectors =
                halves.map(|(odd, pair)| self.shuffle(out, pair[0], pair[1], |at| 2 * at + odd)).collect();
        }
        vectors
    }

    pub fn store(self, out: &mut Writer, start: Operand, mut vectors: Vec<Operand>, reach: Reach) {
        let piece = self.piece;
        for _ in 0..self.fields.ilog2() {
            let (evens, odds) = vectors.split_at(vectors.len() / 2);
            let halves = evens.iter().zip(odds).flat_map(|(&a, &b)| [(a, b, 0), (a, b, piece / 2)]);
            let merge = |(a, b, first)| self.shuffle(out, a, b, |at| at % 2 * piece + first + at / 2);
            vectors = halves.map(merge).collect();
        }
        let mut pieces = Vec::new();
        for (index, vector) in (0..).zip(vectors) {
            pieces.extend(self.offsets(index).zip((0..).step_by(piece as usize)).map(|at| (at, vector)));
        }
        // In the order of their addresses, which a processor's store buffer likes best.
        pieces.sort_by_key(|piece| piece.0);
        for ((offset, first), vector) in pieces {
            let (address, stored) =
                (out.offset(start, offset), out.shuffle(vector, vector, first..first + piece));
            out.store(address, stored, reach);
        }
    }
}

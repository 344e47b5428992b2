//! What the built-in functions compute on the CPU, against references that share no code with them.

#![cfg(test)]

mod convert;
mod geometric;
mod integer;
mod maths;
mod native;
mod vectors;

/// A seeded stream of random numbers: SplitMix64.
struct Random(u64);

impl Random {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, limit: usize) -> usize {
        self.bits() as usize % limit
    }

    /// Between `-limit` and `limit`.
    fn within(&mut self, limit: f64) -> f64 {
        self.bits() as i64 as f64 / 2f64.powi(63) * limit
    }

    /// Often at or beside a power of two or its negative, and otherwise of any length.
    fn integer(&mut self) -> u64 {
        let size = match self.below(3) {
            0 => self.bits() >> self.below(64),
            1 => (1u64 << self.below(64)).wrapping_add(self.bits() % 5).wrapping_sub(2),
            _ => [0u64, 1 << 7, 1 << 15, 1 << 31, 1 << 63][self.below(5)].wrapping_sub(self.bits() % 2),
        };
        if self.below(2) == 0 { size } else { size.wrapping_neg() }
    }
}

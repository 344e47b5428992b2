//! Vectors are taken apart and built again, whatever the shuffle or the index.

use super::body::Body;
use crate::ir::{Op, Ty, Value};

impl Body<'_, '_, '_> {
    pub fn splat(&mut self, lane: Value, lanes: u8) -> Value {
        if lanes > 1 { self.build(&vec![lane; lanes.into()]) } else { lane }
    }

    /// There is at least one lane.
    pub fn build(&mut self, lanes: &[Value]) -> Value {
        self.emit(Op::Build, lanes, Ty { lanes: lanes.len() as u8, ..self.ty(lanes[0]) })
    }

    /// Never empty.
    pub fn lanes(&mut self, vector: Value) -> Vec<Value> {
        (0..self.ty(vector).lanes.max(1)).map(|index| self.lane(vector, index.into())).collect()
    }

    fn lane(&mut self, vector: Value, index: u64) -> Value {
        let (ty, inst) = (self.ty(vector), &self.function[vector]);
        match inst.args.get(index as usize) {
            _ if index >= ty.lanes.into() => self.undefined(ty.lane()),
            Some(&lane) if inst.op == Op::Build => lane,
            _ => self.emit(Op::Extract(index as u8), &[vector], ty.lane()),
        }
    }

    pub fn extract(&mut self, vector: Value, index: Value) -> Value {
        if let Some(index) = self.function.constant(index) {
            return self.lane(vector, index);
        }
        let lanes = self.lanes(vector);
        (1..)
            .zip(&lanes[1..])
            .fold(lanes[0], |other, (case, &lane)| self.select_case(index, case, lane, other))
    }

    pub fn insert(&mut self, vector: Value, new: Value, index: Value) -> Value {
        let (mut lanes, known) = (self.lanes(vector), self.function.constant(index));
        for (case, lane) in (0..).zip(&mut lanes) {
            *lane = match known {
                Some(index) if index == case => new,
                Some(_) => *lane,
                None => self.select_case(index, case, new, *lane),
            };
        }
        let built = self.build(&lanes);
        if known.is_none() {
            self.insertions.insert(built, [vector, new, index]);
        }
        built
    }

    pub fn shuffle(&mut self, a: Value, b: Value, mask: Value) -> Value {
        let (ty, mut lanes) = (self.ty(a), self.lanes(mask));
        for lane in &mut lanes {
            *lane = match self.function.constant(*lane).filter(|_| !self.undefined.contains(*lane)) {
                Some(index) if index < ty.lanes.into() => self.lane(a, index),
                Some(index) => self.lane(b, index - u64::from(ty.lanes)),
                None => self.undefined(ty.lane()),
            };
        }
        self.build(&lanes)
    }
}

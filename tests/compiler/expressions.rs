//! Random expressions. None has an effect, and each is defined for all values.

use clferry_compiler::Scalar::{self, *};

use crate::generator::{Generator, INPUT_WORDS, INTEGERS, SCALARS, VECTORS};

const COMPARISONS: [&str; 6] = ["<", "<=", "==", "!=", ">=", ">"];

impl Generator {
    /// A `uint` on which the whole group agrees.
    pub fn uniform(&mut self, depth: u8) -> String {
        let agreed: Vec<_> =
            self.counters.iter().filter(|(_, agreed)| *agreed).map(|(name, _)| name.clone()).collect();
        match self.rng.u8(..if depth == 0 { 5 } else { 10 }) {
            0 => format!("{}u", self.rng.u8(..20)),
            1 if self.is_grouped => "group".into(),
            2 | 3 if !agreed.is_empty() => agreed[self.rng.usize(..agreed.len())].clone(),
            5 => format!("in[{} % 999]", self.uniform(depth - 1)),
            6 if self.is_grouped => format!("tile[{} % size]", self.uniform(depth - 1)),
            7.. => format!(
                "({} {} {})",
                self.uniform(depth - 1),
                self.pick(&["+", "-", "*", "^", ">>"]),
                self.uniform(depth - 1)
            ),
            _ => format!("u{}", self.rng.u8(..3)),
        }
    }

    pub fn uniform_condition(&mut self) -> String {
        format!("{} % 3 {} 1", self.uniform(2), self.pick(&COMPARISONS))
    }

    pub fn condition(&mut self, depth: u8) -> String {
        let (comparison, id) = (self.pick(&COMPARISONS), self.id());
        match self.rng.u8(..if depth == 0 { 4 } else { 8 }) {
            0 => self.uniform_condition(),
            1 => format!("{id} {comparison} {} % 40", self.uniform(1)),
            2 | 3 => format!("({} & {}) == 0", self.value(Uint, depth), self.pick(&[1, 1, 2, 3, 15])),
            4 => format!(
                "({} {} {})",
                self.condition(depth - 1),
                self.pick(&["&&", "||"]),
                self.condition(depth - 1)
            ),
            _ => {
                let scalar = self.pick(&SCALARS);
                format!("{} {comparison} {}", self.value(scalar, depth - 1), self.value(scalar, depth - 1))
            }
        }
    }

    pub fn value(&mut self, scalar: Scalar, depth: u8) -> String {
        let text = match self.rng.u8(..10) {
            _ if depth == 0 => self.leaf(scalar),
            0 => self.leaf(scalar),
            1 => format!(
                "{} ? {} : {}",
                self.condition(depth - 1),
                self.value(scalar, depth - 1),
                self.value(scalar, depth - 1)
            ),
            2 | 3 => self.load(depth - 1),
            _ if matches!(scalar, Float | Double) => self.real(scalar, depth - 1),
            _ => self.integer(scalar, depth - 1),
        };
        if text == format!("x_{}", scalar.name()) { text } else { format!("({})({text})", scalar.name()) }
    }

    /// Has lanes of the same type and number as the variable `x_{scalar}{lanes}`.
    pub fn vector(&mut self, scalar: Scalar, lanes: usize, depth: u8) -> String {
        let name = format!("{}{lanes}", scalar.name());
        let operand = |this: &mut Self| this.vector(scalar, lanes, depth - 1);
        match self.rng.u8(..if depth == 0 { 4 } else { 9 }) {
            0 => format!("x_{name}"),
            1 => format!(
                "x_{name}.s{}",
                String::from_iter((0..lanes).map(|_| self.rng.usize(..lanes).to_string()))
            ),
            2 => {
                format!("({name})({})", Vec::from_iter((0..lanes).map(|_| self.value(scalar, 0))).join(", "))
            }
            3 => format!("convert_{name}(vload{lanes}({} % 999, in))", self.id()),
            4 => {
                format!("select({}, {}, {} < {})", operand(self), operand(self), operand(self), operand(self))
            }
            5 => format!("({} * {})", operand(self), self.value(scalar, 1)),
            _ => {
                let operators: &[_] =
                    if scalar == Float { &["+", "-", "*"] } else { &["+", "-", "*", "^", "&", "<<", ">>"] };
                format!("({} {} {})", operand(self), self.pick(operators), operand(self))
            }
        }
    }

    fn id(&mut self) -> &'static str {
        if self.is_grouped {
            self.pick(&["gid", "lid", "lid", "(uint)get_local_id(0)", "(uint)get_local_id(1)"])
        } else {
            "gid"
        }
    }

    fn leaf(&mut self, scalar: Scalar) -> String {
        let is_real = matches!(scalar, Float | Double);
        match self.rng.u8(..12) {
            0 if is_real => self.pick(&["0.1f", "-0.0f", "1.5f", "-3.25e7f", "1e-20f"]).into(),
            0 => self
                .pick(&[
                    "0",
                    "1",
                    "-1",
                    "7",
                    "128",
                    "0x7fffffff",
                    "0x80000000u",
                    "LONG_MIN",
                    "0x123456789abl",
                ])
                .into(),
            1 => self.id().into(),
            2 => self.uniform(0),
            3 if !self.counters.is_empty() => self.counters[self.rng.usize(..self.counters.len())].0.clone(),
            4 if is_real => self.pick(&["s->inner.real", "x_float4.y", "x_float4.w"]).into(),
            4 => self
                .pick(&["s->word", "s->inner.tag", "s->inner.wide", "s->both.y", "pun.words[1]", "array[2]"])
                .into(),
            5 => match self.pick(&VECTORS) {
                (Float, _) => "whole(x_float4.z)".into(),
                (of, lanes) => format!("x_{}{lanes}.s{}", of.name(), self.rng.usize(..lanes)),
            },
            6 | 7 => format!("x_{}", self.pick(&INTEGERS).name()),
            _ => format!("x_{}", scalar.name()),
        }
    }

    /// An integer from memory.
    fn load(&mut self, depth: u8) -> String {
        let (index, id) = (self.value(Uint, depth), self.id());
        let input = self.pick(&[
            "in",
            "in",
            "((global const char *)in)",
            "((global const ushort *)in)",
            "((global const long *)in)",
        ]);
        match self.rng.u8(..if self.is_grouped { 14 } else { 9 }) {
            0 => format!("{input}[{id} + {} % 64]", self.uniform(1)),
            1 => format!("in[{id} * {} + 1]", self.rng.u8(2..4)),
            2 => format!("{input}[{index} % {}]", INPUT_WORDS / 2),
            // An index that falls, and one that wraps round within a register.
            3 => self.pick(&["in[items - gid]", "in[(uchar)(gid + u0)]", "in[200 + (char)(gid * 3)]"]).into(),
            4 => format!("array[{index} % 5]"),
            5 => format!("TABLE[{index} % 7]"),
            6 => format!("OWN({index} % 4)"),
            7 => format!("pun.bytes[{index} % 8]"),
            8 => format!("s->inner.pair[{index} % 2] + ROW({})", self.rng.u8(..4)),
            9 => format!("tile[{index} % size]"),
            10 => format!("tile[(lid + {}) % size]", self.uniform(0)),
            11 => self.pick(&["tile[lid]", "lent[size - 1 - lid]", "(lid > 0 ? tile[lid - 1] : 0)"]).into(),
            12 => format!("lent[{index} % size]"),
            _ => format!("BOARD({index} % size)"),
        }
    }

    fn integer(&mut self, scalar: Scalar, depth: u8) -> String {
        let (a, b) = (self.value(scalar, depth), self.value(scalar, depth));
        // Signed arithmetic must not overflow.
        let wrapping = if scalar.size() == 8 { "(ulong)" } else { "(uint)" };
        match self.rng.u8(..12) {
            0 => format!("{a} >> {b}"),
            1 => format!("{a} {} (({b} & 0x7e) + 1)", self.pick(&["/", "%"])),
            2 => format!("{a} {} {}", self.pick(&["/", "%"]), self.pick(&["3", "8", "-7", "1000"])),
            3 => format!(
                "{}({a}, {b})",
                self.pick(&["min", "max", "rotate", "mul_hi", "add_sat", "sub_sat", "hadd"])
            ),
            4 => format!("{}({a})", self.pick(&["~", "!", "popcount", "clz"])),
            5 => {
                let real = self.pick(&[Float, Double]);
                let function = if self.rng.bool() { "whole".into() } else { format!("{}_bits", real.name()) };
                format!("{function}({})", self.value(real, depth))
            }
            6 => {
                let other = self.pick(&INTEGERS);
                self.value(other, depth + 1)
            }
            _ => format!(
                "{wrapping}{a} {} {wrapping}{b}",
                self.pick(&["+", "+", "-", "*", "^", "&", "|", "<<"])
            ),
        }
    }

    /// Only operations that IEEE 754 rounds correctly.
    fn real(&mut self, scalar: Scalar, depth: u8) -> String {
        let (a, b) = (self.value(scalar, depth), self.value(scalar, depth));
        match self.rng.u8(..8) {
            0 => format!("{}({a})", self.pick(&["-", "fabs", "floor", "trunc", "rint"])),
            1 => format!("fma({a}, {b}, {})", self.value(scalar, 0)),
            2 => format!("sqrt(fabs((double){a}))"),
            3 => format!("(double){a} / {b}"),
            4 => self.value(if scalar == Float { Double } else { Float }, depth),
            _ => format!("{a} {} {b}", self.pick(&["+", "-", "*"])),
        }
    }
}

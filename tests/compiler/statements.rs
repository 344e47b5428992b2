//! Random statements. Where `together` is true, the whole group surely gets there, so it may hold barriers.

use clferry_compiler::Scalar::*;

use crate::generator::{Dialect, Exit, Generator, SCALARS, VECTORS};

impl Generator {
    pub fn block(&mut self, together: bool, depth: u8) -> String {
        (0..self.rng.u8(1..4)).map(|_| self.statement(together, depth)).collect()
    }

    fn statement(&mut self, together: bool, depth: u8) -> String {
        self.budget -= 1;
        match self.rng.u8(if depth == 0 || self.budget < 0 { 9..20 } else { 0..20 }) {
            0..3 => self.branch(together, depth - 1),
            3..6 => self.repetition(together, depth - 1),
            6 => self.switch(together, depth - 1),
            7 => self.skip(together, depth - 1),
            8 if self.dialect == Dialect::Wild => self.tangle(depth - 1),
            8..13 if together && self.is_grouped => self.sharing(),
            16 if together => format!("u{} = {};\n", self.rng.u8(..3), self.uniform(2)),
            9 | 13 => self.exit(together),
            14 | 15 => self.call(together),
            _ => self.assignment() + &self.assignment(),
        }
    }

    fn branch(&mut self, together: bool, depth: u8) -> String {
        let together = self.stays(together);
        let condition = if together { self.uniform_condition() } else { self.condition(2) };
        let otherwise = if self.rng.bool() {
            format!("}} else {{\n{}", self.block(together, depth))
        } else {
            String::new()
        };
        format!("if ({condition}) {{\n{}{otherwise}}}\n", self.block(together, depth))
    }

    /// The group may agree on the bound even though some of its items break out early.
    fn repetition(&mut self, together: bool, depth: u8) -> String {
        let (counter, together) = (self.fresh("i"), self.stays(together));
        let bound = match self.rng.u8(..3) {
            0 => self.rng.u8(1..6).to_string(),
            1 if !together => format!("{} % 6", self.value(Uint, 1)),
            _ => format!("{} % 4 + 1", self.uniform(1)),
        };
        self.counters.push((counter.clone(), together));
        let body = self.within(&["break;", "continue;"], together, |this| {
            this.block(together, depth) + &this.exit(together)
        });
        self.counters.pop();
        match self.rng.u8(..3) {
            0 => format!(
                "{{\nuint {counter} = 0;\ndo {{\n{body}}} while (++{counter} < {bound});\nx_uint += {counter};\n}}\n"
            ),
            _ => format!("for (uint {counter} = 0; {counter} < {bound}; {counter}++) {{\n{body}}}\n"),
        }
    }

    fn switch(&mut self, together: bool, depth: u8) -> String {
        let together = self.stays(together);
        let selector = if together { self.uniform(1) } else { self.value(Uint, 1) };
        let cases = self.within(&["break;"], together, |this| {
            let case = |label| {
                format!(
                    "{label}:;\n{}{}",
                    this.statement(together, depth),
                    this.pick(&["", "break;\n", "break;\n"])
                )
            };
            ["case 0", "case 3: case 1", "default", "case 4"].map(case).concat()
        });
        format!("switch ({selector} % 6) {{\n{cases}}}\n")
    }

    /// A block that a `goto` may leave from any depth.
    fn skip(&mut self, together: bool, depth: u8) -> String {
        let (label, together) = (self.fresh("past"), self.stays(together));
        let body = self.within(&[&format!("goto {label};")], together, |this| {
            this.exit(together) + &this.block(together, depth)
        });
        format!("{body}{label}:;\n")
    }

    /// A loop with two ways in.
    fn tangle(&mut self, depth: u8) -> String {
        let [counter, top, middle] = ["n", "top", "middle"].map(|stem| self.fresh(stem));
        let (enter, again) = (self.condition(1), self.condition(1));
        let (first, second) = (self.statement(false, depth), self.statement(false, depth));
        format!(
            "{{\nuint {counter} = 0;\nif ({enter}) goto {middle};\n{top}:;\n{first}{middle}:;\n{second}\
             if (++{counter} < 4 && {again}) goto {top};\n}}\n"
        )
    }

    /// Generates `inner` with these exits, which hide outer ones that are spelled alike.
    fn within(
        &mut self,
        exits: &[&str],
        is_collective: bool,
        inner: impl FnOnce(&mut Self) -> String,
    ) -> String {
        let outer = self.exits.len();
        self.exits.extend(exits.iter().map(|&statement| Exit { statement: statement.into(), is_collective }));
        let text = inner(self);
        self.exits.truncate(outer);
        text
    }

    fn exit(&mut self, together: bool) -> String {
        let is_hidden = |index: usize| {
            self.exits[index + 1..].iter().any(|inner| inner.statement == self.exits[index].statement)
        };
        let open: Vec<_> = (0..self.exits.len())
            .filter(|&index| !is_hidden(index) && (together || !self.exits[index].is_collective))
            .collect();
        let Some(index) = self.rng.choice(open) else { return self.assignment() };
        let condition =
            if self.exits[index].is_collective { self.uniform_condition() } else { self.condition(1) };
        format!("if ({condition}) {}\n", self.exits[index].statement)
    }

    fn call(&mut self, together: bool) -> String {
        let callable = self.helpers.iter().filter(|helper| together || !helper.is_collective);
        let Some(name) = self.rng.choice(Vec::from_iter(callable.map(|helper| helper.name.clone()))) else {
            return self.assignment();
        };
        let group = if self.is_grouped { "GROUP_ARGS, " } else { "" };
        format!("x_ulong = {name}(ARGS, {group}s, {}, {});\n", self.uniform(1), self.value(Ulong, 1))
    }

    /// Changes what the group shares, between barriers.
    pub fn sharing(&mut self) -> String {
        let (value, turn) = (self.value(Uint, 2), self.uniform(1));
        let change = match self.rng.u8(..7) {
            0 => return "SYNC;\n".into(),
            1 => "tile[lid] = shared;\n".into(),
            2 => format!("lent[(lid + {}) % size] = shared * x_ulong;\n", self.rng.u8(..)),
            3 => "if (lid == turn % size) tile[turn / 7 % size] = shared;\n".into(),
            4 => "if (shared & 1) BOARD(size - 1 - lid) = shared;\n".into(),
            5 => "tile[lid] ^= bins[lid] + shared;\n".into(),
            _ => "for (uint step = (1u << (31 - clz(size))); step > 0; step >>= 1) {\n\
                  if (lid < step && lid + step < size) tile[lid] += tile[lid + step] ^ shared;\nSYNC;\n}\n"
                .into(),
        };
        format!("{{\nuint shared = {value}, turn = {turn};\nSYNC;\n{change}SYNC;\n}}\n")
    }

    fn assignment(&mut self) -> String {
        let (index, word) = (self.value(Uint, 1), self.value(Uint, 2));
        match self.rng.u8(..20) {
            0 => format!("array[{index} % 5] += {word};\n"),
            1 => format!(
                "{} = {word};\n",
                self.pick(&[
                    "s->word",
                    "s->inner.tag",
                    "s->inner.real",
                    "s->both.x",
                    "pun.words[0]",
                    "x_uint4.z",
                    "array[1]"
                ])
            ),
            2 => format!(
                "{}[{index} % 2] = {word};\n",
                self.pick(&["s->inner.pair", "pun.bytes", "pun.words"])
            ),
            3 => format!(
                "{{\nInner copy = s->inner;\ncopy.wide += {word};\nif ({}) s->inner = copy;\n}}\n",
                self.condition(0)
            ),
            4 => format!("*({} ? &x_uint : array + 3) ^= {word};\n", self.condition(0)),
            5 | 6 => format!("ROW({}) += {word};\n", self.rng.u8(..4)),
            7 => format!("{}({index} % 4) = {word};\n", self.pick(&["OWN", "BYTE"])),
            8 => format!("BYTE({}) ^= {word};\n", self.rng.u8(..4)),
            9 => {
                let (range, operation) =
                    self.pick(&[(0, "add"), (0, "sub"), (16, "xor"), (32, "max"), (48, "or")]);
                format!("atomic_{operation}(out + {range} + {index} % 16, {word});\n")
            }
            10 if self.is_grouped => format!("atomic_add(bins + {index} % size, {word});\n"),
            11 | 12 => {
                let (scalar, lanes) = self.pick(&VECTORS);
                format!("x_{}{lanes} = {};\n", scalar.name(), self.vector(scalar, lanes, 2))
            }
            _ => {
                let scalar = self.pick(&SCALARS);
                format!("x_{} = {};\n", scalar.name(), self.value(scalar, 3))
            }
        }
    }
}

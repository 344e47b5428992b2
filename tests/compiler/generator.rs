//! Random kernels that have one right result: no race, no undefined operation, no divergent barrier.
//!
//! Memory that a group shares changes only between two barriers, so any expression may read it. Atomics
//! commute, and their results are not used. All else that a work-item writes is its own.

use clferry_compiler::Scalar::{self, *};
use fastrand::Rng;

pub const PRELUDE: &str = include_str!("prelude.cl");
pub const INPUT_WORDS: u64 = 1 << 14;

pub const INTEGERS: [Scalar; 8] = [Char, Uchar, Short, Ushort, Int, Uint, Long, Ulong];
/// Each function has a variable of each of these types, such as `x_int` and `x_uint4`.
pub const SCALARS: [Scalar; 10] = [Char, Uchar, Short, Ushort, Int, Uint, Long, Ulong, Float, Double];
pub const VECTORS: [(Scalar, usize); 5] = [(Uint, 4), (Float, 4), (Uchar, 8), (Ushort, 3), (Ulong, 2)];

const LOCAL_SIZES: [&[u64]; 14] = [
    &[1],
    &[3],
    &[8],
    &[17],
    &[32],
    &[64],
    &[100],
    &[256],
    &[4, 4],
    &[16, 8],
    &[5, 3],
    &[1, 9],
    &[8, 2, 2],
    &[3, 4, 5],
];
const UNGROUPED_SIZES: [&[u64]; 4] = [&[1031], &[4096], &[37, 11], &[6, 5, 7]];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// What PoCL 3.1 can build. It crashes on a loop with two ways in, and copies all that follows a
    /// conditional barrier, so it never ends with a few of them.
    Tame,
    Wild,
}

pub struct Kernel {
    pub name: String,
    /// With its helper functions, and without the prelude.
    pub source: String,
    pub global: Vec<u64>,
    pub local: Option<Vec<u64>>,
    pub offset: Vec<u64>,
}

pub struct Helper {
    pub name: String,
    /// It has barriers, so the whole group must call it.
    pub is_collective: bool,
}

/// A jump that is possible from here.
pub struct Exit {
    pub statement: String,
    /// What it skips may hold barriers, so the whole group must take it or none.
    pub is_collective: bool,
}

pub struct Generator {
    pub rng: Rng,
    pub dialect: Dialect,
    /// How many more branches, loops and helpers may hold barriers.
    pub collectives: u32,
    /// Whether the kernel has a local size, and so may look at its group.
    pub is_grouped: bool,
    pub helpers: Vec<Helper>,
    /// The counters of the loops around here, and whether the group agrees on each.
    pub counters: Vec<(String, bool)>,
    pub exits: Vec<Exit>,
    /// How many more statements the function may have.
    pub budget: i32,
    names: u32,
}

impl Kernel {
    pub fn new(seed: u64, dialect: Dialect) -> Self {
        let mut rng = Rng::with_seed(seed);
        let local = (rng.u8(..6) > 0).then(|| LOCAL_SIZES[rng.usize(..LOCAL_SIZES.len())].to_vec());
        let global = match &local {
            Some(local) => local.iter().map(|size| size * rng.u64(1..4)).collect(),
            None => UNGROUPED_SIZES[rng.usize(..UNGROUPED_SIZES.len())].to_vec(),
        };
        let offset = global.iter().map(|_| if rng.u8(..4) == 0 { rng.u64(..100) } else { 0 }).collect();
        let mut kernel = Self { name: format!("seed_{seed}"), source: String::new(), global, local, offset };
        let (helpers, counters, exits) = Default::default();
        let is_grouped = kernel.local.is_some();
        let collectives = if dialect == Dialect::Tame { 2 } else { u32::MAX };
        let mut generator = Generator {
            rng,
            dialect,
            collectives,
            is_grouped,
            helpers,
            counters,
            exits,
            budget: 0,
            names: 0,
        };
        for index in 0..generator.rng.u8(..3) {
            kernel.source += &generator.helper(format!("{}_helper_{index}", kernel.name));
        }
        kernel.source = indent(&(kernel.source.clone() + &generator.kernel(&kernel)));
        kernel
    }

    pub fn output_words(&self) -> u64 {
        64 + 16 * self.global.iter().product::<u64>()
    }

    pub fn group_size(&self) -> u64 {
        self.local.iter().flatten().product()
    }
}

impl Generator {
    pub fn pick<T: Copy>(&mut self, among: &[T]) -> T {
        among[self.rng.usize(..among.len())]
    }

    pub fn one_in(&mut self, cases: u8) -> bool {
        self.rng.u8(..cases) == 0
    }

    pub fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// Whether the whole group is to go the same way through the construct that begins here.
    pub fn stays(&mut self, together: bool) -> bool {
        let stays = together && self.collectives > 0 && !self.one_in(3);
        self.collectives -= u32::from(stays);
        stays
    }

    fn helper(&mut self, name: String) -> String {
        let is_collective = self.stays(self.is_grouped);
        let (variables, group) =
            (self.variables("given"), if self.is_grouped { "GROUP_PARAMS, " } else { "" });
        self.exits = vec![Exit { statement: "return x_ulong + x_int;".into(), is_collective }];
        self.budget = 4;
        let body = self.block(is_collective, 2) + &if is_collective { self.sharing() } else { String::new() };
        let result = self.value(Ulong, 2);
        self.helpers.push(Helper { name: name.clone(), is_collective });
        format!(
            "ulong {name}(PARAMS, {group}State *s, uint u0, ulong given) {{\n{variables}{body}return {result};\n}}\n\n"
        )
    }

    fn kernel(&mut self, kernel: &Kernel) -> String {
        let (items, size) = (kernel.global.iter().product::<u64>(), kernel.group_size());
        let linear = |id: &dyn Fn(usize) -> String, extent: &dyn Fn(usize) -> String| {
            let axes = (0..kernel.global.len()).rev();
            axes.fold("0".to_owned(), |outer, axis| format!("({outer}) * {} + {}", extent(axis), id(axis)))
        };
        let gid = linear(&|axis| format!("(get_global_id({axis}) - {})", kernel.offset[axis]), &|axis| {
            kernel.global[axis].to_string()
        });
        let lent = if self.is_grouped { ", local ulong *lent" } else { "" };
        let mut text = format!(
            "kernel void {}(global const uint *in, global uint *out, uint u0{lent}) {{\n\
             uint gid = {gid}, items = {items};\n\
             State state = {{gid, {{1, {{2, 3}}, in[gid], 0.5f}}, (ushort2)(4, 5)}}, *s = &state;\n",
            kernel.name
        );
        if self.is_grouped {
            let lid =
                linear(&|axis| format!("get_local_id({axis})"), &|axis| format!("get_local_size({axis})"));
            let group =
                linear(&|axis| format!("get_group_id({axis})"), &|axis| format!("get_num_groups({axis})"));
            text += &format!(
                "local uint tile[{size}], bins[{size}];\n\
                 uint lid = {lid}, group = {group}, size = {size};\n\
                 tile[lid] = in[gid + 9], lent[lid] = gid, bins[lid] = 0;\nSYNC;\n"
            );
        }
        text += &self.variables("((global const ulong *)in)[gid]");
        let leave = Exit { statement: "return;".into(), is_collective: true };
        self.exits = Vec::from_iter(self.one_in(4).then_some(leave));
        for _ in 0..3 {
            self.budget = 6;
            text += &self.block(true, 3);
        }
        if self.is_grouped {
            text += "SYNC;\nROW(4) = bins[lid];\nSYNC;\n";
        }
        text += REPORT;
        // No barrier follows, so work-items may now leave one by one.
        self.exits = vec![Exit { statement: "return;".into(), is_collective: false }];
        self.budget = 3;
        text + &self.block(false, 2) + "ROW(3) += x_uint;\n}\n\n"
    }

    /// Some start out the same for all work-items, so that they begin to differ in the middle.
    fn variables(&mut self, varying: &str) -> String {
        let mut text = format!(
            "uint u1 = u0 * 3, u2 = {};\nuint array[5] = {{1, gid, 3}};\nPun pun = {{{varying}}};\n",
            self.rng.u8(..9)
        );
        for scalar in SCALARS {
            let start = self.pick(&[varying, varying, "gid", "u0", "0"]);
            text += &format!(
                "{0} x_{0} = ({0})({1})({start});\n",
                scalar.name(),
                if scalar.size() == 8 { "long" } else { "short" }
            );
        }
        for (scalar, lanes) in VECTORS {
            let name = format!("{}{lanes}", scalar.name());
            text += &format!("{name} x_{name} = convert_{name}(vload{lanes}(gid % 99, in));\n");
        }
        text
    }
}

/// Makes every variable count.
const REPORT: &str = "\
ROW(5) = fold(fold(fold(fold(fold(1, x_char), x_uchar), x_short), x_ushort), x_int);
ROW(6) = fold(fold(fold(fold(fold(x_uint, x_long), x_ulong), u0), u1), u2);
ROW(7) = fold(fold(float_bits(x_float), double_bits(x_double)), float_bits(x_float4.x + x_float4.y - x_float4.z + x_float4.w));
ROW(8) = fold(fold(fold(x_ushort3.x + x_ushort3.y * 3 + x_ushort3.z * 5, as_ulong(x_uchar8)), x_ulong2.x - x_ulong2.y), as_ulong(x_uint4.lo - x_uint4.hi));
ROW(9) = fold(fold(fold(fold(s->word + s->inner.tag, s->inner.wide), pun.wide), array[gid % 5] - array[1]), as_uint(s->both) + s->inner.pair[1]);
";

fn indent(source: &str) -> String {
    let mut depth = 0;
    let line = |line: &str| {
        depth -= usize::from(line.starts_with('}'));
        let indented = format!("{}{line}\n", "    ".repeat(depth));
        depth += usize::from(line.ends_with('{'));
        indented
    };
    source.lines().map(line).collect()
}

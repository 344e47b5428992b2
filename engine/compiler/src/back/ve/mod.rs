//! C for NEC's vector engine, with work-items in loops that a C compiler vectorizes. `docs/ve-code.md` describes it.

pub mod abi;
mod constants;
mod expression;
mod ids;
mod instruction;
mod kinds;
mod memory;
mod region;
mod stretch;

use std::fmt::Write;

use cranelift_entity::{EntityRef, PrimaryMap};
use serde::{Deserialize, Serialize};

use self::expression::c_type;
use self::ids::Tiling;
use super::layout::{KernelLayout, local_variables};
use super::program::Program;
use super::waiting::may_wait_for_others;
use crate::ir::{Function, Module, Region};
use crate::split::{Split, split};
use crate::{CompileError, pass};

/// The length of a vector register.
pub const LANES: u64 = 256;

/// The C source of `clferry_fill` and `clferry_copy`. [`abi`] gives their arguments.
pub const RUNTIME: &str = include_str!("runtime.c");

/// What stands once in a file, before any [`Code`].
pub const PRELUDE: &str = include_str!("prelude.h");

/// One kernel as C that keeps the contract of [`abi`].
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Code {
    pub source: String,
    /// Where each barrier is, such as `scan.cl:12`.
    pub barriers: Vec<String>,
}

/// All that the regions of one kernel share.
struct Kernel<'a> {
    layout: &'a KernelLayout,
    tiling: Tiling,
    split: &'a Split,
    /// Whether a work-item may wait for another in the region, whose tiles then have one lane.
    waits: PrimaryMap<Region, bool>,
}

/// The code exports one function, called `symbol`. A kernel that does not [see its
/// groups](KernelLayout::sees_groups) takes any range with a `local` of 1.
pub fn emit(program: &Program, name: &str, local: [u64; 3], symbol: &str) -> Result<Code, CompileError> {
    let (module, mut function, layout) = program.scalar_kernel(name, local)?;
    let tiling = Tiling::choose(&function, layout, local);
    pass::specialize(&mut function, local);
    let split = &split(module, &function);
    let waits = split.regions.values().map(may_wait_for_others).collect();
    let kernel = Kernel { layout, tiling, split, waits };

    // A `$` marks each name of the file's scope, so that several kernels can share a file.
    let mut source = format!("\n/* {name}, for work-groups of {local:?} */\n\n");
    source += &constants::define(module)?;
    source += &kernel.declare_group(module, &function);
    for (id, region) in split.regions.iter() {
        source += &region::write(&kernel, id, region)?;
    }
    source += &kernel.dispatch();
    source += &include_str!("launch.c").replace("SYMBOL", symbol);
    let describe = |id| module.describe_or(split.info[id].barrier, name);
    Ok(Code {
        source: source.replace('$', &format!("_{name}")),
        barriers: split.regions.keys().map(describe).collect(),
    })
}

impl Kernel<'_> {
    /// What lasts from one region to the next.
    fn declare_group(&self, module: &Module, function: &Function) -> String {
        let (items, mut shared, mut own) = (self.tiling.items(), String::new(), String::new());
        for (slot, info) in self.split.slots.iter() {
            let ty = c_type(info.ty.elem);
            let _ = match info.uniform {
                true => write!(shared, " {ty} {slot};"),
                false => writeln!(own, "    {ty} {slot}[{items}];"),
            };
        }
        let mut bytes = |name: String, size: u64, align: u64| {
            let _ = writeln!(own, "    _Alignas({}) char {name}[{}];", align.max(8), size.max(1));
        };
        for id in local_variables(module, function) {
            bytes(id.to_string(), module.globals[id].size, module.globals[id].align);
        }
        for (index, array) in self.split.private_arrays().enumerate() {
            bytes(format!("private{index}"), array.stride().saturating_mul(items), array.align);
        }
        format!(
            "struct group$ {{\n    u64 id[3];\n    ptr passed;\n    u32 next;\n    \
             struct {{ char unused;{shared} }} now, later;\n{own}}};\n\n"
        )
    }

    /// Runs one unit of the range, region after region.
    fn dispatch(&self) -> String {
        let (mut members, mut cases) = (String::new(), String::new());
        for id in self.split.regions.keys() {
            let _ = write!(members, " struct {id}$ {id};");
            let run = |lanes| format!("fault = run_{id}$(l, g, &w->{id}, {lanes});");
            let call = match self.waits[id] {
                true => format!("for (i64 i = 0; i < n && !fault; i++) {}", run("first + i, 1")),
                false => run("first, n"),
            };
            let _ = writeln!(cases, "            case {}: {call} break;", id.index());
        }
        let tiling = self.tiling.declarations();
        format!(
            "union lanes$ {{{members} }};\n\n{tiling}\n{}\n",
            include_str!("unit.c").replace("CASES\n", &cases)
        )
    }
}

//! What instructions cost, in units of about one simple instruction on any device.

use crate::ir::{Binary, Block, Function, Op, Unary, Value};

const ACCESS: u64 = 4;

/// Built-ins by how their names start, with the cost of a lane. The first that fits counts.
const BUILTINS: [(&[&str], u64); 4] = [
    (&["async_"], 4096),
    (&["abs", "clamp", "convert_", "dot", "fmax", "fmin", "is", "mad24", "max", "min", "mul", "rotate"], 2),
    (
        &[
            "all",
            "any",
            "bitselect",
            "copysign",
            "half_",
            "mix",
            "native_",
            "select",
            "step",
            "vload",
            "vstore",
        ],
        4,
    ),
    (&["ac", "asin", "atan", "erf", "fmod", "lgamma", "pow", "rem", "rootn", "tan", "tgamma"], 100),
];
const OTHER_BUILTIN: u64 = 30;

/// With its end, so never 0.
pub fn of_block(function: &Function, block: Block) -> u64 {
    function[block].body.iter().map(|&value| of_instruction(function, value)).fold(1, u64::saturating_add)
}

fn of_instruction(function: &Function, value: Value) -> u64 {
    let inst = &function[value];
    match inst.op {
        Op::Const(_) | Op::Global(_) | Op::Alloca { .. } | Op::Build | Op::Extract(_) | Op::Mark => 0,
        Op::Load(_) | Op::Store(_) | Op::Peek => ACCESS,
        Op::CopyBytes { size, .. } => size.saturating_mul(2).max(2 * ACCESS),
        Op::SetBytes { size, .. } => size.max(ACCESS),
        Op::Binary {
            op: Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem | Binary::FDiv, ..
        }
        | Op::Unary(Unary::Sqrt)
        | Op::Barrier { .. }
        | Op::Fence => 10,
        Op::Atomic(_) | Op::Claim => 20,
        Op::Printf(_) => 1000,
        Op::Builtin(ref builtin) => {
            let listed = BUILTINS
                .iter()
                .find(|(starts, _)| starts.iter().any(|start| builtin.name.starts_with(start)));
            let lanes = builtin.params.iter().map(|param| param.lanes).fold(inst.ty.lanes.max(1), u8::max);
            listed.map_or(OTHER_BUILTIN, |&(_, cost)| cost) * u64::from(lanes)
        }
        _ => 1,
    }
}

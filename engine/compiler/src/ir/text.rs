//! The text form.

use std::fmt::{self, Display, Formatter};

use super::{Access, BuiltinParam, Edge, Elem, End, Function, Global, Inst, Module, Op, Ty};
use crate::analysis::Cfg;

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.files.iter().try_for_each(|(id, name)| writeln!(f, "{id} = {name:?}"))?;
        self.globals.iter().try_for_each(|(id, global)| writeln!(f, "{id} = {global}"))?;
        self.functions.iter().try_for_each(|(id, function)| write!(f, "\n{id} = {function}"))
    }
}

impl Display for Global {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?} size {} align {}", self.space, self.name, self.size, self.align)?;
        if !self.bytes.is_empty() {
            f.write_str(" bytes ")?;
            self.bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))?;
        }
        self.addresses
            .iter()
            .try_for_each(|address| write!(f, " at {} {}{:+}", address.at, address.target, address.offset))
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.kernel {
            Some(kernel) => {
                writeln!(f, "kernel {}({})", self.name, list(kernel.params.iter().map(|param| &param.name)))?
            }
            None => writeln!(f, "function {} -> {}", self.name, self.result)?,
        }
        for block in Cfg::new(self).order {
            let params = self[block].params.iter().map(|&param| format!("{param}: {}", self[param].ty));
            let unroll = self[block].unroll.map(|count| format!(" unroll {count}")).unwrap_or_default();
            writeln!(f, "{block}{}{unroll}:", bracketed(params))?;
            let mut last_place = None;
            for &value in &self[block].body {
                let inst = &self[value];
                let result =
                    if inst.ty == Ty::VOID { String::new() } else { format!("{value}: {} = ", inst.ty) };
                match inst.place.filter(|&place| last_place.replace(place) != Some(place)) {
                    Some(place) => {
                        writeln!(f, "    {:56} ; {}:{}", format!("{result}{inst}"), place.file, place.line)?
                    }
                    None => writeln!(f, "    {result}{inst}")?,
                }
            }
            writeln!(f, "    {}", self[block].end)?;
        }
        Ok(())
    }
}

impl Display for Inst {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let access = |Access { align, volatile }: &Access| {
            format!("{}.align{align}", if *volatile { ".volatile" } else { "" })
        };
        let op = match &self.op {
            Op::Const(bits) => match self.ty.elem {
                Elem::F32 => format!("{:?}", f32::from_bits(*bits as u32)),
                Elem::F64 => format!("{:?}", f64::from_bits(*bits)),
                Elem::Bool => (*bits == 1).to_string(),
                elem => elem.signed(*bits).to_string(),
            },
            Op::Global(id) => id.to_string(),
            Op::Alloca { size, align } => format!("alloca.align{align} {size}"),
            Op::WorkItem(query, dimension) => format!("{}.{dimension}", name(query)),
            Op::Unary(op) => name(op),
            Op::Binary { op, no_signed_wrap } => name(op) + if *no_signed_wrap { ".nsw" } else { "" },
            Op::Compare(op) => name(op),
            Op::Cast(op) => name(op),
            Op::Extract(lane) => format!("extract.{lane}"),
            Op::Load(how) => format!("load{}", access(how)),
            Op::Store(how) => format!("store{}", access(how)),
            Op::CopyBytes { size, align } => format!("copy.{size}.align{align}"),
            Op::SetBytes { size, align } => format!("set.{size}.align{align}"),
            Op::Atomic(op) => format!("atomic.{}", name(op)),
            Op::Barrier { global } => format!("barrier.{}", if *global { "global" } else { "local" }),
            Op::Call(callee) => format!("call {callee}"),
            Op::Builtin(builtin) => format!("{}({})", builtin.name, list(&builtin.params)),
            Op::Host(index) => format!("host.{index}"),
            Op::Printf(format) => format!("printf {format:?}"),
            Op::LoadSlot(slot) => format!("load {slot}"),
            Op::StoreSlot(slot) => format!("store {slot}"),
            op @ (Op::Param | Op::Fma | Op::Select | Op::PtrAdd | Op::Build | Op::Fence) => name(op),
            op @ (Op::Mark | Op::Peek | Op::Claim) => name(op),
        };
        f.write_str(format!("{op} {}", list(&self.args)).trim_end())
    }
}

/// As OpenCL C spells it.
impl Display for BuiltinParam {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let lanes = if self.lanes > 1 { self.lanes.to_string() } else { String::new() };
        let (constness, scalar) = (if self.is_const { "const " } else { "" }, self.scalar.name());
        match self.pointer {
            Some(space) => write!(f, "{space} {constness}{scalar}{lanes} *"),
            None => write!(f, "{scalar}{lanes}"),
        }
    }
}

impl Display for End {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Jump(edge) => write!(f, "jump {edge}"),
            Self::Branch { condition, edges: [yes, no] } => write!(f, "if {condition} then {yes} else {no}"),
            Self::Return(Some(value)) => write!(f, "return {value}"),
            Self::Return(None) => f.write_str("return"),
            Self::Cut(region) => write!(f, "cut to {region}"),
            Self::Unreachable => f.write_str("unreachable"),
        }
    }
}

impl Display for Edge {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.to, bracketed(&self.args))
    }
}

fn name(variant: &impl fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn bracketed(items: impl IntoIterator<Item = impl Display>) -> String {
    let items = list(items);
    if items.is_empty() { items } else { format!("({items})") }
}

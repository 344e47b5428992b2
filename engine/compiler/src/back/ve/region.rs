//! One region as a C function for one tile of work-items.
//!
//! Every loop of the kernel stays outside the loops over lanes, which are thus innermost. Blocks take their turns
//! as the [`Schedule`] says. Where lanes have parted, `at` holds the block that each one waits for.

use std::collections::BTreeSet;
use std::fmt::Display;

use cranelift_entity::EntityRef;

use super::expression::c_type;
use super::instruction::{Form, Instructions};
use super::kinds::Kinds;
use super::stretch::{Stretch, Stretches};
use super::{Kernel, LANES};
use crate::CompileError;
use crate::analysis::{Cfg, Loops};
use crate::back::schedule::{Action, Schedule};
use crate::ir::{Block, Edge, End, Function, Op, Region, Value};

type Result<T = ()> = std::result::Result<T, CompileError>;

struct Writer<'a> {
    code: Instructions<'a>,
    schedule: &'a Schedule,
    text: String,
    depth: usize,
}

pub fn write(kernel: &Kernel, id: Region, region: &Function) -> Result<String> {
    let cfg = Cfg::new(region);
    let (loops, kinds) = (Loops::new(region, &cfg), &Kinds::new(kernel, region, &cfg));
    let stretches = &Stretches::new(kernel, region, &cfg, kinds);
    let schedule = &Schedule::new(region, &cfg, &loops, |block| kinds.shapes.is_divergent(block), |_| false);
    let code = Instructions { kernel, region, kinds, stretches };
    let mut out = Writer { code, schedule, text: String::new(), depth: 0 };

    let values = || cfg.values(region);
    out.open(format!("struct {id}$"));
    out.line(format!("_Alignas(64) u32 at[{LANES}];"));
    for value in values().filter(|&value| stretches.lasting.contains(value)) {
        out.line(format!("{} {value}[{LANES}];", c_type(region[value].ty.elem)));
    }
    out.close("};\n");

    out.open(format!(
        "static u32 run_{id}$(const struct launch *restrict l, struct group$ *g, struct {id}$ *restrict w, i64 first, i64 n)"
    ));
    let lanes = if kernel.waits[id] { Some(1) } else { kernel.tiling.lanes() };
    lanes.into_iter().for_each(|lanes| out.line(format!("n = {lanes};")));
    values().filter(|&value| kinds.is_scalar(value)).for_each(|value| out.declare(value));
    cfg.order
        .iter()
        .for_each(|&block| out.line(format!("int to_{block} = {};", u8::from(block == region.entry))));
    for step in &schedule.steps {
        match step.action {
            Action::Run(block) => {
                loops.headed_by(block).into_iter().for_each(|_| out.open(format!("while (to_{block})")));
                out.block(block)?;
            }
            Action::Repeat(_) => out.close("}"),
            Action::Finish => out.line("return 0;"),
        }
    }
    out.close("}\n");
    Ok(out.text)
}

impl Writer<'_> {
    fn line(&mut self, line: impl Display) {
        self.text += &format!("{:indent$}{line}\n", "", indent = 4 * self.depth);
    }

    fn open(&mut self, head: impl Display) {
        self.line(format!("{head} {{"));
        self.depth += 1;
    }

    fn close(&mut self, tail: &str) {
        self.depth -= 1;
        self.line(tail);
    }

    /// Lanes that are still on their way may need a parameter's old value, so the new one waits in `next_`.
    fn declare(&mut self, value: Value) {
        let Instructions { region, kinds, .. } = self.code;
        let (inst, ty) = (&region[value], c_type(region[value].ty.elem));
        if inst.ty.lanes == 1 && region.constant(value).is_none() {
            let is_passed = inst.op == Op::Param && !region.params().contains(&value);
            self.line(format!(
                "{ty} {value} = 0{};",
                if is_passed { format!(", next_{value} = 0") } else { String::new() }
            ));
        }
        if kinds.doubts[value].contains(&value) {
            self.line(format!("int linear_{value} = 0;"));
        }
    }

    fn is_masked(&self, block: Block) -> bool {
        !self.schedule.steps[self.schedule.step_of(block)].waiting.is_empty()
    }

    fn block(&mut self, block: Block) -> Result {
        let Instructions { region, kinds, stretches, .. } = self.code;
        self.open(format!("if (to_{block})"));
        self.line(format!("to_{block} = 0;"));
        for (index, &param) in region[block].params.iter().enumerate().filter(|(_, it)| kinds.is_scalar(**it))
        {
            match block == region.entry {
                true => {
                    self.code.argument(index).into_iter().for_each(|it| self.line(format!("{param} = {it};")))
                }
                false => self.line(format!("{param} = next_{param};")),
            }
        }
        if kinds.shapes.is_divergent(block) {
            self.line("u32 ways = 0;");
        }
        for index in stretches.of[block].clone() {
            self.stretch(block, &stretches.all[index], index + 1 == stretches.of[block].end)?;
        }
        self.end(block);
        self.close("}");
        Ok(())
    }

    fn stretch(&mut self, block: Block, stretch: &Stretch, is_last: bool) -> Result {
        let Instructions { region, kinds, .. } = self.code;
        for &value in &stretch.scalars {
            self.code.statements(value, Form::Scalar)?.into_iter().for_each(|line| self.line(line));
        }
        let body = |form| -> Result<Vec<String>> {
            let mut lines = Vec::new();
            for &value in &stretch.lanes {
                lines.extend(self.code.statements(value, form)?);
            }
            lines.extend(if is_last { self.take_edges(block, form) } else { Vec::new() });
            Ok(lines)
        };
        let [linear, exact] = [body(Form::Linear)?, body(Form::Exact)?];
        let votes = is_last && kinds.shapes.is_divergent(block);
        if linear == exact {
            self.lanes(block, linear, !stretch.is_serial, votes);
            return Ok(());
        }
        let used = stretch.lanes.iter().flat_map(|&value| region[value].args.iter().copied());
        let used = used.chain(region[block].end.operands().filter(|_| is_last));
        let doubts = BTreeSet::from_iter(used.flat_map(|value| &kinds.doubts[value]));
        self.open(format!(
            "if ({})",
            Vec::from_iter(doubts.iter().map(|it| format!("linear_{it}"))).join(" && ")
        ));
        self.lanes(block, linear, !stretch.is_serial, votes);
        self.depth -= 1;
        self.open("} else /* an index wraps */");
        self.lanes(block, exact, false, votes);
        self.close("}");
        Ok(())
    }

    /// Between barriers, OpenCL lets work-items depend on each other only through atomics and the like.
    /// With `votes`, the body ends in a divergent branch, and `ways` gathers where the lanes go.
    fn lanes(&mut self, block: Block, body: Vec<String>, are_independent: bool, votes: bool) {
        if body.is_empty() {
            return;
        }
        let is_masked = self.is_masked(block);
        self.open(format!(
            "{}for (i64 i = 0; i < n; i++)",
            if are_independent { "INDEPENDENT " } else { "" }
        ));
        if votes {
            self.line("u32 way = 0;");
        }
        if is_masked {
            self.open(format!("if (w->at[i] == {})", block.index()));
        }
        body.into_iter().for_each(|line| self.line(line));
        if is_masked {
            self.close("}");
        }
        if votes {
            self.line("ways |= way;");
        }
        self.close("}");
    }

    /// What each lane does at the end of a block. It reads all arguments before it sets a parameter.
    fn take_edges(&self, block: Block, form: Form) -> Vec<String> {
        let Instructions { region, kinds, .. } = self.code;
        let (end, mut reads, mut writes) = (&region[block].end, Vec::new(), Vec::new());
        let condition = if let End::Branch { condition, .. } = *end {
            self.code.operand(condition, form)
        } else {
            String::new()
        };
        for (side, edge) in end.edges().iter().enumerate() {
            for (param, arg) in passed(region, edge).filter(|&(param, _)| !kinds.is_scalar(param)) {
                let (ty, new) = (c_type(region[param].ty.elem), format!("new{side}_{param}"));
                reads.push(format!("{ty} {new} = {};", self.code.operand(arg, form)));
                writes.push(match (end, side) {
                    (End::Jump(_), _) => format!("w->{param}[i] = {new};"),
                    (_, 0) => format!("w->{param}[i] = taken ? {new} : w->{param}[i];"),
                    _ => format!("w->{param}[i] = taken ? w->{param}[i] : {new};"),
                });
            }
        }
        if kinds.shapes.is_divergent(block) {
            writes.push("way = 2 - taken;".into());
        }
        if self.is_masked(block) || region.successors(block).any(|to| self.is_masked(to)) {
            writes.push(match end.edges() {
                [yes, no] => format!("w->at[i] = taken ? {} : {};", yes.to.index(), no.to.index()),
                [only] => format!("w->at[i] = {};", only.to.index()),
                _ => "w->at[i] = RETURNED;".into(),
            });
        }
        reads.extend(
            (!writes.is_empty() && !condition.is_empty()).then(|| format!("u32 taken = {condition};")),
        );
        reads.into_iter().chain(writes).collect()
    }

    fn end(&mut self, block: Block) {
        let Instructions { region, kinds, .. } = self.code;
        let leave = |to: String| format!("{{ u32 fault = leave(&g->next, {to}); if (fault) return fault; }}");
        match &region[block].end {
            End::Jump(edge) => self.arrive(edge),
            End::Branch { condition, edges } => {
                let condition = self.code.operand(*condition, Form::Scalar);
                let tests = match kinds.shapes.is_divergent(block) {
                    true => ["ways & 1".into(), "ways & 2".into()],
                    false => [condition.clone(), format!("!{condition}")],
                };
                for (test, edge) in tests.iter().zip(edges) {
                    self.open(format!("if ({test})"));
                    self.arrive(edge);
                    self.close("}");
                }
            }
            End::Cut(next) => self.line(leave(next.index().to_string())),
            End::Return(_) => self.line(leave("RETURNED".into())),
            End::Unreachable => self.line("return 1;"),
        }
    }

    fn arrive(&mut self, edge: &Edge) {
        let Instructions { region, kinds, .. } = self.code;
        for (&param, &arg) in
            region[edge.to].params.iter().zip(&edge.args).filter(|(it, _)| kinds.is_scalar(**it))
        {
            self.line(format!("next_{param} = {};", self.code.operand(arg, Form::Scalar)));
        }
        self.line(format!("to_{} = 1;", edge.to));
    }
}

/// The parameters that an edge changes, with their new values.
fn passed<'a>(region: &'a Function, edge: &'a Edge) -> impl Iterator<Item = (Value, Value)> + 'a {
    region[edge.to].params.iter().copied().zip(edge.args.iter().copied()).filter(|(param, arg)| param != arg)
}

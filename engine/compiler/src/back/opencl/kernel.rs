//! The text of one kernel: its signature, declarations and statements.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::body::Body;
use super::preamble::Preamble;
use super::structure::{Label, Statement, structure};
use super::syntax::{CType, Expr, Number, Pointer};
use crate::CompileError;
use crate::analysis::Cfg;
use crate::ir::{BlockData, Elem, Function, KernelParam, Module, Place, Space, Value};

const NAMES_PER_LINE: usize = 16;

/// What gets a `#line` before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marks {
    Barriers,
    Everything,
}

pub fn write(
    module: &Module,
    function: &Function,
    preamble: &mut Preamble,
    marks: Marks,
) -> Result<String, CompileError> {
    let (cfg, info) = (Cfg::new(function), function.kernel.clone().unwrap_or_default());
    let mut body = Body::new(module, function, &cfg, preamble);
    let params =
        function.params().iter().zip(&info.params).map(|(&value, param)| parameter(&mut body, value, param));
    let params = params.collect::<Vec<_>>().join(", ");
    body.translate(&cfg)?;

    let mut printer = Printer { body: &body, text: String::new(), depth: 0, marks, place: None };
    if let Some([x, y, z]) = info.required_group {
        printer.line(format!("__attribute__((reqd_work_group_size({x}, {y}, {z})))"));
    }
    printer.line(format!("kernel void {}({params}) {{", function.name));
    printer.declarations();
    let statements = structure(function, &cfg);
    printer.indented(if let [rest @ .., Statement::Return] = &statements[..] { rest } else { &statements });
    printer.line("}");
    Ok(printer.text)
}

/// Gives the parameter its expression, and returns its declaration.
fn parameter(body: &mut Body, value: Value, param: &KernelParam) -> String {
    // The suffix keeps a parameter called `min` or `v1` from hiding anything.
    let is_plain =
        !param.name.is_empty() && param.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let name = if is_plain { format!("{}_", param.name) } else { value.to_string() };
    if let Some(size) = param.struct_size {
        let word = Number::dividing(size | param.align, 4);
        body.exprs[value] =
            Expr::primary(format!("{name}.words"), CType::Pointer(Pointer::plain(Space::Private, word)));
        return format!("{} {name}", body.preamble.record(word, size, param.align));
    }
    let (ty, declared) =
        (body.function[value].ty, param.element.map(|(scalar, lanes)| Number { scalar, lanes }));
    let ty = match ty.elem {
        // NVIDIA's driver aligns a local argument as its type asks, and no further.
        Elem::Ptr(Space::Local) => {
            let align = param.align.max(body.usage.align(value));
            let to =
                declared.filter(|declared| declared.size() >= align).unwrap_or(Number::dividing(align, 128));
            CType::Pointer(Pointer::plain(Space::Local, to))
        }
        Elem::Ptr(space) => {
            let is_const = param.is_const && space == Space::Global;
            CType::Pointer(Pointer { is_const, ..Pointer::plain(space, declared.unwrap_or(Number::BYTE)) })
        }
        _ => declared.filter(|declared| declared.holds(ty)).map_or(CType::of(ty, true), CType::Number),
    };
    body.exprs[value] = Expr::primary(&name, body.preamble.mention(ty));
    ty.declare(&if param.is_restrict { format!("restrict {name}") } else { name })
}

struct Printer<'b, 'f> {
    body: &'b Body<'f>,
    text: String,
    depth: usize,
    marks: Marks,
    /// The latest that was known.
    place: Option<Place>,
}

impl Printer<'_, '_> {
    fn line(&mut self, line: impl Display) {
        if let (Marks::Everything, Some(place)) = (self.marks, self.place) {
            self.text += &(self.body.line_mark(place) + "\n");
        }
        self.text += &format!("{:indent$}{line}\n", "", indent = 4 * self.depth);
    }

    /// All stand at the top, since a value may outlive the braces around its definition.
    fn declarations(&mut self) {
        self.body.array_declarations.iter().for_each(|declaration| self.line(format!("    {declaration}")));
        let mut by_type = BTreeMap::<String, Vec<String>>::new();
        for (ty, value) in &self.body.variables {
            let ty = ty.to_string();
            let (stem, star) = ty.strip_suffix(" *").map_or((&*ty, ""), |stem| (stem, "*"));
            by_type.entry(stem.into()).or_default().push(format!("{star}{value}"));
        }
        for (ty, names) in by_type {
            names
                .chunks(NAMES_PER_LINE)
                .for_each(|names| self.line(format!("    {ty} {};", names.join(", "))));
        }
    }

    fn indented(&mut self, statements: &[Statement]) {
        self.depth += 1;
        statements.iter().for_each(|statement| self.statement(statement));
        self.depth -= 1;
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Code(block) => {
                for (line, place) in &self.body.lines[*block] {
                    self.place = place.or(self.place);
                    self.line(line);
                }
            }
            Statement::Pass(edge) => self.body.pass(edge).iter().for_each(|line| self.line(line)),
            Statement::If { .. } => {
                self.conditional("", statement);
                self.line("}");
            }
            Statement::Loop { header, body } => {
                let BlockData { unroll, unroll_on_nvidia, .. } = self.body.function[*header];
                match (unroll, unroll_on_nvidia) {
                    (Some(0), _) => self.line("#pragma unroll"),
                    (Some(count), _) => self.line(format!("#pragma unroll {count}")),
                    (None, Some(count)) => {
                        self.line("#ifdef __NV_CL_C_VERSION");
                        self.line(format!("#pragma unroll {count}"));
                        self.line("#endif");
                    }
                    (None, None) => {}
                }
                self.line("for (;;) {");
                self.indented(body);
                self.line("}");
            }
            Statement::Label(label) => self.line(format!("{}:;", name(*label))),
            Statement::Goto(label) => self.line(format!("goto {};", name(*label))),
            Statement::Break => self.line("break;"),
            Statement::Continue => self.line("continue;"),
            Statement::Return => self.line("return;"),
        }
    }

    /// Without the last brace.
    fn conditional(&mut self, lead: &str, statement: &Statement) {
        let Statement::If { condition, holds, then, otherwise } = statement else { return };
        self.place = self.body.function[*condition].place.or(self.place);
        let condition = &self.body.exprs[*condition];
        self.line(format!(
            "{lead}if ({}) {{",
            if *holds { condition.text.clone() } else { format!("!{condition}") }
        ));
        self.indented(then);
        match &otherwise[..] {
            [] => {}
            [Statement::Code(block), next @ Statement::If { .. }] if self.body.lines[*block].is_empty() => {
                self.conditional("} else ", next);
            }
            _ => {
                self.line("} else {");
                self.indented(otherwise);
            }
        }
    }
}

fn name(label: Label) -> String {
    match label {
        Label::Before(block) => block.to_string(),
        Label::Repeat(header) => format!("repeat_{header}"),
    }
}

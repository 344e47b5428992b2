//! A kernel or task step, before it meets the kernel's signature.

use clferry_protocol::DeviceSlot;
use indexmap::IndexSet;

use super::placement::On;
use crate::document::{Fault, Node, Record, Span, Spanned, Value};
use crate::workload::expr::{Expr, Scope};
use crate::workload::number::Number;

pub(super) const KEYS: &[&str] = &["kernel", "global", "local", "offset", "args", "task", "on", "shared"];
pub(super) const TASK_KEYS: &[&str] = &["task", "args", "on"];

#[derive(Debug, Clone)]
pub struct Kernel {
    pub name: Spanned<String>,
    pub global: Spanned<Vec<Expr>>,
    /// As long as `global`, like `offset`.
    pub local: Option<Spanned<Vec<Expr>>>,
    pub offset: Option<Spanned<Vec<Expr>>>,
    pub args: Spanned<Vec<Spanned<Argument>>>,
    pub on: On,
    pub language: Language,
    /// Whether ranks take its groups from a counter.
    pub is_shared: bool,
}

/// What a step's name stands for.
#[derive(Debug, Clone)]
pub enum Language {
    Kernel,
    /// A C function, which is one work-item.
    Task,
    /// A kernel, which this task replaces on the devices that run tasks.
    Both(Spanned<String>),
}

#[derive(Debug, Clone)]
pub enum Argument {
    Buffer(usize),
    /// In bytes.
    Local(Expr),
    Value(Literal),
}

#[derive(Debug, Clone)]
pub enum Literal {
    Number(Expr),
    List(Vec<Literal>, Span),
    Struct(Vec<(Spanned<String>, Literal)>, Span),
}

impl Kernel {
    /// Whether it has only a C function.
    pub fn is_task(&self) -> bool {
        matches!(self.language, Language::Task)
    }

    /// Whether it asks for more than the run's own device.
    pub fn is_placed(&self) -> bool {
        self.on.slots != [DeviceSlot::HOME] || !matches!(self.language, Language::Kernel)
    }

    pub(super) fn read(
        step: &Record,
        scope: &mut Scope,
        placements: &mut IndexSet<String>,
    ) -> Result<Self, Fault> {
        let (name, language, global) = match (step.get("kernel"), step.optional("task", Node::text)?) {
            (None, Some(task)) => {
                let one =
                    Spanned { value: vec![Expr::constant(Number::Integer(1), task.span)], span: task.span };
                (task, Language::Task, one)
            }
            (_, task) => {
                let name = step.require("kernel")?.text()?;
                (name, task.map_or(Language::Kernel, Language::Both), sizes(step.require("global")?, scope)?)
            }
        };
        let dimensions = global.value.len();
        let mut like_global = |key| {
            step.optional(key, |node| match sizes(node, scope)? {
                sizes if sizes.value.len() == dimensions => Ok(sizes),
                _ => Err(node.span.fault(format!("`{key}` needs as many sizes as `global`: {dimensions}"))),
            })
        };
        let (local, offset) = (like_global("local")?, like_global("offset")?);
        let args = step.optional("args", Node::list)?.unwrap_or_default();
        let args = args.iter().map(|node| Ok(Spanned { value: argument(node, scope)?, span: node.span }));
        let args = Spanned {
            value: args.collect::<Result<_, Fault>>()?,
            span: step.get("args").map_or(name.span, |node| node.span),
        };
        let is_task = matches!(language, Language::Task);
        let on = On::read(step.get("on"), is_task, scope.params, placements)?;
        let is_shared = step.optional("shared", Node::flag)?.unwrap_or(false);
        Ok(Self { name, global, local, offset, args, on, language, is_shared })
    }
}

fn sizes(node: &Node, scope: &mut Scope) -> Result<Spanned<Vec<Expr>>, Fault> {
    match node.one_or_more() {
        sizes if (1..=3).contains(&sizes.len()) => {
            Ok(Spanned { value: scope.exprs(sizes)?, span: node.span })
        }
        sizes => {
            Err(node.span.fault(format!("a launch has 1 to 3 dimensions, and this has {}", sizes.len())))
        }
    }
}

fn argument(node: &Node, scope: &mut Scope) -> Result<Argument, Fault> {
    match &node.value {
        Value::Text(name) => {
            if let Some(buffer) = scope.buffers.get_index_of(name.trim()) {
                return Ok(Argument::Buffer(buffer));
            }
        }
        Value::Object(_) => {
            if let Some(bytes) = node.record("an argument", &["local", "struct"])?.get("local") {
                node.record("a `local` argument", &["local"])?;
                return scope.expr(bytes).map(Argument::Local);
            }
        }
        _ => {}
    }
    literal(node, scope).map(Argument::Value)
}

fn literal(node: &Node, scope: &mut Scope) -> Result<Literal, Fault> {
    Ok(match &node.value {
        Value::List(items) => {
            Literal::List(items.iter().map(|item| literal(item, scope)).collect::<Result<_, _>>()?, node.span)
        }
        Value::Object(_) => {
            let fields = node.record("a struct value", &["struct"])?.require("struct")?.entries()?;
            let fields = fields.iter().map(|(name, value)| Ok((name.clone(), literal(value, scope)?)));
            Literal::Struct(fields.collect::<Result<_, Fault>>()?, node.span)
        }
        _ => Literal::Number(scope.expr(node)?),
    })
}

impl Literal {
    pub fn span(&self) -> Span {
        match self {
            Self::Number(expr) => expr.span,
            Self::List(_, span) | Self::Struct(_, span) => *span,
        }
    }
}

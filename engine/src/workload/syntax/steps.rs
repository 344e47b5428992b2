//! The `steps` of a workload file.

use indexmap::IndexSet;

use super::launch::{self, Kernel};
use super::{identifier, name};
use crate::document::{Fault, Node, Record, Span, Spanned, Value};
use crate::workload::Reduction;
use crate::workload::expr::{Condition, Expr, Index, Scope};
use crate::workload::number::Number;

/// The keys of each kind of step. The first tells the kind.
pub(super) const KINDS: [&[&str]; 10] = [
    launch::KEYS,
    launch::TASK_KEYS,
    &["repeat", "index", "steps", "until", "check_every", "pace"],
    &["swap"],
    &["fill", "value"],
    &["copy", "to"],
    &["timed", "operations", "steps"],
    &["exchange"],
    &["reduce", "with"],
    &["transpose", "to"],
];
const MAX_LOOP_DEPTH: usize = 16;
/// Keeps a block's weight within 64 bits, however many steps a file holds.
const MAX_STEP_WEIGHT: u64 = 1 << 40;
/// Keeps a rate finite, however short the time.
const MAX_OPERATIONS: f64 = 1e30;

/// Steps in sequence. A weight estimates how much work is done, for showing progress.
#[derive(Debug, Clone, Default)]
pub struct Block {
    pub steps: Vec<Step>,
    pub weight: u64,
}

#[derive(Debug, Clone)]
pub struct Step {
    pub action: Action,
    pub span: Span,
    pub weight: u64,
    /// Of the steps before it in its block.
    pub weight_before: u64,
}

/// Buffers are named by their place among those declared, and kernel steps by theirs in the file.
#[derive(Debug, Clone)]
pub enum Action {
    Kernel(usize),
    Repeat(Box<Repeat>),
    Swap(usize, usize),
    Fill { buffer: usize, value: Expr },
    Copy { from: usize, to: usize },
    Exchange(Vec<usize>),
    Reduce { buffer: usize, with: Reduction },
    Transpose { from: usize, to: usize },
}

#[derive(Debug, Clone)]
pub struct Repeat {
    pub count: Expr,
    pub index: Option<String>,
    /// Whether one turn can differ from another.
    pub uses_index: bool,
    pub body: Block,
    pub until: Option<Until>,
    /// In seconds.
    pub pace: Option<Expr>,
    /// A `timed` step is a loop of one turn.
    pub timed: Option<Timed>,
}

#[derive(Debug, Clone)]
pub struct Timed {
    /// What the operations are called.
    pub name: String,
    pub operations: f64,
}

#[derive(Debug, Clone)]
pub struct Until {
    pub condition: Condition,
    pub every: Expr,
}

impl Block {
    /// Every step within, nested ones too.
    pub fn all(&self) -> Vec<&Step> {
        let mut all = Vec::new();
        for step in &self.steps {
            all.push(step);
            all.extend(step.as_repeat().into_iter().flat_map(|repeat| repeat.body.all()));
        }
        all
    }
}

impl Step {
    pub fn as_repeat(&self) -> Option<&Repeat> {
        match &self.action {
            Action::Repeat(repeat) => Some(repeat),
            _ => None,
        }
    }

    /// Whether it is a loop with an `until`, or times one.
    pub fn is_open_ended(&self) -> bool {
        self.as_repeat().is_some_and(|repeat| {
            repeat.until.is_some()
                || repeat.timed.is_some() && repeat.body.steps.iter().any(Self::is_open_ended)
        })
    }
}

impl Action {
    fn weight(&self) -> u64 {
        match self {
            Self::Swap(..) | Self::Exchange(_) | Self::Reduce { .. } => 0,
            Self::Kernel(_) | Self::Fill { .. } | Self::Copy { .. } | Self::Transpose { .. } => 1,
            Self::Repeat(repeat) => {
                let turns = repeat.count.count(&[], "", 0).unwrap_or(1);
                let turns = if repeat.count.is_constant() { turns } else { turns.max(1) };
                turns.saturating_mul(repeat.body.weight).min(MAX_STEP_WEIGHT)
            }
        }
    }
}

pub(super) struct Reader<'a> {
    pub scope: Scope<'a>,
    pub kernels: Vec<Kernel>,
    pub placements: IndexSet<String>,
}

impl Reader<'_> {
    pub fn block(&mut self, node: &Node) -> Result<Block, Fault> {
        let mut block = Block::default();
        for node in node.list()? {
            let action = self.action(node)?;
            let weight = action.weight();
            block.steps.push(Step { action, span: node.span, weight, weight_before: block.weight });
            block.weight += weight;
        }
        Ok(block)
    }

    fn action(&mut self, node: &Node) -> Result<Action, Fault> {
        let entries = node.entries()?;
        let kind_of = |key: &str| KINDS.into_iter().find(|keys| keys[0] == key);
        let has_kernel = entries.iter().any(|(key, _)| key.value == "kernel");
        let mut named = entries.iter().filter(|(key, _)| key.value != "task" || !has_kernel);
        let Some(keys) = named.find_map(|(key, _)| kind_of(&key.value)) else {
            node.record("a step", &KINDS.concat())?;
            let kinds = KINDS.map(|keys| format!("`{}`", keys[0])).join(", ");
            return Err(node.span.fault(format!("a step needs one of {kinds}")));
        };
        let what = format!("a `{}` step", keys[0]);
        let step = node.record(&what, keys)?;
        let subject = step.require(keys[0])?;
        Ok(match keys[0] {
            "kernel" | "task" => {
                self.kernels.push(Kernel::read(&step, &mut self.scope, &mut self.placements)?);
                Action::Kernel(self.kernels.len() - 1)
            }
            "repeat" => Action::Repeat(Box::new(self.repeat(&step)?)),
            "timed" => Action::Repeat(Box::new(self.timed(&step)?)),
            "swap" => match subject.list()? {
                [a, b] => self.pair(a, b, "swapped with").map(|(a, b)| Action::Swap(a, b))?,
                _ => return Err(subject.span.fault("`swap` takes the names of two buffers")),
            },
            "fill" => Action::Fill {
                buffer: self.scope.buffer(subject)?,
                value: self.scope.expr(step.require("value")?)?,
            },
            "exchange" => {
                let buffers = subject.one_or_more().iter().map(|name| self.scope.buffer(name));
                Action::Exchange(buffers.collect::<Result<_, _>>()?)
            }
            "reduce" => Action::Reduce {
                buffer: self.scope.buffer(subject)?,
                with: Reduction::read(step.require("with")?)?,
            },
            "transpose" => {
                let (from, to) = self.pair(subject, step.require("to")?, "transposed onto")?;
                Action::Transpose { from, to }
            }
            _ => {
                let (from, to) = self.pair(subject, step.require("to")?, "copied onto")?;
                Action::Copy { from, to }
            }
        })
    }

    fn pair(&self, first: &Node, second: &Node, verb: &str) -> Result<(usize, usize), Fault> {
        match (self.scope.buffer(first)?, self.scope.buffer(second)?) {
            (a, b) if a == b => Err(second.span.fault(format!("a buffer cannot be {verb} itself"))),
            pair => Ok(pair),
        }
    }

    fn repeat(&mut self, step: &Record) -> Result<Repeat, Fault> {
        if self.scope.indices.len() == MAX_LOOP_DEPTH {
            return Err(step.span.fault(format!("loops may nest at most {MAX_LOOP_DEPTH} deep")));
        }
        let count = self.scope.expr(step.require("repeat")?)?;
        let index = step.optional("index", |node| self.index(node))?;
        let every = step.optional("check_every", |node| self.scope.expr(node))?;
        self.scope.indices.push(Index { name: index.clone(), used: false });
        let body = self.block(step.require("steps")?)?;
        let condition = step.optional("until", |node| self.scope.condition(node))?;
        let pace = step.optional("pace", |node| self.pace(node))?;
        let uses_index = self.scope.indices.pop().is_some_and(|index| index.used);
        let until = match (condition, every) {
            (None, None) => None,
            (None, Some(every)) => return Err(every.span.fault("`check_every` needs an `until` to check")),
            (Some(condition), every) => {
                let every = every.unwrap_or(Expr::constant(Number::Integer(1), condition.span));
                Some(Until { condition, every })
            }
        };
        Ok(Repeat { count, index, uses_index, body, until, pace, timed: None })
    }

    fn timed(&mut self, step: &Record) -> Result<Repeat, Fault> {
        if !self.scope.indices.is_empty() {
            return Err(step.span.fault("a `timed` step cannot be inside a loop or another `timed` step"));
        }
        let name = name(step.require("timed")?)?;
        let formula = self.scope.expr(step.require("operations")?)?;
        let operations = formula.evaluate(&[])?.real();
        if operations <= 0.0 || operations > MAX_OPERATIONS {
            let rule = format!("`operations` must be above 0 and at most {MAX_OPERATIONS:e}");
            return Err(formula.span.fault(format!("{rule}, and this is {operations:?}")));
        }
        self.scope.indices.push(Index { name: None, used: false });
        let body = self.block(step.require("steps")?)?;
        self.scope.indices.pop();
        let (count, timed) =
            (Expr::constant(Number::Integer(1), step.span), Some(Timed { name, operations }));
        Ok(Repeat { count, index: None, uses_index: false, body, until: None, pace: None, timed })
    }

    fn index(&self, node: &Node) -> Result<String, Fault> {
        let Spanned { value: name, span } = node.text()?;
        identifier(&name, span, "a loop index")?;
        let holder = if self.scope.params.get(&name).is_some() {
            "a param"
        } else if self.scope.buffers.contains(&name) {
            "a buffer"
        } else if self.scope.indices.iter().any(|index| index.name.as_ref() == Some(&name)) {
            "an outer loop's index"
        } else {
            return Ok(name);
        };
        Err(span.fault(format!("`{name}` is already the name of {holder}")))
    }

    fn pace(&mut self, node: &Node) -> Result<Expr, Fault> {
        if let Value::Text(text) = &node.value
            && let Ok(duration) = humantime::parse_duration(text)
        {
            return Ok(Expr::constant(Number::Real(duration.as_secs_f64()), node.span));
        }
        let help = "`pace` is a duration such as \"20ms\", or a number of seconds";
        self.scope.expr(node).map_err(|fault| fault.help(help))
    }
}

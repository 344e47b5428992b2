//! A workload file with its names resolved: all that can be known without opening another file.

mod buffers;
mod checks;
mod launch;
mod placement;
mod presets;
mod steps;

use std::path::Path;

use clferry_compiler::ptx;
use indexmap::IndexSet;

pub(super) use self::buffers::Buffer;
pub(super) use self::checks::{Check, Test, Tolerance};
pub(super) use self::launch::{Argument, Kernel, Language, Literal};
pub(crate) use self::placement::SPARE;
pub(super) use self::steps::{Action, Block, Repeat, Step, Timed, Until};
use super::expr::{Scope, is_identifier};
use super::number::Number;
use super::params::{Param, Params};
use crate::document::{Document, Fault, Node, Record, Span, Spanned, Value};
use crate::workload::WorkloadError;

const KEYS: &[&str] = &[
    "$schema",
    "name",
    "description",
    "source",
    "tasks",
    "options",
    "params",
    "presets",
    "buffers",
    "steps",
    "checks",
    "cluster",
];
const CLUSTER_KEYS: &[&str] = &["buffers", "steps"];

/// Which of a file's buffers and steps count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Plain,
    /// Those under `cluster`.
    Cluster,
}

#[derive(Debug, Clone)]
pub(super) struct Syntax {
    pub name: String,
    pub description: Option<String>,
    /// One of the two is there.
    pub source: Option<Spanned<String>>,
    pub tasks: Option<Spanned<String>>,
    /// With params filled in.
    pub options: String,
    pub params: Params,
    pub buffers: Vec<Buffer>,
    pub steps: Block,
    /// Every kernel step, in the order of the file.
    pub kernels: Vec<Kernel>,
    pub placements: Vec<String>,
    /// The checks that apply at these params.
    pub checks: Vec<Check>,
    pub skipped_checks: usize,
    pub form: Form,
    pub has_cluster_form: bool,
}

impl Syntax {
    pub fn parse(document: &Document, set: &[(String, String)]) -> Result<Self, WorkloadError> {
        Self::parse_form(document, set, Form::Plain)
    }

    pub fn parse_form(
        document: &Document,
        set: &[(String, String)],
        form: Form,
    ) -> Result<Self, WorkloadError> {
        let report = |fault| document.report(fault);
        let root = document.parse().map_err(report)?;
        let file = root.record("the workload", KEYS).map_err(report)?;
        let mut params = file.optional("params", params).map_err(report)?.unwrap_or_default();
        for (name, value) in set {
            params.set(&document.file, name, value)?;
        }
        let stem = Path::new(&document.file).file_stem().unwrap_or_default().to_string_lossy();
        Self::read(&file, &stem, params, form).map_err(report)
    }

    fn read(file: &Record, stem: &str, params: Params, form: Form) -> Result<Self, Fault> {
        file.optional("$schema", Node::text)?;
        let cluster = file.get("cluster").map(|node| node.record("`cluster`", CLUSTER_KEYS)).transpose()?;
        let body = cluster.as_ref().filter(|_| form == Form::Cluster).unwrap_or(file);
        let declared = body.optional("buffers", Node::entries)?.unwrap_or_default();
        let names: IndexSet<_> = declared.iter().map(|(name, _)| name.value.clone()).collect();
        let with_presets = file.optional("presets", |node| presets::select(node, &params))?;
        let known = with_presets.as_ref().unwrap_or(&params);
        let mut scope = Scope { params: known, buffers: &names, indices: Vec::new() };
        let tasks = file.optional("tasks", file_name)?;
        let source = if tasks.is_some() { file.get("source") } else { Some(file.require("source")?) };
        let source = source.map(file_name).transpose()?;
        let buffers = buffers::read(declared, &mut scope)?;
        let mut reader = steps::Reader { scope, kernels: Vec::new(), placements: IndexSet::new() };
        let steps = reader.block(body.require("steps")?)?;
        if is_ptx(source.as_ref()) {
            let launches = reader.kernels.iter_mut().filter(|step| !step.is_task());
            launches.for_each(|step| step.name.value = ptx::kernel_name(&step.name.value));
        }
        let (checks, skipped_checks) =
            file.optional("checks", |node| checks::read(node, &mut reader.scope))?.unwrap_or_default();
        Ok(Self {
            name: file.optional("name", name)?.unwrap_or_else(|| stem.to_owned()),
            description: file.optional("description", Node::text)?.map(|text| text.value),
            source,
            tasks,
            options: file
                .optional("options", |node| with_params(node, known, "options"))?
                .unwrap_or_default(),
            buffers,
            steps,
            kernels: reader.kernels,
            placements: reader.placements.into_iter().collect(),
            checks,
            skipped_checks,
            params,
            form,
            has_cluster_form: cluster.is_some(),
        })
    }

    /// Whether several ranks would divide its work.
    pub fn is_spread(&self) -> bool {
        self.buffers.iter().any(|it| it.ghosts.is_some()) || self.kernels.iter().any(|it| it.is_shared)
    }

    pub fn is_ptx(&self) -> bool {
        is_ptx(self.source.as_ref())
    }

    /// Where the file names its code.
    pub fn code_span(&self) -> Span {
        self.source.as_ref().or(self.tasks.as_ref()).map(|name| name.span).unwrap_or_default()
    }

    /// The `.npy` files that the workload reads.
    pub fn arrays(&self) -> impl Iterator<Item = &str> {
        let inputs = self.buffers.iter().filter_map(|buffer| buffer.from.as_ref());
        inputs.chain(self.checks.iter().flat_map(Check::files)).map(|file| file.value.as_str())
    }
}

fn is_ptx(source: Option<&Spanned<String>>) -> bool {
    source.is_some_and(|file| ptx::is_ptx(&file.value))
}

fn name(node: &Node) -> Result<String, Fault> {
    let name = node.text()?.value;
    if name.trim().is_empty() || name.contains(char::is_control) {
        return Err(node.span.fault("a name is one line of text, and not an empty one"));
    }
    Ok(name)
}

fn file_name(node: &Node) -> Result<Spanned<String>, Fault> {
    let name = node.text()?;
    if name.value.is_empty() { Err(node.span.fault("the file name is empty")) } else { Ok(name) }
}

fn identifier(name: &str, span: Span, what: &str) -> Result<(), Fault> {
    if is_identifier(name) {
        return Ok(());
    }
    let fault = span.fault(format!("`{name}` cannot name {what}"));
    Err(fault.help("use letters, digits and `_`, and start with a letter"))
}

fn params(node: &Node) -> Result<Params, Fault> {
    let params = node.entries()?.iter().map(|(name, default)| {
        identifier(&name.value, name.span, "a param")?;
        let value = match &default.value {
            Value::Text(text) => Param::Text(text.clone()),
            Value::Number(text) => Number::parse(text).and_then(Param::from_number).ok_or_else(|| {
                default.span.fault("a param must be an integer of at most 64 bits, or a finite real")
            })?,
            _ => return Err(default.expected("a number or a string")),
        };
        Ok((name.value.clone(), value))
    });
    params.collect::<Result<_, _>>().map(Params)
}

/// Fills in each `{name}`. Other braces, as in `-DWEIGHTS={1,2}`, are the compiler's.
fn with_params(node: &Node, params: &Params, key: &str) -> Result<String, Fault> {
    const MAX_BYTES: usize = 64 << 10;
    let text = node.text()?.value;
    let mut pieces = text.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').filter(|(name, _)| is_identifier(name)) {
            Some((name, rest)) => {
                let unknown =
                    || node.span.fault(format!("unknown param `{name}`")).suggest(name, params.names());
                filled += &format!("{}{rest}", params.get(name).ok_or_else(unknown)?);
            }
            None => filled += &format!("{{{piece}"),
        }
        if filled.len() > MAX_BYTES {
            break;
        }
    }
    if filled.len() > MAX_BYTES {
        return Err(node.span.fault(format!("`{key}` may be at most {MAX_BYTES} bytes long")));
    }
    Ok(filled)
}

#[cfg(test)]
mod tests {
    use clferry_compiler::Scalar;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_schema_has_the_keys_and_types_that_the_parser_takes() {
        let schema: Value = serde_json::from_str(crate::workload::schema()).unwrap();
        let keys = |of: &Value| of["properties"].as_object().unwrap().keys().cloned().collect::<Vec<_>>();
        let defs = &schema["$defs"];
        assert_eq!(keys(&schema), KEYS);
        assert_eq!(keys(&defs["buffer"]), buffers::KEYS);
        assert_eq!(keys(&schema["properties"]["cluster"]), CLUSTER_KEYS);
        assert_eq!(keys(&defs["check"]), checks::KEYS);
        for kind in steps::KINDS {
            assert_eq!(keys(&defs[kind[0]]), kind);
        }
        let kinds = steps::KINDS.map(|kind| json!({"$ref": format!("#/$defs/{}", kind[0])}));
        assert_eq!(defs["steps"]["items"]["oneOf"], json!(kinds));
        assert_eq!(defs["buffer"]["properties"]["type"]["enum"], json!(Scalar::ALL));
    }

    #[test]
    fn the_schema_requires_the_keys_that_the_parser_does() {
        let schema: Value = serde_json::from_str(crate::workload::schema()).unwrap();
        let buffer = json!({"type": "int", "count": 1, "shape": [1], "from": "a.npy", "save": "a.npy"});
        let whole = json!({
            "$schema": "s", "name": "n", "description": "d", "source": "k.cl", "tasks": "t.c", "options": "", "params": {},
            "presets": {},
            "buffers": {"a": buffer, "b": {"type": "int", "count": 1}},
            "steps": [
                {"kernel": "k", "global": [1], "local": [1], "offset": [0], "args": [], "on": "cpu"},
                {"repeat": 1, "index": "i", "steps": [], "until": "a[0] > 0", "pace": 0},
                {"fill": "a", "value": 0},
                {"copy": "a", "to": "b"},
                {"timed": "sums", "operations": 1, "steps": []},
            ],
            "checks": [{"buffer": "a", "equals": "a.npy", "sum": 0, "norm": 0, "rtol": 0, "atol": 0, "when": {}}],
        });
        let parts = [
            ("/buffers/a", "/$defs/buffer"),
            ("/steps/0", "/$defs/kernel"),
            ("/steps/1", "/$defs/repeat"),
            ("/steps/2", "/$defs/fill"),
            ("/steps/3", "/$defs/copy"),
            ("/steps/4", "/$defs/timed"),
            ("/checks/0", "/$defs/check"),
            ("", ""),
        ];
        for (part, definition) in parts {
            let required = schema.pointer(definition).unwrap()["required"].as_array().unwrap();
            // The steps of this sample need its buffers.
            for key in
                whole.pointer(part).unwrap().as_object().unwrap().keys().filter(|key| *key != "buffers")
            {
                let mut less = whole.clone();
                less.pointer_mut(part).unwrap().as_object_mut().unwrap().remove(key);
                let parsed = Syntax::parse(&Document { file: "w.json".into(), text: less.to_string() }, &[]);
                assert_eq!(parsed.is_err(), required.contains(&json!(key)), "{part}/{key}");
            }
        }
    }
}

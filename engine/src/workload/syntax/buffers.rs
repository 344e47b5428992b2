//! The `buffers` of a workload file.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use clferry_compiler::{Scalar, Type};

use super::{file_name, identifier};
use crate::document::{Entry, Fault, Node, Record, Span, Spanned};
use crate::npy;
use crate::workload::expr::Scope;

pub(super) const KEYS: &[&str] = &["type", "count", "shape", "from", "save", "distributed", "ghosts"];
const MAX_BUFFERS: usize = 4096;
/// The most that every version of numpy loads.
const MAX_DIMENSIONS: usize = 32;

#[derive(Debug, Clone)]
pub struct Buffer {
    pub name: String,
    pub span: Span,
    pub scalar: Scalar,
    pub count: Option<Spanned<u64>>,
    pub shape: Option<Spanned<Vec<u64>>>,
    pub from: Option<Spanned<String>>,
    /// Relative, and made of plain names only.
    pub save: Option<Spanned<PathBuf>>,
    /// Present if it is distributed.
    pub ghosts: Option<u64>,
}

pub(super) fn read(entries: &[Entry], scope: &mut Scope) -> Result<Vec<Buffer>, Fault> {
    if let Some((name, _)) = entries.get(MAX_BUFFERS) {
        return Err(name.span.fault(format!("a workload may have at most {MAX_BUFFERS} buffers")));
    }
    let buffers = entries.iter().map(|entry| buffer(entry, scope)).collect::<Result<Vec<_>, _>>()?;
    let mut saves = BTreeMap::new();
    for buffer in &buffers {
        if let Some(save) = &buffer.save
            && let Some(other) = saves.insert(save.value.as_path(), &buffer.name)
        {
            return Err(save.span.fault(format!("the buffer `{other}` is saved to this path too")));
        }
    }
    for save in buffers.iter().filter_map(|buffer| buffer.save.as_ref()) {
        if let Some(other) = save.value.ancestors().skip(1).find_map(|folder| saves.get(folder)) {
            return Err(save
                .span
                .fault(format!("this path needs a folder where `{other}` is saved as a file")));
        }
    }
    Ok(buffers)
}

fn buffer((name, node): &Entry, scope: &mut Scope) -> Result<Buffer, Fault> {
    let Spanned { value: name, span } = name.clone();
    identifier(&name, span, "a buffer")?;
    if scope.params.get(&name).is_some() {
        return Err(span.fault(format!("`{name}` is the name of both a param and a buffer")));
    }
    let record = node.record("a buffer", KEYS)?;
    let count =
        |node: &Node| Ok(Spanned { value: scope.expr(node)?.count(&[], "a count", 1)?, span: node.span });
    let buffer = Buffer {
        name,
        span,
        scalar: scalar(record.require("type")?)?,
        count: record.optional("count", count)?,
        shape: record.optional("shape", |node| shape(node, scope))?,
        from: record.optional("from", file_name)?,
        save: record.optional("save", save)?,
        ghosts: ghosts(&record, scope)?,
    };
    if buffer.count.is_none() && buffer.shape.is_none() && buffer.from.is_none() {
        return Err(span.fault("a buffer needs `count`, `shape` or `from` to give its size"));
    }
    Ok(buffer)
}

fn ghosts(buffer: &Record, scope: &mut Scope) -> Result<Option<u64>, Fault> {
    match (buffer.optional("distributed", Node::flag)?.unwrap_or(false), buffer.get("ghosts")) {
        (true, Some(rows)) => scope.expr(rows)?.count(&[], "a number of ghost rows", 0).map(Some),
        (false, Some(rows)) => Err(rows.span.fault("only a buffer with `\"distributed\": true` has ghosts")),
        (is_distributed, None) => Ok(is_distributed.then_some(0)),
    }
}

fn scalar(node: &Node) -> Result<Scalar, Fault> {
    let name = node.text()?.value;
    let fault = node.span.fault(format!("`{name}` is not an OpenCL scalar type"));
    let dtype = name.trim_end_matches("_t");
    let from_numpy = Scalar::ALL.into_iter().find(|&scalar| npy::dtype_name(scalar) == dtype);
    match (Type::named(&name), from_numpy) {
        (Type::Scalar(scalar), _) => Ok(scalar),
        (Type::Vector { of, lanes }, _) => {
            let room = lanes.next_power_of_two();
            Err(fault.help(format!("use `{}`, with {room} elements for each vector", of.name())))
        }
        (_, Some(scalar)) => Err(fault.help(format!("OpenCL calls it `{}`", scalar.name()))),
        _ => Err(fault.suggest(&name, Scalar::ALL.map(Scalar::name))),
    }
}

fn shape(node: &Node, scope: &mut Scope) -> Result<Spanned<Vec<u64>>, Fault> {
    let lengths = node.one_or_more();
    if !(1..=MAX_DIMENSIONS).contains(&lengths.len()) {
        return Err(node.span.fault(format!("a shape has 1 to {MAX_DIMENSIONS} lengths")));
    }
    let lengths = lengths.iter().map(|length| scope.expr(length)?.count(&[], "a length", 1));
    Ok(Spanned { value: lengths.collect::<Result<_, _>>()?, span: node.span })
}

fn save(node: &Node) -> Result<Spanned<PathBuf>, Fault> {
    let Spanned { value: text, span } = file_name(node)?;
    let path: PathBuf = Path::new(&text).components().filter(|part| *part != Component::CurDir).collect();
    if !path.components().all(|part| matches!(part, Component::Normal(_))) {
        let fault = span.fault("a `save` path may not leave the `--out` folder");
        return Err(fault.help("give a relative path without `..`, and choose the folder with `--out`"));
    }
    if matches!(text.rsplit('/').next(), Some("" | ".")) {
        return Err(span.fault("`save` names a folder, and needs a file name"));
    }
    if text.contains(char::is_control) {
        return Err(span
            .fault("a `save` path may not hold control characters")
            .help("join folders with `/`"));
    }
    Ok(Spanned { value: path, span })
}

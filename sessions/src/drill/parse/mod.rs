//! Reads a drill file.

mod steps;
#[cfg(test)]
mod tests;
mod values;

use std::path::{Path, PathBuf};

use clferry_engine::document::{Document, DocumentError, Fault, Node, Record, Spanned, Value};
use clferry_engine::workload::{self, Params, Workload};

use self::values::{count, duration, percentage, period, tolerance};
use super::script::{Expect, Job, Output, Script};

const DRILL_KEYS: [&str; 6] = ["$schema", "name", "description", "runs", "steps", "expect"];
/// Stand in each of `runs` or, for a drill with one run, in the drill itself.
const JOB_KEYS: [&str; 5] = ["workload", "set", "device", "every", "keep"];
const EXPECT_KEYS: [&str; 4] = ["output", "max_pause", "max_lost", "max_recovery"];
const MOST_RUNS: usize = 64;

/// `folder` is what workloads' paths are relative to. A bundled drill has none.
pub fn script(document: Document, folder: Option<&Path>) -> Result<Script, DocumentError> {
    let reader = Reader { document: &document, folder };
    reader.script().map_err(|problem| match problem {
        Problem::Here(fault) => document.report(fault),
        Problem::InWorkload(error) => error,
    })
}

enum Problem {
    Here(Fault),
    InWorkload(DocumentError),
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        Self::Here(fault)
    }
}

struct Reader<'a> {
    document: &'a Document,
    folder: Option<&'a Path>,
}

impl Reader<'_> {
    fn script(&self) -> Result<Script, Problem> {
        let root = self.document.parse()?;
        if let Some((key, _)) = root.entries()?.iter().find(|(key, _)| key.value == "source") {
            let fault = key.span.fault("this is a workload file, not a drill");
            return Err(fault.help("a drill names it under the key `workload`").into());
        }
        let drill = root.record("a drill", &[&DRILL_KEYS[..], &JOB_KEYS].concat())?;
        let text = |key| Ok::<_, Fault>(drill.optional(key, Node::text)?.map(|text| text.value));
        let jobs = self.jobs(&drill)?;
        Ok(Script {
            document: self.document.clone(),
            name: text("name")?.unwrap_or_else(|| stem(Path::new(&self.document.file))),
            description: text("description")?.unwrap_or_default(),
            steps: steps::all(drill.require("steps")?, &jobs)?,
            expect: drill.optional("expect", expect)?.unwrap_or_default(),
            jobs,
        })
    }

    fn jobs(&self, drill: &Record) -> Result<Vec<Job>, Problem> {
        let Some(runs) = drill.get("runs") else { return Ok(vec![self.job(drill)?]) };
        if let Some((key, node)) = JOB_KEYS.iter().find_map(|key| Some((key, drill.get(key)?))) {
            return Err(node
                .span
                .fault(format!("in a drill with `runs`, `{key}` goes into each of them"))
                .into());
        }
        if !(1..=MOST_RUNS).contains(&runs.list()?.len()) {
            return Err(runs.span.fault(format!("a drill has 1 to {MOST_RUNS} runs")).into());
        }
        let mut jobs: Vec<Job> = Vec::new();
        for node in runs.list()? {
            let run = node.record("a run", &[&["name"][..], &JOB_KEYS].concat())?;
            let mut job = self.job(&run)?;
            job.name = run.optional("name", Node::text)?.map_or(job.name, |name| name.value);
            if jobs.iter().any(|earlier| earlier.name == job.name) {
                let fault = node.span.fault(format!("two runs are called `{}`", job.name));
                return Err(fault.help("give each a `name` of its own").into());
            }
            jobs.push(job);
        }
        Ok(jobs)
    }

    fn job(&self, run: &Record) -> Result<Job, Problem> {
        let named = run.require("workload")?.text()?;
        let (path, params) = self.workload(&named)?;
        Ok(Job {
            name: stem(&path),
            workload: Spanned { value: path, span: named.span },
            set: run.optional("set", |set| assignments(set, &params))?.unwrap_or_default(),
            device: run.optional("device", Node::text)?,
            every: run.optional("every", period)?,
            keep: run.optional("keep", count)?,
        })
    }

    fn workload(&self, named: &Spanned<String>) -> Result<(PathBuf, Params), Problem> {
        if let Some(path) = self.folder.map(|folder| folder.join(&named.value)).filter(|path| path.is_file())
        {
            let params = Workload::load(&path, &[]).map_err(Problem::InWorkload)?.params().clone();
            return Ok((path, params));
        }
        let bundled = workload::bundled();
        let found = bundled.iter().find(|workload| workload.name == named.value).ok_or_else(|| {
            let fault =
                named.span.fault(format!("`{}` is neither a file nor a bundled workload", named.value));
            let names = bundled.iter().map(|workload| workload.name.as_str());
            fault.help("a path is relative to the drill file").suggest(&named.value, names)
        })?;
        Ok((found.name.clone().into(), found.params.clone()))
    }
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().trim_start_matches(['.', '-']).to_owned()
}

fn assignments(set: &Node, params: &Params) -> Result<Vec<(String, String)>, Fault> {
    let assignments = set.entries()?.iter().map(|(Spanned { value: name, span }, node)| {
        let Some(param) = params.get(name) else {
            let fault = span.fault(format!("the workload has no param `{name}`"));
            return Err(fault.suggest(name, params.iter().map(|(name, _)| name)));
        };
        let (Value::Number(text) | Value::Text(text)) = &node.value else {
            return Err(node.expected("a number or a string"));
        };
        let value = param.like(text).map_err(|wanted| node.span.fault(format!("`{name}` takes {wanted}")))?;
        Ok((name.clone(), value.to_string()))
    });
    assignments.collect()
}

fn expect(node: &Node) -> Result<Expect, Fault> {
    let expect = node.record("`expect`", &EXPECT_KEYS)?;
    Ok(Expect {
        output: expect.optional("output", |node| Ok(Spanned { value: output(node)?, span: node.span }))?,
        max_pause: expect.optional("max_pause", duration)?,
        max_lost: expect.optional("max_lost", percentage)?,
        max_recovery: expect.optional("max_recovery", duration)?,
    })
}

fn output(node: &Node) -> Result<Output, Fault> {
    match &node.value {
        Value::Text(text) if text == "identical" => Ok(Output::Identical),
        Value::Object(entries) if !entries.is_empty() => {
            let within = node.record("`output`", &["rtol", "atol"])?;
            let read = |key| within.optional(key, tolerance).map(Option::unwrap_or_default);
            Ok(Output::Within { rtol: read("rtol")?, atol: read("atol")? })
        }
        _ => Err(node.span.fault(r#"`output` is "identical", or a tolerance such as {"rtol": 1e-5}"#)),
    }
}

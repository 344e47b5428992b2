//! Commands about workload files.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clferry_engine::runs::Home;
use clferry_engine::workload::{self, Workload};
use clferry_engine::{device, runner};
use serde_json::json;

use super::Result;
use super::source::is_stdio;
use crate::cli::WorkloadArgs;
use crate::exit::{BadInput, Status};
use crate::output::{Output, note, table};
use crate::progress::Progress;
use crate::text;

pub fn list(schema: bool, out: &mut Output) -> Result {
    if schema {
        out.line(workload::schema().trim_end())?;
        return Ok(Status::SUCCESS);
    }
    let bundled = workload::bundled();
    out.result(&bundled, || {
        let rows = bundled.iter().flat_map(|workload| {
            [
                [workload.name.clone(), workload.description.clone()],
                [String::new(), format!("  {}", text::params(&workload.params))],
            ]
        });
        table(["NAME", "DESCRIPTION AND PARAMS"], rows)
    })?;
    Ok(Status::SUCCESS)
}

pub fn new(kernel: &Path, file: Option<PathBuf>, out: &mut Output) -> Result {
    let file = file.unwrap_or_else(|| kernel.with_extension("json"));
    let draft = workload::scaffold(kernel, &file)?;
    if is_stdio(&file) {
        out.line(draft.trim_end())?;
        return Ok(Status::SUCCESS);
    }
    let shown = file.to_string_lossy();
    File::create_new(&file).and_then(|mut new| new.write_all(draft.as_bytes())).map_err(|error| {
        BadInput(match error.kind() {
            io::ErrorKind::AlreadyExists => {
                format!("{shown} exists and was left as it is; name another file with -o")
            }
            _ => format!("cannot write {shown}: {error}"),
        })
    })?;
    out.result(&json!({ "path": shown }), || {
        format!(
            "wrote {shown}; its sizes and values are guesses\n`clferry run {}` runs it",
            text::shell_word(&shown)
        )
    })?;
    Ok(Status::SUCCESS)
}

pub fn check(home: &Home, args: &WorkloadArgs, wanted: Option<&str>, out: &mut Output) -> Result {
    out.guard_stdout()?;
    let workload = Workload::load(&args.workload, &args.set)?;
    let (name, device) =
        (workload.name().to_owned(), home.gate().select(&device::discover().devices, wanted)?);
    let notices = Progress::during("building kernels", |_| runner::check(workload, &device))?;
    notices.iter().for_each(|notice| note(&format!("{name}: {notice}")));
    let result = json!({ "workload": name, "device": device.id, "notices": notices });
    out.result(&result, || format!("{name} is ready to run on {}", device.id))?;
    Ok(Status::SUCCESS)
}

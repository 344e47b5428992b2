//! `report`: a session in one of five formats.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::Context;
use clferry_engine::runs::Home;
use clferry_sessions::report::{Format, Report};
use clferry_sessions::store;

use super::Result;
use super::source::is_stdio;
use crate::cli::ReportFormat;
use crate::exit::{BadInput, Status};
use crate::output::{Output, note};

pub fn write(
    home: &Home,
    session: &Path,
    format: ReportFormat,
    file: Option<&Path>,
    out: &mut Output,
) -> Result {
    let file = file.filter(|file| !is_stdio(file));
    let format = match (format, out.json && file.is_none()) {
        (ReportFormat::Text, true) | (ReportFormat::Json, _) => Format::Json,
        (ReportFormat::Text, false) => Format::Text,
        (ReportFormat::Trace, _) => Format::Trace,
        (_, true) => {
            return Err(
                BadInput("--json and this format both need stdout; name a file with -o".into()).into()
            );
        }
        (ReportFormat::Csv, false) => Format::Csv,
        (ReportFormat::Html, false) => Format::Html,
    };
    let path = store::find(home, session)?;
    let report = Report::read(&path)?;
    if !report.skipped().is_empty() {
        note(&format!("warning: {}", report.skipped()));
    }
    let write = |to: &mut dyn Write| {
        let mut to = BufWriter::new(to);
        report.write(format, &mut to).and_then(|()| to.flush())
    };
    let Some(file) = file else {
        return match write(&mut io::stdout().lock()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(Status::SUCCESS),
        };
    };
    let shown = file.to_string_lossy();
    if fs::canonicalize(file).is_ok_and(|file| fs::canonicalize(&path).is_ok_and(|session| file == session)) {
        return Err(BadInput(format!("{shown} is the session itself")).into());
    }
    File::create(file)
        .and_then(|mut file| write(&mut file))
        .with_context(|| format!("cannot write {shown}"))?;
    out.result(&serde_json::json!({ "path": shown }), || format!("wrote {shown}"))?;
    Ok(Status::SUCCESS)
}

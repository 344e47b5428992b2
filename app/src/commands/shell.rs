//! `completions` and `manual`: both come from the command line's own definition.

use std::fs;
use std::path::Path;

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use super::Result;
use crate::cli::Cli;
use crate::exit::Status;
use crate::output::Output;

pub fn completions(shell: Shell, out: &mut Output) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "clferry", &mut script);
    print(&script, out)
}

pub fn manual(folder: Option<&Path>, out: &mut Output) -> Result {
    let command = Cli::command().disable_help_subcommand(true);
    let Some(folder) = folder else {
        let mut page = Vec::new();
        clap_mangen::Man::new(command).render(&mut page)?;
        return print(&page, out);
    };
    let shown = folder.to_string_lossy();
    let written = fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command, folder));
    written.with_context(|| format!("cannot write to {shown}"))?;
    out.result(&json!({ "path": shown }), || format!("wrote the pages to {shown}"))?;
    Ok(Status::SUCCESS)
}

fn print(text: &[u8], out: &mut Output) -> Result {
    let text = String::from_utf8_lossy(text);
    out.result(&json!({ "text": text }), || text.trim_end().into())?;
    Ok(Status::SUCCESS)
}

//! The launcher's view of the file system.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use clferry_engine::workload::Workload;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::task::spawn_blocking;

use super::Post;
use crate::workbench::task::{FolderEntry, Message};

/// Lists folders and workload files. An empty path is the current folder.
pub fn browse(folder: &Path) -> Message {
    let folder = if folder.as_os_str().is_empty() {
        env::current_dir().unwrap_or_else(|_| "/".into())
    } else {
        folder.to_owned()
    };
    let entries = list(&folder).map_err(|error| format!("{}: {error}", folder.display()));
    Message::Browsed(folder, entries)
}

fn list(folder: &Path) -> io::Result<Vec<FolderEntry>> {
    let visible = fs::read_dir(folder)?
        .flatten()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let entries = visible.map(|entry| FolderEntry { is_file: !entry.path().is_dir(), path: entry.path() });
    let mut entries: Vec<_> =
        entries.filter(|entry| !entry.is_file || has_extension(&entry.path, &["json", "jsonc"])).collect();
    entries.sort();
    Ok(entries)
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|found| extensions.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}

/// Gives nothing for a broken file, since checking it will say what is wrong.
pub fn load(file: PathBuf) -> Option<Message> {
    let workload = Workload::load(&file, &[]).ok()?;
    Some(Message::Loaded(file, workload.params().clone(), workload.files().to_vec()))
}

/// Posts [`Message::SourceSaved`] until it is dropped.
pub async fn watch(sources: BTreeSet<PathBuf>, post: Post) {
    let reporter = post.clone();
    match spawn_blocking(move || watcher(&sources, reporter)).await {
        Ok(Ok(_watcher)) => std::future::pending().await,
        Ok(Err(error)) => post.send(Message::Warning(format!("saved files will not be noticed: {error}"))),
        Err(_) => {}
    }
}

/// Editors replace files, so it is their folders that are watched.
fn watcher(sources: &BTreeSet<PathBuf>, post: Post) -> notify::Result<RecommendedWatcher> {
    let names: BTreeSet<_> = sources.iter().filter_map(|file| Some(file.file_name()?.to_owned())).collect();
    // A workload that does not load cannot name its kernel files, so any of them counts.
    let matters = move |file: &PathBuf| {
        has_extension(file, &["cl", "h"]) || file.file_name().is_some_and(|name| names.contains(name))
    };
    let report = move |event: notify::Result<notify::Event>| {
        if event.is_ok_and(|event| event.paths.iter().any(&matters)) {
            post.send(Message::SourceSaved);
        }
    };
    let mut watcher =
        RecommendedWatcher::new(report, Config::default().with_event_kinds(EventKindMask::CORE))?;
    for folder in sources.iter().filter_map(|file| file.parent()).collect::<BTreeSet<_>>() {
        watcher.watch(folder, RecursiveMode::NonRecursive)?;
    }
    Ok(watcher)
}

//! A program as a checkpoint holds it. These types only ever gain optional fields.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clferry_compiler::Scalar;
use clferry_protocol::AllocationId;
use clferry_protocol::wire::VirtualDevice;
use serde::{Deserialize, Serialize};

use super::os_text::OsText;
use crate::launch::Suspended;
use crate::workload::BufferInfo;

/// The commands, what came of them, and the bytes that were read back.
pub(crate) const JOURNAL_BLOBS: [&str; 3] = ["journal/commands", "journal/outcomes", "journal/data"];
/// The programs that the identities of kernels came from.
pub(crate) const CODE_BLOB: &str = "code";
/// The host state that the program gave to its mark.
pub(crate) const MARK_BLOB: &str = "mark";

/// How a program is started. Its environment is always today's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invocation {
    program: OsText,
    arguments: Vec<OsText>,
    folder: OsText,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ProgramState {
    pub invocation: Invocation,
    pub devices: Vec<VirtualDevice>,
    /// With their sizes.
    pub allocations: Vec<(AllocationId, u64)>,
    pub next_allocation: u32,
    /// How many the journal holds.
    pub commands: u64,
    /// Those of them that have not ended.
    pub unfinished: Vec<Unfinished>,
    /// Where the journal begins, if not at the program's start.
    pub mark: Option<Mark>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Unfinished {
    /// Its place in the journal.
    pub command: u64,
    /// Present for a launch that has begun.
    pub suspended: Option<Suspended>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Mark {
    /// How many processes of the program had ended their set-up before this one did.
    pub process: u32,
    /// Its own number for each buffer, and the run's.
    pub buffers: Vec<(AllocationId, AllocationId)>,
}

/// What a checkpoint tells of a program.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SavedProgram {
    pub command: Vec<String>,
    pub folder: String,
    /// Whether a restart goes on from a mark, and not from the program's start.
    pub from_mark: bool,
    /// What a restart replays.
    pub journal_commands: u64,
    pub journal_bytes: u64,
}

impl Invocation {
    /// `folder` is the absolute path of the working folder.
    pub fn new(program: OsString, arguments: Vec<OsString>, folder: PathBuf) -> Self {
        let arguments = arguments.into_iter().map(OsText).collect();
        Self { program: OsText(program), arguments, folder: OsText(folder.into()) }
    }

    pub(crate) fn program(&self) -> &OsStr {
        &self.program.0
    }

    pub(crate) fn arguments(&self) -> impl Iterator<Item = &OsStr> {
        self.arguments.iter().map(|OsText(argument)| argument.as_os_str())
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.0.as_ref()
    }

    pub(crate) fn name(&self) -> String {
        Path::new(self.program()).file_name().unwrap_or(self.program()).to_string_lossy().into()
    }

    /// For showing.
    pub(crate) fn command(&self) -> Vec<String> {
        self.words().map(|word| word.to_string_lossy().into()).collect()
    }

    /// Without the folder, which a batch system may make anew for each attempt.
    pub(crate) fn fingerprint(&self) -> String {
        let words = Vec::from_iter(self.words().map(OsStr::as_encoded_bytes));
        format!("program {}", blake3::hash(&words.join(&0)))
    }

    fn words(&self) -> impl Iterator<Item = &OsStr> {
        std::iter::once(self.program()).chain(self.arguments())
    }
}

impl ProgramState {
    /// Every cut launch, oldest first, with the name of the blob for the records of its suspended groups.
    pub fn cuts(&mut self) -> impl Iterator<Item = (String, &mut Suspended)> {
        let cuts = self.unfinished.iter_mut().filter_map(|unfinished| unfinished.suspended.as_mut());
        cuts.enumerate().map(|(index, suspended)| (format!("suspended/{index}"), suspended))
    }

    pub(super) fn describe(&self, journal_bytes: u64) -> SavedProgram {
        SavedProgram {
            command: self.invocation.command(),
            folder: self.invocation.folder().to_string_lossy().into(),
            from_mark: self.mark.is_some(),
            journal_commands: self.commands,
            journal_bytes,
        }
    }
}

/// A program tells neither a name nor a type.
pub(crate) fn buffer_of_program(AllocationId(id): AllocationId, bytes: u64) -> BufferInfo {
    BufferInfo { name: format!("buffer{id}"), scalar: Scalar::Uchar, shape: vec![bytes], bytes }
}

//! Why PTX is not imported.

use crate::CompileError;

#[derive(Debug, Clone)]
pub enum Fault {
    /// The text is not PTX.
    Invalid(String),
    /// In words that can follow "does not support".
    Unsupported(String),
}

#[derive(Debug, Clone)]
pub struct Located {
    line: u32,
    fault: Fault,
}

impl Fault {
    pub fn at(self, line: u32) -> Located {
        Located { line, fault: self }
    }
}

impl Located {
    pub fn in_file(self, file: &str) -> CompileError {
        let place = format!("{file}:{}", self.line);
        match self.fault {
            Fault::Invalid(why) => CompileError::Rejected { diagnostics: format!("{place}: {why}") },
            Fault::Unsupported(what) => CompileError::Unsupported { place, what },
        }
    }
}

//! Variables in constant memory, as arrays of words.

use crate::CompileError;
use crate::ir::{Global, Module, Space};

const WORDS_PER_LINE: usize = 6;

/// All are declared first, since they may point to each other.
pub fn define(module: &Module) -> Result<String, CompileError> {
    let (mut declarations, mut definitions) = (String::new(), String::new());
    for (id, global) in module.globals.iter().filter(|(_, global)| global.space != Space::Local) {
        let words = words(global)?;
        let head = format!("static _Alignas({}) const u64 {id}$[{}]", global.align.max(8), words.len());
        let lines = Vec::from_iter(words.chunks(WORDS_PER_LINE).map(|line| line.join(", ")));
        declarations += &format!("{head};\n");
        definitions += &format!("{head} = {{\n    {}\n}};\n\n", lines.join(",\n    "));
    }
    Ok(declarations + &definitions)
}

fn words(global: &Global) -> Result<Vec<String>, CompileError> {
    let word = |bytes: &[u8]| bytes.iter().rfold(0u64, |word, &byte| word << 8 | u64::from(byte));
    let mut words = Vec::from_iter(global.bytes.chunks(8).map(|bytes| format!("{:#x}", word(bytes))));
    for address in &global.addresses {
        let place = words.get_mut(address.at as usize / 8).filter(|_| address.at.is_multiple_of(8));
        *place.ok_or_else(|| CompileError::Unsupported {
            place: global.name.clone(),
            what: "a pointer in a packed constant, on the vector engine".into(),
        })? = format!("(u64)((ptr){}$ + {})", address.target, address.offset);
    }
    words.extend(words.is_empty().then(|| "0".into()));
    Ok(words)
}

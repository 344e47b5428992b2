//! The instructions that read better in OpenCL C than as IR. They stay calls of built-ins until a device's
//! compiler imports the text, with these definitions before it.

/// A definition to a paragraph. Each may call those before it.
const HELPERS: &str = include_str!("helpers.cl");

/// Only those that `source` needs, so that a kernel asks for doubles only if it must.
pub fn with_helpers(source: String) -> String {
    let mut needed: Vec<&str> = Vec::new();
    for definition in HELPERS.rsplit("\n\n") {
        let start = definition.find("clferry_").map_or("", |at| &definition[at..]);
        let call = start.split_inclusive('(').next().unwrap_or_default();
        if source.contains(call) || needed.iter().any(|caller| caller.contains(call)) {
            needed.insert(0, definition);
        }
    }
    if needed.is_empty() {
        return source;
    }
    format!("#pragma OPENCL FP_CONTRACT OFF\n{}\n{source}", needed.join("\n"))
}

//! What the kernels need before them, gathered while they are written.

use std::collections::BTreeSet;

use super::constants;
use super::syntax::{CType, Number, Pointer};
use crate::Scalar;
use crate::ir::{GlobalId, Module};

#[derive(Default)]
pub struct Preamble {
    pub extensions: BTreeSet<&'static str>,
    pub constants: BTreeSet<GlobalId>,
    pub has_control_words: bool,
    typedefs: BTreeSet<String>,
    helpers: BTreeSet<String>,
}

impl Preamble {
    /// Makes sure that the type can be named.
    pub fn mention(&mut self, ty: CType) -> CType {
        if let CType::Number(to) | CType::Pointer(Pointer { to, .. }) = ty
            && to.scalar == Scalar::Double
        {
            self.extensions.insert("cl_khr_fp64");
        }
        if let CType::Pointer(Pointer { to, alias_align: Some(align), .. }) = ty {
            let name = to.alias(align);
            self.typedefs
                .insert(format!("typedef {to} __attribute__((may_alias, aligned({align}))) {name};\n"));
        }
        ty
    }

    /// The name of a struct whose only field is `words`, an array of `word`.
    pub fn record(&mut self, word: Number, size: u64, align: u64) -> String {
        let (name, count) = (format!("clferry_struct{size}_at{align}"), size / word.size());
        let typedef = format!(
            "typedef struct __attribute__((aligned({align}))) {{ {word} words[{count}]; }} {name};\n"
        );
        self.typedefs.insert(typedef);
        name
    }

    /// The name of a function for `/` or `%` that cannot trap. Its guard depends on the divisor alone, so that
    /// it leaves a loop along with the divisor.
    pub fn division(&mut self, operator: &str, ty: Number) -> String {
        let name = format!("clferry_{}_{ty}", if operator == "/" { "divide" } else { "remainder" });
        let result = match (ty.is_signed(), operator) {
            (false, _) => format!("a {operator} (b == 0 ? 1 : b)"),
            (true, "/") => format!("(u{ty})(a / (b == 0 || b == -1 ? 1 : b)) * (u{ty})(b == -1 ? -1 : 1)"),
            (true, _) => "a % (b == 0 || b == -1 ? 1 : b)".into(),
        };
        self.helpers.insert(format!("static {ty} {name}({ty} a, {ty} b) {{ return {result}; }}\n"));
        name
    }

    pub fn write(self, module: &Module) -> String {
        let extensions =
            self.extensions.iter().map(|name| format!("#pragma OPENCL EXTENSION {name} : enable\n"));
        let sections = [
            "#pragma OPENCL FP_CONTRACT OFF\n".to_owned() + &extensions.collect::<String>(),
            self.typedefs.into_iter().collect(),
            constants::write(module, self.constants),
            self.helpers.into_iter().collect(),
            if self.has_control_words { include_str!("control_words.cl").into() } else { String::new() },
        ];
        sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

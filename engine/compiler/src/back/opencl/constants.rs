//! Variables in constant memory.

use std::collections::BTreeSet;

use super::syntax::{CType, Expr, Number, Pointer};
use crate::ir::{Global, GlobalId, Module, Space};

const WORDS_PER_LINE: usize = 8;

/// The address of the constant.
pub fn address(module: &Module, id: GlobalId) -> Expr {
    let pointer = |to| CType::Pointer(Pointer::plain(Space::Constant, to));
    match &module.globals[id] {
        global if global.addresses.is_empty() => {
            Expr::primary(format!("clferry_{id}"), pointer(word(global)))
        }
        _ => Expr::primary(format!("((constant uchar *)&clferry_{id})"), pointer(Number::BYTE)),
    }
}

/// Defines the constants in `used`, and those that they point to.
pub fn write(module: &Module, mut used: BTreeSet<GlobalId>) -> String {
    let mut pending: Vec<_> = used.iter().copied().collect();
    while let Some(id) = pending.pop() {
        let targets = module.globals[id].addresses.iter().map(|address| address.target);
        pending.extend(targets.filter(|&target| used.insert(target)));
    }
    // Records come last, after all their declarations, since they may point to each other.
    let (mut declarations, mut records) = (String::new(), String::new());
    for id in used {
        let global = &module.globals[id];
        let aligned = format!("__attribute__((aligned({})))", global.align);
        if global.addresses.is_empty() {
            let (word, count) = (word(global), (global.size / word(global).size()).max(1));
            declarations += &format!(
                "constant {word} clferry_{id}[{count}] {aligned} = {};\n",
                words(&global.bytes, word)
            );
        } else {
            let (fields, values) = record(module, global);
            declarations += &format!("struct __attribute__((packed)) clferry_{id} {{{fields} }};\n");
            declarations += &format!("extern constant struct clferry_{id} clferry_{id} {aligned};\n");
            records += &format!(
                "constant struct clferry_{id} clferry_{id} {aligned} = {{{}}};\n",
                values.join(", ")
            );
        }
    }
    declarations + &records
}

fn word(global: &Global) -> Number {
    Number::dividing(global.size | global.align, 4)
}

/// An initialiser, without the zeros at its end.
fn words(bytes: &[u8], word: Number) -> String {
    let value = |bytes: &[u8]| bytes.iter().rfold(0u32, |value, &byte| value << 8 | u32::from(byte));
    let mut values: Vec<_> = bytes.chunks(word.size() as usize).map(value).collect();
    values.resize(values.iter().rposition(|&value| value != 0).unwrap_or(0) + 1, 0);
    let line =
        |values: &[u32]| values.iter().map(|value| format!("{value:#x}")).collect::<Vec<_>>().join(", ");
    format!("{{{}}}", values.chunks(WORDS_PER_LINE).map(line).collect::<Vec<_>>().join(",\n    "))
}

/// The fields and values of a struct of the constant's pointers and the bytes between them.
fn record(module: &Module, global: &Global) -> (String, Vec<String>) {
    let mut addresses = global.addresses.clone();
    addresses.sort_by_key(|address| address.at);
    let (mut fields, mut values, mut done) = (String::new(), Vec::new(), 0);
    for next in addresses.iter().map(Some).chain([None]) {
        let at = next.map_or(global.size, |next| next.at) as usize;
        if done < at {
            fields += &format!(" uchar at{done}[{}];", at - done);
            values.push(words(&global.bytes[done..at], Number::BYTE));
        }
        if let Some(next) = next {
            fields += &format!(" constant uchar *at{at};");
            let start = address(module, next.target)
                .cast(CType::Pointer(Pointer::plain(Space::Constant, Number::BYTE)));
            values.push(format!("{start} + {}", next.offset));
        }
        done = at + 8;
    }
    (fields, values)
}

//! C for loads, stores and atomics.

use super::expression::{c_type, signed};
use crate::ir::{Access, Atomic, Elem, Space};

fn stored_type(elem: Elem) -> &'static str {
    match elem {
        Elem::Bool | Elem::I8 => "u8",
        Elem::I16 => "u16",
        _ => c_type(elem),
    }
}

fn place(pointer: &str, elem: Elem, access: Access) -> Option<String> {
    let volatile = if access.volatile { " volatile" } else { "" };
    (access.align >= elem.bytes()).then(|| format!("*({}{volatile} *){pointer}", stored_type(elem)))
}

pub fn load(pointer: &str, elem: Elem, access: Access) -> String {
    place(pointer, elem, access).unwrap_or_else(|| format!("load_{}({pointer})", stored_type(elem)))
}

pub fn store(pointer: &str, value: &str, elem: Elem, access: Access) -> String {
    match place(pointer, elem, access) {
        Some(place) => format!("{place} = {value};"),
        None => format!("store_{}({pointer}, {value});", stored_type(elem)),
    }
}

/// Leaves the old value in `old`. One thread runs a whole group, so local memory needs no more than a store.
pub fn atomic(op: Atomic, pointer: &str, space: Space, operands: &[String], elem: Elem, old: &str) -> String {
    let (ty, x) = (c_type(elem), operands.first().map_or("", String::as_str));
    let [signed_old, signed_x] = [old, x].map(|operand| signed(operand, elem));
    let new = match op {
        Atomic::Add => format!("{old} + {x}"),
        Atomic::Sub => format!("{old} - {x}"),
        Atomic::And => format!("{old} & {x}"),
        Atomic::Or => format!("{old} | {x}"),
        Atomic::Xor => format!("{old} ^ {x}"),
        Atomic::Exchange => x.into(),
        Atomic::CompareExchange => {
            format!("{old} == {x} ? {} : {old}", operands.last().map_or("", String::as_str))
        }
        Atomic::SMin => format!("{signed_x} < {signed_old} ? {x} : {old}"),
        Atomic::SMax => format!("{signed_x} > {signed_old} ? {x} : {old}"),
        Atomic::UMin => format!("{x} < {old} ? {x} : {old}"),
        Atomic::UMax => format!("{x} > {old} ? {x} : {old}"),
    };
    match (space, op) {
        (Space::Local, _) => format!("{old} = *({ty} *){pointer}; *({ty} *){pointer} = {new};"),
        (_, Atomic::Add) => format!("{old} = __sync_fetch_and_add(({ty} *){pointer}, {x});"),
        _ => format!(
            "do {old} = *(volatile {ty} *){pointer}; \
             while (!__sync_bool_compare_and_swap(({ty} *){pointer}, {old}, {new}));"
        ),
    }
}

//! Lays JSON out as a person would: whatever fits on a line stays on one.

use serde_json::Value;

const WIDTH: usize = 110;
const INDENT: &str = "  ";

pub fn document(root: &Value) -> String {
    block(root, 0, 0) + "\n"
}

/// `value` at `depth`, after a label of `label_width`.
fn block(value: &Value, depth: usize, label_width: usize) -> String {
    let line = one_line(value);
    let Some((open, members, close)) = members(value) else { return line };
    // The file, its buffers and its steps read better with one member to a line.
    let is_table = depth < 2 && members.iter().any(|(_, member)| member.is_object());
    if !is_table && depth * INDENT.len() + label_width + line.len() < WIDTH {
        return line;
    }
    let indent = INDENT.repeat(depth);
    let lines = members
        .iter()
        .map(|(label, member)| format!("{indent}{INDENT}{label}{}", block(member, depth + 1, label.len())));
    format!("{open}\n{}\n{indent}{close}", lines.collect::<Vec<_>>().join(",\n"))
}

fn one_line(value: &Value) -> String {
    let Some((open, members, close)) = members(value) else { return value.to_string() };
    let members: Vec<_> = members.into_iter().map(|(label, member)| label + &one_line(member)).collect();
    format!("{open}{}{close}", members.join(", "))
}

type Labelled<'a> = (String, &'a Value);

/// The brackets and contents of a list or an object.
fn members(value: &Value) -> Option<(char, Vec<Labelled<'_>>, char)> {
    match value {
        Value::Array(items) => Some(('[', items.iter().map(|item| (String::new(), item)).collect(), ']')),
        Value::Object(entries) => {
            let labelled =
                entries.iter().map(|(key, entry)| (format!("{}: ", Value::from(key.as_str())), entry));
            Some(('{', labelled.collect(), '}'))
        }
        _ => None,
    }
}

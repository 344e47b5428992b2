//! Seeded damage to JSON that leaves it well-formed, and mostly of the right types.

use serde_json::{Value, json};

use crate::Mutator;

const ODD_REALS: [f64; 9] = [0.0, -0.5, -1e308, 1e308, 5e-324, 1e-12, 1.5, 9e10, 1e19];

impl Mutator {
    pub fn json(&mut self, value: &mut Value) {
        for _ in 0..self.edit_count() {
            self.descend(value, String::new());
        }
    }

    /// Each branch is as likely as its siblings, so a long list does not draw all the damage.
    fn descend(&mut self, value: &mut Value, path: String) {
        let mut children: Vec<(String, &mut Value)> = match value {
            Value::Array(items) => {
                items.iter_mut().enumerate().map(|(at, it)| (at.to_string(), it)).collect()
            }
            Value::Object(fields) => fields.iter_mut().map(|(key, it)| (key.clone(), it)).collect(),
            _ => Vec::new(),
        };
        if children.is_empty() || self.below(12) == 0 {
            self.replace(value);
            return self.note(format!("{path} = {:.60}", value.to_string()));
        }
        let (key, child) = children.swap_remove(self.below(children.len()));
        self.descend(child, format!("{path}/{key}"));
    }

    fn replace(&mut self, value: &mut Value) {
        match value {
            _ if self.below(12) == 0 => *value = self.any_value(),
            Value::Bool(flag) => *flag = !*flag,
            Value::Number(number) if number.is_f64() => *value = json!(self.pick(&ODD_REALS)),
            Value::Number(_) => *value = self.integer(),
            Value::String(text) => *text = self.text(text),
            Value::Array(items) if !items.is_empty() => {
                let at = self.below(items.len());
                match self.below(4) {
                    0 => items.clear(),
                    1 => drop(items.remove(at)),
                    2 => items.push(items[at].clone()),
                    _ => items.reverse(),
                }
            }
            Value::Object(fields) if !fields.is_empty() => {
                let mut others = (0..fields.len()).map({
                    let dropped = self.below(fields.len());
                    move |at| at != dropped
                });
                fields.retain(|_, _| others.next() == Some(true));
            }
            _ => *value = self.any_value(),
        }
    }

    fn integer(&mut self) -> Value {
        let edge = self.edge();
        if edge < 0 { json!(edge as i64) } else { json!(edge as u64) }
    }

    fn any_value(&mut self) -> Value {
        // Deeper than any of the parsers allows.
        let nested = (0..200).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
        let values = [Value::Null, json!([]), json!({}), json!(""), json!(0.5), self.integer(), nested];
        self.pick(&values).clone()
    }
}

//! `printf`. Its strings must be literals, so they are folded into the format and no device needs to read one.

use super::body::Body;
use crate::front::{Result, refuse};
use crate::ir::{Op, Space, Ty, Value};

/// The widest field that `%s` may ask for.
const MAX_WIDTH: usize = 1 << 16;

impl Body<'_, '_, '_> {
    pub fn printf(&mut self, args: &[Value]) -> Result<Value> {
        let mut args = args.iter().copied();
        let template = self.literal(args.next())?;
        let (mut format, mut kept, mut rest) = (String::new(), Vec::new(), template.as_str());
        while let Some((text, after)) = rest.split_once('%') {
            format += text;
            let Some(end) = after.find(|c| "%diouxXfFeEgGaAcsp".contains(c)) else {
                return refuse("a `printf` format that ends within a conversion");
            };
            let (options, conversion) = (&after[..end], &after[end..=end]);
            rest = &after[end + 1..];
            match (conversion, (conversion != "%").then(|| args.next())) {
                _ if options.contains('*') => return refuse("`*` in a `printf` format"),
                (_, Some(None)) => return refuse("`printf` with fewer arguments than its format names"),
                ("s", Some(arg)) => format += &padded(&self.literal(arg)?, options)?.replace('%', "%%"),
                (_, arg) => {
                    format.extend(["%", options, conversion]);
                    kept.extend(arg.flatten());
                }
            }
        }
        Ok(self.emit(Op::Printf((format + rest).into()), &kept, Ty::I32))
    }

    fn literal(&self, pointer: Option<Value>) -> Result<String> {
        let text = pointer.and_then(|pointer| self.constant_bytes(pointer)?.split(|&byte| byte == 0).next());
        match text {
            Some(text) => Ok(String::from_utf8_lossy(text).into_owned()),
            None => refuse("`printf` of a string that is not a literal"),
        }
    }

    /// From `pointer` to the end of the constant that it surely points into.
    fn constant_bytes(&self, mut pointer: Value) -> Option<&[u8]> {
        let mut offset = 0u64;
        while let (Op::PtrAdd, &[base, bytes]) =
            (&self.function[pointer].op, &self.function[pointer].args[..])
        {
            (pointer, offset) = (base, offset.wrapping_add(self.function.constant(bytes)?));
        }
        let Op::Global(id) = self.function[pointer].op else { return None };
        Some(self.context.globals.get(id))
            .filter(|global| global.space == Space::Constant)?
            .bytes
            .get(offset as usize..)
    }
}

/// What `%s` prints with `options` such as `-8.3`, which count bytes.
fn padded(text: &str, options: &str) -> Result<String> {
    let numbers = options.trim_start_matches(['-', '+', ' ', '#', '0']);
    let number = |digits: &str| if digits.is_empty() { Some(0) } else { digits.parse::<usize>().ok() };
    let (width, precision) = match numbers.split_once('.') {
        Some((width, precision)) => (number(width), number(precision)),
        None => (number(numbers), Some(text.len())),
    };
    let (Some(width @ ..=MAX_WIDTH), Some(precision)) = (width, precision) else {
        return refuse(format!("`%{}s` in a `printf` format", options.escape_debug()));
    };
    let text = &text[..text.floor_char_boundary(precision)];
    let padding = " ".repeat(width.saturating_sub(text.len()));
    Ok(if options.contains('-') { format!("{text}{padding}") } else { padding + text })
}

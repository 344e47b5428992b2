//! `printf`. Its strings must be literals, so they are folded into the format and no device needs to read one.

use super::body::Body;
use crate::front::{Result, refuse};
use crate::ir::{Edge, End, Op, Space, Ty, Value};

/// The widest field that `%s` may ask for.
const MAX_WIDTH: usize = 1 << 16;
/// Each doubles the calls.
const MAX_CHOICES: u32 = 6;

impl Body<'_, '_, '_> {
    /// A choice between strings, such as `ok ? "yes" : "no"`, becomes a choice between calls.
    pub fn printf(&mut self, args: &[Value]) -> Result<Value> {
        self.printf_choosing(args.to_vec(), MAX_CHOICES)
    }

    fn printf_choosing(&mut self, mut args: Vec<Value>, choices: u32) -> Result<Value> {
        let is_choice =
            |&arg: &Value| self.ty(arg) == Ty::ptr(Space::Constant) && self.function[arg].op == Op::Select;
        let Some(at) = args.iter().position(is_choice).filter(|_| choices > 0) else {
            return self.printf_literals(&args);
        };
        let choice = self.function[args[at]].args.clone();
        let [yes, no, join] = [(); 3].map(|()| self.function.add_block());
        self.function.blocks[self.block].end =
            End::Branch { condition: choice[0], edges: [yes, no].map(Edge::to) };
        for (arm, string) in [(yes, choice[1]), (no, choice[2])] {
            (self.block, args[at]) = (arm, string);
            let result = self.printf_choosing(args.clone(), choices - 1)?;
            self.function.blocks[self.block].end = End::Jump(Edge { to: join, args: vec![result] });
        }
        self.block = join;
        Ok(self.function.add_param(join, Ty::I32))
    }

    fn printf_literals(&mut self, args: &[Value]) -> Result<Value> {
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

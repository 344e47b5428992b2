//! Reads the name and parameters of an overloaded function from its Itanium symbol.

use crate::Scalar;
use crate::ir::{Builtin, BuiltinParam, Space};

/// `None` for a symbol that is not mangled, or that names types other than numbers and pointers to them.
pub fn demangle(symbol: &str) -> Option<Builtin> {
    let mut reader = Reader { rest: symbol.strip_prefix("_Z")?, seen: Vec::new() };
    let (name, mut params) = (reader.name()?.to_owned(), Vec::new());
    while !matches!(reader.rest, "" | "v") {
        params.push(reader.param()?);
    }
    Some(Builtin { name, params })
}

/// The function's name in the source.
pub fn plain_name(symbol: &str) -> &str {
    let mangled = symbol.strip_prefix("_Z").map(|rest| rest.strip_prefix('L').unwrap_or(rest));
    mangled.and_then(|rest| Reader { rest, seen: Vec::new() }.name()).unwrap_or(symbol)
}

struct Reader<'a> {
    rest: &'a str,
    /// What `S_`, `S0_` and so on stand for. A qualified type is kept as the pointer to it.
    seen: Vec<BuiltinParam>,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }

    fn number(&mut self) -> Option<usize> {
        let digits;
        (digits, self.rest) = self.rest.split_at(self.rest.find(|c: char| !c.is_ascii_digit())?);
        digits.parse().ok()
    }

    fn name(&mut self) -> Option<&'a str> {
        let (length, name) = (self.number()?, self.rest);
        self.rest = name.get(length..)?;
        Some(&name[..length])
    }

    fn remember(&mut self, param: BuiltinParam) -> Option<BuiltinParam> {
        self.seen.push(param);
        Some(param)
    }

    fn param(&mut self) -> Option<BuiltinParam> {
        if !self.eat("P") {
            return self.value();
        }
        let before = self.rest.len();
        let space = match self.eat("U").then(|| self.name()) {
            // Only `wait_group_events` takes a generic pointer, and events are private.
            None | Some(Some("AS0" | "AS4")) => Space::Private,
            Some(Some("AS1")) => Space::Global,
            Some(Some("AS2")) => Space::Constant,
            Some(Some("AS3")) => Space::Local,
            Some(_) => return None,
        };
        self.eat("V");
        let (is_const, is_qualified) = (self.eat("K"), self.rest.len() < before);
        let pointer = match self.value()? {
            qualified @ BuiltinParam { pointer: Some(_), .. } => qualified,
            value => BuiltinParam { pointer: Some(space), is_const, ..value },
        };
        if is_qualified {
            self.remember(pointer);
        }
        self.remember(pointer)
    }

    fn value(&mut self) -> Option<BuiltinParam> {
        let of = |scalar, lanes| BuiltinParam { scalar, lanes, pointer: None, is_const: false };
        if self.eat("S") {
            let index = if self.rest.starts_with('_') { 0 } else { self.number()?.checked_add(1)? };
            self.eat("_").then(|| self.seen.get(index).copied())?
        } else if self.eat("Dv") {
            let lanes = self.number()?.try_into().ok()?;
            let scalar = self.eat("_").then(|| self.scalar())??;
            self.remember(of(scalar, lanes))
        } else if self.eat("9ocl_event") {
            self.remember(of(Scalar::Ulong, 1))
        } else {
            Some(of(self.scalar()?, 1))
        }
    }

    fn scalar(&mut self) -> Option<Scalar> {
        let codes = ["c", "h", "s", "t", "i", "j", "l", "m", "Dh", "f", "d"];
        codes.into_iter().zip(Scalar::ALL).find(|(code, _)| self.eat(code)).map(|(_, scalar)| scalar)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_give_their_overloads() {
        let read = |symbol| {
            let Builtin { name, params } = demangle(symbol)?;
            Some(format!("{name}({})", params.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")))
        };
        for (symbol, overload) in [
            ("_Z12get_work_dimv", "get_work_dim()"),
            ("_Z5clampDv4_jjj", "clamp(uint4, uint, uint)"),
            ("_Z6selectDv4_fS_Dv4_i", "select(float4, float4, int4)"),
            ("_Z6remquoDv2_dS_PU3AS3Dv2_i", "remquo(double2, double2, local int2 *)"),
            ("_Z5fractDv3_fPS_", "fract(float3, private float3 *)"),
            ("_Z10vload_halfmPU3AS1KDh", "vload_half(ulong, global const half *)"),
            ("_Z1fPU3AS1Dv2_fS1_S_", "f(global float2 *, global float2 *, float2)"),
            ("_Z17wait_group_eventsiPU3AS49ocl_event", "wait_group_events(int, private ulong *)"),
        ] {
            assert_eq!(read(symbol).as_deref(), Some(overload));
        }
        for symbol in ["printf", "_Z9abc", "_Z1fS_", "_Z11read_imagef14ocl_image2d_roDv2_i"] {
            assert_eq!(read(symbol), None);
        }
    }
}

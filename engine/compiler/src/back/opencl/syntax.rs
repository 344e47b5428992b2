//! The types, expressions and literals of OpenCL C.

use std::fmt::{self, Display, Formatter};

use crate::Scalar;
use crate::ir::{Elem, Space, Ty};

/// A scalar or a vector that memory can hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Number {
    pub scalar: Scalar,
    pub lanes: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pointer {
    pub space: Space,
    pub to: Number,
    pub is_const: bool,
    /// Set if the memory may have been declared as something else: the alignment that can be relied on.
    pub alias_align: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum CType {
    #[default]
    Bool,
    Number(Number),
    Pointer(Pointer),
}

#[derive(Debug, Clone, Default)]
pub struct Expr {
    pub text: String,
    pub ty: CType,
    form: Form,
}

#[derive(Debug, Clone, Default)]
enum Form {
    /// A name or a call.
    #[default]
    Primary,
    Prefixed,
    Infix,
    /// A pointer plus an index, with the element that it points to.
    Element(String),
}

impl Number {
    pub const BYTE: Self = Self { scalar: Scalar::Uchar, lanes: 1 };

    /// A pointer is stored as a `ulong`.
    pub fn of(ty: Ty, signed: bool) -> Self {
        let [if_unsigned, if_signed] = match ty.elem {
            Elem::I8 => [Scalar::Uchar, Scalar::Char],
            Elem::I16 => [Scalar::Ushort, Scalar::Short],
            Elem::Bool | Elem::I32 => [Scalar::Uint, Scalar::Int],
            Elem::I64 | Elem::Ptr(_) => [Scalar::Ulong, Scalar::Long],
            Elem::F32 => [Scalar::Float; 2],
            Elem::F64 => [Scalar::Double; 2],
        };
        Self { scalar: if signed { if_signed } else { if_unsigned }, lanes: ty.lanes }
    }

    /// The widest unsigned type, of `limit` bytes at most, whose size divides `bytes`.
    pub fn dividing(bytes: u64, limit: u64) -> Self {
        let (scalar, lanes) = match 1u8 << (bytes | limit | 128).trailing_zeros() {
            1 => (Scalar::Uchar, 1),
            2 => (Scalar::Ushort, 1),
            128 => (Scalar::Ulong, 16),
            size => (Scalar::Uint, size / 4),
        };
        Self { scalar, lanes }
    }

    /// With the padding of three lanes.
    pub fn size(self) -> u64 {
        self.scalar.size() * u64::from(self.lanes.next_power_of_two())
    }

    /// Whether C can read and write values of `ty` as this type.
    pub fn holds(self, ty: Ty) -> bool {
        [false, true].map(|signed| Self::of(ty, signed)).contains(&self)
    }

    pub fn is_signed(self) -> bool {
        self.scalar.is_signed_integer()
    }

    /// The name of a typedef that may alias anything.
    pub fn alias(self, align: u64) -> String {
        if align < self.size() { format!("clferry_{self}_at{align}") } else { format!("clferry_{self}") }
    }
}

impl Pointer {
    pub fn plain(space: Space, to: Number) -> Self {
        Self { space, to, is_const: false, alias_align: None }
    }

    /// Bytes may alias anything as they are.
    pub fn aliasing(space: Space, to: Number, align: u64) -> Self {
        Self { alias_align: (to != Number::BYTE).then_some(align.min(to.size())), ..Self::plain(space, to) }
    }
}

impl CType {
    pub fn of(ty: Ty, signed: bool) -> Self {
        match ty.elem {
            Elem::Bool => Self::Bool,
            Elem::Ptr(space) => Self::Pointer(Pointer::plain(space, Number::BYTE)),
            _ => Self::Number(Number::of(ty, signed)),
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Number(number) if number.is_signed())
    }

    /// Such as `int a` or `global int *a`.
    pub fn declare(self, name: &str) -> String {
        if let Self::Pointer(_) = self { format!("{self}{name}") } else { format!("{self} {name}") }
    }
}

impl Expr {
    pub fn primary(text: impl Into<String>, ty: CType) -> Self {
        Self { text: text.into(), ty, form: Form::Primary }
    }

    pub fn call(function: &str, args: &[Self], ty: CType) -> Self {
        let args: Vec<_> = args.iter().map(|arg| arg.text.as_str()).collect();
        Self::primary(format!("{function}({})", args.join(", ")), ty)
    }

    pub fn prefixed(operator: &str, operand: &Self, ty: CType) -> Self {
        // `- -x` must not become `--x`.
        let operand = if operator == "-" { operand.as_primary() } else { operand.to_string() };
        Self { text: format!("{operator}{operand}"), ty, form: Form::Prefixed }
    }

    pub fn infix(a: &Self, operator: &str, b: &Self, ty: CType) -> Self {
        Self { text: format!("{a} {operator} {b}"), ty, form: Form::Infix }
    }

    pub fn choice(condition: &Self, a: &Self, b: &Self) -> Self {
        Self { text: format!("{condition} ? {a} : {b}"), ty: a.ty, form: Form::Infix }
    }

    /// The scalar of these bits.
    pub fn literal(bits: u64, ty: CType) -> Self {
        let CType::Number(Number { scalar, .. }) = ty else {
            return match ty {
                CType::Bool => Self::primary((bits == 1).to_string(), ty),
                _ => Self::literal(bits, CType::of(Ty::I64, false)).cast(ty),
            };
        };
        let (signed, single, double) =
            (Elem::of(scalar).signed(bits), f32::from_bits(bits as u32), f64::from_bits(bits));
        let text = match scalar {
            // These digits are the fewest that read back as the same value.
            Scalar::Float if single.is_finite() => format!("{single:?}f"),
            Scalar::Double if double.is_finite() => format!("{double:?}"),
            Scalar::Float => format!("as_float({bits:#x}u)"),
            Scalar::Double => format!("as_double({bits:#x}ul)"),
            Scalar::Int if signed == i64::from(i32::MIN) => "INT_MIN".into(),
            Scalar::Long if signed == i64::MIN => "LONG_MIN".into(),
            Scalar::Int => signed.to_string(),
            Scalar::Long => format!("{signed}l"),
            Scalar::Uint => format!("{bits}u"),
            Scalar::Ulong => format!("{bits}ul"),
            Scalar::Char | Scalar::Short => format!("({ty}){signed}"),
            Scalar::Uchar | Scalar::Ushort | Scalar::Half => format!("({ty}){bits}"),
        };
        let form = if text.starts_with(['-', '(']) { Form::Prefixed } else { Form::Primary };
        Self { text, ty, form }
    }

    /// Converts a scalar as C does, and gives a vector another sign.
    pub fn cast(self, to: CType) -> Self {
        match to {
            _ if self.ty == to => self,
            CType::Number(Number { lanes: 2.., .. }) => self.reinterpret(to),
            _ => Self::prefixed(&format!("({to})"), &self, to),
        }
    }

    pub fn reinterpret(self, to: CType) -> Self {
        Self::call(&format!("as_{to}"), &[self], to)
    }

    /// This pointer, `index` elements further.
    pub fn offset(&self, index: &Self) -> Self {
        let form = Form::Element(format!("{}[{}]", self.as_primary(), index.text));
        Self { form, ..Self::infix(self, "+", index, self.ty) }
    }

    /// What this pointer points to.
    pub fn pointee(&self) -> String {
        if let Form::Element(element) = &self.form { element.clone() } else { format!("*{self}") }
    }

    /// Fit to stand before `[` or `.`.
    pub fn as_primary(&self) -> String {
        if let Form::Primary = self.form { self.text.clone() } else { format!("({})", self.text) }
    }
}

/// As an operand, so in brackets if it needs them.
impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.form {
            Form::Primary | Form::Prefixed => f.write_str(&self.text),
            Form::Infix | Form::Element(_) => write!(f, "({})", self.text),
        }
    }
}

impl Display for Number {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.scalar.name())?;
        if self.lanes > 1 { write!(f, "{}", self.lanes) } else { Ok(()) }
    }
}

impl Display for CType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bool => f.write_str("bool"),
            Self::Number(number) => number.fmt(f),
            Self::Pointer(Pointer { space, to, is_const, alias_align }) => {
                let to = alias_align.map_or_else(|| to.to_string(), |align| to.alias(align));
                write!(f, "{space} {}{to} *", if is_const { "const " } else { "" })
            }
        }
    }
}

/// Octal escapes end after three digits, and `?` could begin a trigraph.
pub fn string_literal(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        b'\n' => "\\n".into(),
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

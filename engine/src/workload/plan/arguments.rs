//! Binds the arguments of a kernel step to the kernel's parameters.

use std::sync::Arc;

use clferry_compiler::{Field, Interface, Param, ParamKind, Scalar, Type};

use crate::document::{Fault, Span, Spanned};
use crate::workload::BufferInfo;
use crate::workload::expr::{Expr, Turn};
use crate::workload::syntax::{Argument, Kernel, Literal};

/// Far more than any device takes as arguments.
const MAX_VALUE_BYTES: u64 = 1 << 20;

/// A kernel step that suits its kernel.
#[derive(Debug, Clone)]
pub(super) struct Call {
    pub kernel: Arc<str>,
    pub required_group: Option<[u64; 3]>,
    pub args: Vec<Bound>,
}

#[derive(Debug, Clone)]
pub(super) enum Bound {
    Buffer { buffer: usize, constant: bool },
    Local(Expr),
    Value(Template),
}

/// The bytes of a value, with holes for the numbers that are worked out at each launch.
#[derive(Debug, Clone)]
pub(super) struct Template {
    bytes: Vec<u8>,
    holes: Vec<(usize, Scalar, Expr)>,
    /// Whether an integer may also be what only the unsigned type of its size holds.
    is_signless: bool,
    /// Names the parameter in messages.
    role: String,
}

impl Bound {
    pub fn buffer(&self) -> Option<usize> {
        if let Self::Buffer { buffer, .. } = *self { Some(buffer) } else { None }
    }
}

impl Call {
    pub fn bind(step: &Kernel, interface: &Interface, buffers: &[BufferInfo]) -> Result<Self, Fault> {
        let name = &step.name.value;
        let kernel = interface.kernels.iter().find(|kernel| kernel.name == *name).ok_or_else(|| {
            let known = interface.kernels.iter().map(|kernel| kernel.name.as_str());
            step.name.span.fault(format!("unknown kernel `{name}`")).suggest(name, known)
        })?;
        let (wanted, given) = (kernel.params.len(), step.args.value.len());
        if wanted != given {
            let params: Vec<_> = kernel.params.iter().map(declaration).collect();
            let plural = if wanted == 1 { "" } else { "s" };
            let message = format!("`{name}` takes {wanted} argument{plural}, and this step gives {given}");
            return Err(step.args.span.fault(message).help(format!("it is `{name}({})`", params.join(", "))));
        }
        let args = kernel.params.iter().zip(&step.args.value).enumerate().map(|(at, (param, argument))| {
            let role = format!("argument {} of `{name}` is `{}`", at + 1, declaration(param));
            bind(argument, param, buffers, &role).map_err(|fault| fault.help(role))
        });
        let args = args.collect::<Result<_, _>>()?;
        Ok(Self { kernel: name.as_str().into(), required_group: kernel.required_group, args })
    }

    /// For a kernel of PTX, whose integers are signed only in name.
    pub fn without_signs(mut self) -> Self {
        for arg in &mut self.args {
            if let Bound::Value(template) = arg {
                template.is_signless = true;
            }
        }
        self
    }
}

fn bind(
    argument: &Spanned<Argument>,
    param: &Param,
    buffers: &[BufferInfo],
    role: &str,
) -> Result<Bound, Fault> {
    let fault = |message: String| Err(argument.span.fault(message));
    if let Type::Opaque(name) = &param.ty
        && (name == "sampler_t" || name.starts_with("image") && name.ends_with("_t"))
    {
        return fault(format!("a workload file cannot pass an argument of the type `{name}`"));
    }
    match (param.kind, &argument.value) {
        (ParamKind::Value, Argument::Value(literal)) => {
            Template::new(literal, &param.ty, role).map(Bound::Value)
        }
        (ParamKind::Value, Argument::Buffer(buffer)) => {
            fault(format!("expected a value, found the buffer `{}`", buffers[*buffer].name))
        }
        (ParamKind::Value, Argument::Local(_)) => fault("expected a value, found local memory".to_owned()),
        (ParamKind::Local, Argument::Local(bytes)) => Ok(Bound::Local(bytes.clone())),
        (ParamKind::Local, _) => fault("expected local memory, written as {\"local\": BYTES}".to_owned()),
        (kind, &Argument::Buffer(buffer)) => match (element(&param.ty), &buffers[buffer]) {
            (Some(wanted), BufferInfo { name, scalar, .. }) if wanted != *scalar => fault(format!(
                "the buffer `{name}` holds `{}`, and the kernel takes `{}`",
                scalar.name(),
                wanted.name()
            )),
            _ => Ok(Bound::Buffer { buffer, constant: kind == ParamKind::Constant }),
        },
        _ => fault("expected the name of a buffer".to_owned()),
    }
}

/// The scalar that a buffer of `ty` is made of, where there is just one.
fn element(ty: &Type) -> Option<Scalar> {
    match ty {
        Type::Scalar(of) | Type::Vector { of, .. } => Some(*of),
        Type::Array { of, .. } => element(of),
        Type::Struct { .. } | Type::Opaque(_) => None,
    }
}

fn unsigned(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::Char => Scalar::Uchar,
        Scalar::Short => Scalar::Ushort,
        Scalar::Int => Scalar::Uint,
        Scalar::Long => Scalar::Ulong,
        other => other,
    }
}

fn type_name(ty: &Type) -> String {
    match ty {
        Type::Scalar(scalar) => scalar.name().to_owned(),
        Type::Vector { of, lanes } => format!("{}{lanes}", of.name()),
        Type::Array { of, length } => format!("{}[{length}]", type_name(of)),
        Type::Struct { name, .. } | Type::Opaque(name) => name.clone(),
    }
}

fn declaration(param: &Param) -> String {
    let (ty, name) = (type_name(&param.ty), &param.name);
    match param.kind {
        ParamKind::Value => format!("{ty} {name}"),
        ParamKind::Global => format!("global {ty} *{name}"),
        ParamKind::GlobalConst => format!("global const {ty} *{name}"),
        ParamKind::Constant => format!("constant {ty} *{name}"),
        ParamKind::Local => format!("local {ty} *{name}"),
    }
}

fn overlap(a: &Field, b: &Field) -> bool {
    let end = |field: &Field| field.offset.saturating_add(field.ty.size().max(1));
    a.offset < end(b) && b.offset < end(a)
}

impl Template {
    fn new(literal: &Literal, ty: &Type, role: &str) -> Result<Self, Fault> {
        if ty.size() > MAX_VALUE_BYTES {
            return Err(literal.span().fault(format!("a value may take at most {MAX_VALUE_BYTES} bytes")));
        }
        let mut template = Self {
            bytes: vec![0; ty.size() as usize],
            holes: Vec::new(),
            is_signless: false,
            role: role.to_owned(),
        };
        template.place(literal, ty, 0)?;
        Ok(template)
    }

    pub fn evaluate(&self, loops: &[Turn]) -> Result<Vec<u8>, Fault> {
        let mut bytes = self.bytes.clone();
        for (offset, scalar, expr) in &self.holes {
            let is_unsigned = self.is_signless && expr.evaluate(loops).is_ok_and(|it| it.real() >= 0.0);
            let scalar = if is_unsigned { unsigned(*scalar) } else { *scalar };
            expr.encode(loops, scalar, &mut bytes[*offset..]).map_err(|fault| fault.help(&self.role))?;
        }
        Ok(bytes)
    }

    fn place(&mut self, literal: &Literal, ty: &Type, offset: u64) -> Result<(), Fault> {
        let fault = |message: String| Err(literal.span().fault(message));
        let name = type_name(ty);
        if offset.saturating_add(ty.size()) > self.bytes.len() as u64 {
            return fault(format!("this `{name}` lies outside its struct"));
        }
        match (ty, literal) {
            (Type::Scalar(scalar), Literal::Number(expr)) => {
                let offset = offset as usize;
                if !expr.is_constant() || expr.encode(&[], *scalar, &mut self.bytes[offset..]).is_err() {
                    self.holes.push((offset, *scalar, expr.clone()));
                }
                Ok(())
            }
            (Type::Scalar(_), _) => fault(format!("expected one number for the type `{name}`")),
            (Type::Vector { of, lanes }, _) => {
                self.list(literal, &name, &Type::Scalar(*of), (*lanes).into(), offset)
            }
            (Type::Array { of, length }, _) => self.list(literal, &name, of, *length, offset),
            (Type::Struct { fields, .. }, Literal::Struct(given, span)) => {
                self.fields(given, *span, &name, fields, offset)
            }
            (Type::Struct { .. }, _) => {
                fault(format!("expected a `{name}`, written as {{\"struct\": {{...}}}}"))
            }
            (Type::Opaque(_), _) => {
                fault(format!("the layout of the type `{name}` is unknown: resolving typedefs needs clang"))
            }
        }
    }

    fn list(
        &mut self,
        literal: &Literal,
        name: &str,
        of: &Type,
        length: u64,
        offset: u64,
    ) -> Result<(), Fault> {
        match literal {
            Literal::List(items, _) if items.len() as u64 == length => {
                (0..).zip(items).try_for_each(|(at, item)| self.place(item, of, offset + at * of.size()))
            }
            _ => {
                Err(literal.span().fault(format!("expected a list of {length} values for the type `{name}`")))
            }
        }
    }

    fn fields(
        &mut self,
        given: &[(Spanned<String>, Literal)],
        span: Span,
        name: &str,
        fields: &[Field],
        offset: u64,
    ) -> Result<(), Fault> {
        let mut placed: Vec<&Field> = Vec::new();
        for (Spanned { value: key, span }, literal) in given {
            let field = fields.iter().find(|field| field.name == *key).ok_or_else(|| {
                let known = fields.iter().map(|field| field.name.as_str());
                span.fault(format!("`{name}` has no field `{key}`")).suggest(key, known)
            })?;
            if let Some(other) = placed.iter().find(|other| overlap(field, other)) {
                return Err(
                    span.fault(format!("`{key}` and `{}` share memory: give one of them", other.name))
                );
            }
            self.place(literal, &field.ty, offset.saturating_add(field.offset))?;
            placed.push(field);
        }
        let missing = fields.iter().filter(|field| !placed.iter().any(|other| overlap(field, other)));
        match missing.map(|field| field.name.as_str()).collect::<Vec<_>>().as_slice() {
            [] => Ok(()),
            missing => Err(span.fault(format!("this `{name}` lacks a value for `{}`", missing.join("`, `")))),
        }
    }
}

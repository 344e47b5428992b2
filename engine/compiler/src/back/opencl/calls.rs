//! Calls of the driver's built-in functions.

use super::body::Body;
use super::syntax::{CType, Expr, Number, Pointer, string_literal};
use crate::CompileError;
use crate::ir::{Atomic, Builtin, BuiltinParam, Place, Query, Space, Ty, Value};

impl Body<'_> {
    pub fn query(&self, query: Query, dimension: u8) -> Expr {
        let name = match query {
            Query::WorkDim => return Expr::primary("get_work_dim()", CType::of(Ty::I32, false)),
            Query::GlobalId => "global_id",
            Query::LocalId => "local_id",
            Query::GroupId => "group_id",
            Query::GlobalSize => "global_size",
            Query::LocalSize => "local_size",
            Query::NumGroups => "num_groups",
            Query::GlobalOffset => "global_offset",
        };
        Expr::primary(format!("get_{name}({dimension})"), CType::of(Ty::I64, false))
    }

    pub fn atomic(&mut self, op: Atomic, pointer: Value, operands: &[Value], ty: Ty) -> Expr {
        let own = self.pointer(pointer);
        let (name, signed) = match op {
            Atomic::Add => ("add", own.to.is_signed()),
            Atomic::Sub => ("sub", own.to.is_signed()),
            Atomic::Exchange => ("xchg", own.to.is_signed()),
            Atomic::CompareExchange => ("cmpxchg", own.to.is_signed()),
            Atomic::And => ("and", own.to.is_signed()),
            Atomic::Or => ("or", own.to.is_signed()),
            Atomic::Xor => ("xor", own.to.is_signed()),
            Atomic::SMin | Atomic::UMin => ("min", op == Atomic::SMin),
            Atomic::SMax | Atomic::UMax => ("max", op == Atomic::SMax),
        };
        if ty == Ty::I64 {
            self.preamble.extensions.extend(["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"]);
        }
        let mut args =
            vec![self.operand(pointer, CType::Pointer(Pointer::plain(own.space, Number::of(ty, signed))))];
        args.extend(operands.iter().map(|&operand| self.signed(operand, signed)));
        Expr::call(
            &format!("{}_{name}", if ty == Ty::I64 { "atom" } else { "atomic" }),
            &args,
            CType::of(ty, signed),
        )
    }

    /// With its place, so that a compiler of this text can tell the user which barrier was not reached by all.
    pub fn barrier(&mut self, global: bool, place: Option<Place>) {
        if let Some(place) = place {
            self.line(self.line_mark(place));
        }
        self.line(format!(
            "barrier(CLK_LOCAL_MEM_FENCE{});",
            if global { " | CLK_GLOBAL_MEM_FENCE" } else { "" }
        ));
    }

    pub fn line_mark(&self, Place { file, line }: Place) -> String {
        format!("#line {line} {}", string_literal(&self.module.files[file]))
    }

    /// A peek or a claim.
    pub fn on_control_word(&mut self, name: &str, pointer: Value, operand: Option<Value>) -> Expr {
        self.preamble.has_control_words = true;
        let space = self.pointer(pointer).space;
        let word = self.operand(pointer, CType::Pointer(Pointer::plain(space, Number::of(Ty::I32, false))));
        let args: Vec<_> = [word].into_iter().chain(operand.map(|value| self.signed(value, false))).collect();
        let suffix = if space == Space::Local { "_local" } else { "" };
        Expr::call(&format!("__clferry_{name}{suffix}"), &args, CType::of(Ty::I32, false))
    }

    /// An `event_t` cannot be kept as a number, so a copy is awaited at once, and a later wait has nothing to do.
    pub fn builtin(&mut self, builtin: &Builtin, value: Value) -> Result<Option<Expr>, CompileError> {
        let (inst, name) = (&self.function[value], builtin.name.as_str());
        let mut args = Vec::new();
        for (&arg, &BuiltinParam { scalar, lanes, pointer, is_const }) in
            inst.args.iter().zip(&builtin.params)
        {
            let to = Number { scalar, lanes };
            let ty = pointer.map_or(CType::Number(to), |space| {
                CType::Pointer(Pointer { is_const, ..Pointer::plain(space, to) })
            });
            self.preamble.mention(ty);
            args.push(self.operand(arg, ty));
        }
        let (result, int) = (CType::of(inst.ty, true), CType::of(Ty::I32, true));
        Ok(match name {
            "wait_group_events" => None,
            "async_work_group_copy" | "async_work_group_strided_copy" => {
                args.pop();
                args.push(Expr::literal(0, int));
                let copy = Expr::call(name, &args, result);
                self.line(format!("{{ event_t copy = {copy}; wait_group_events(1, &copy); }}"));
                Some(Expr::literal(0, result))
            }
            _ if name.starts_with("__") => {
                let place = self.module.describe_or(inst.place, "the program");
                return Err(CompileError::Unsupported {
                    place,
                    what: format!("`{name}`, which is not defined"),
                });
            }
            // Its symbol does not tell the sign of an integer that it returns.
            _ if inst.ty != Ty::VOID && inst.ty.elem.is_int() => {
                Some(Expr::call(name, &args, CType::Bool).cast(result))
            }
            _ => Some(Expr::call(name, &args, result)),
        })
    }

    pub fn printf(&self, format: &str, args: &[Value]) -> Expr {
        let int = CType::of(Ty::I32, true);
        let format = Expr::primary(string_literal(format), int);
        let args = args.iter().map(|&arg| self.exprs[arg].clone());
        Expr::call("printf", &[format].into_iter().chain(args).collect::<Vec<_>>(), int)
    }
}

//! Calls of the program's own functions, and of LLVM's intrinsics.

use super::body::Body;
use super::types::value_type;
use crate::front::llvm::{Argument, Type};
use crate::front::{Result, refuse};
use crate::ir::{FunctionId, Op, Ty, Unary, Value};

impl<'a> Body<'_, '_, 'a> {
    pub fn call(
        &mut self,
        result: &Type<'a>,
        callee: &'a str,
        arguments: &[Argument<'a>],
    ) -> Result<Option<Value>> {
        let ty = value_type(result)?;
        let args = self.operands(arguments.iter().map(|argument| &argument.operand))?;
        if let Some(intrinsic) = callee.strip_prefix("llvm.") {
            let align =
                arguments.iter().filter(|argument| matches!(argument.operand.ty, Type::Pointer { .. }));
            let align = align.map(|argument| argument.align.unwrap_or(1)).min().unwrap_or(1);
            return self.intrinsic(intrinsic.split('.').next().unwrap_or_default(), &args, ty, align);
        }
        Ok(Some(match self.context.function(callee) {
            Some(id) => self.call_defined(id, arguments, args, ty)?,
            None if callee == "printf" => self.printf(&args)?,
            None => self.call_declared(callee, args, ty)?,
        }))
    }

    fn call_defined(
        &mut self,
        id: FunctionId,
        arguments: &[Argument<'a>],
        mut args: Vec<Value>,
        ty: Ty,
    ) -> Result<Value> {
        if let Ok((result, params)) = &self.context.wanted[id].signature {
            let types = |list: &[Argument]| {
                list.iter().map(|it| value_type(&it.operand.ty)).collect::<Result<Vec<_>>>()
            };
            if (value_type(result)?, types(params)?) != (ty, types(arguments)?) {
                return refuse("a call that differs from the function's definition");
            }
        }
        for (argument, arg) in arguments.iter().zip(&mut args) {
            if let Some(by_value) = &argument.by_value {
                let layout = self.context.unit.layouts.of(by_value)?;
                let (size, align) = (layout.size, argument.align.unwrap_or(layout.align));
                let copy = self.alloca(size, align);
                self.emit(Op::CopyBytes { size, align }, &[copy, *arg], Ty::VOID);
                *arg = copy;
            }
        }
        Ok(self.emit(Op::Call(id), &args, ty))
    }

    /// `align` is the least among the pointers.
    fn intrinsic(&mut self, name: &str, args: &[Value], ty: Ty, align: u64) -> Result<Option<Value>> {
        let size = || match args.get(2).and_then(|&size| self.function.constant(size)) {
            Some(size) => Ok(size),
            None => refuse(format!("`{name}` of a varying number of bytes")),
        };
        let (op, count) = match (name, args) {
            ("lifetime" | "assume" | "donothing" | "prefetch", _) => return Ok(None),
            ("expect", &[value, ..]) => return Ok(Some(value)),
            ("memcpy", _) => (Op::CopyBytes { size: size()?, align }, 2),
            ("memset", _) => (Op::SetBytes { size: size()?, align }, 2),
            ("fmuladd" | "fma", _) => (Op::Fma, 3),
            ("fabs", _) => (Op::Unary(Unary::FAbs), 1),
            ("sqrt", _) => (Op::Unary(Unary::Sqrt), 1),
            ("floor", _) => (Op::Unary(Unary::Floor), 1),
            ("ceil", _) => (Op::Unary(Unary::Ceil), 1),
            ("trunc", _) => (Op::Unary(Unary::Trunc), 1),
            ("rint" | "nearbyint" | "roundeven", _) => (Op::Unary(Unary::Rint), 1),
            ("ctlz", _) => (Op::Unary(Unary::LeadingZeros), 1),
            ("ctpop", _) => (Op::Unary(Unary::CountOnes), 1),
            ("minnum", _) => return self.call_by_types("fmin", args, ty).map(Some),
            ("maxnum", _) => return self.call_by_types("fmax", args, ty).map(Some),
            ("copysign" | "round" | "sin" | "cos" | "exp" | "exp2" | "log" | "log2" | "log10" | "pow", _) => {
                return self.call_by_types(name, args, ty).map(Some);
            }
            _ => return refuse(format!("the compiler intrinsic `llvm.{name}`")),
        };
        Ok(Some(self.emit(op, &args[..count.min(args.len())], ty)))
    }
}

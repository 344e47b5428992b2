//! Calls of OpenCL's built-in functions. Some have operations of their own, and the rest keep their names.

use super::body::Body;
use super::source_name;
use crate::Scalar;
use crate::front::mangling::{demangle, plain_name};
use crate::front::{Result, UNDEFINED, refuse};
use crate::ir::{Atomic, Builtin, BuiltinParam, Cast, Elem, Op, Query, Ty, Value};

/// Begins the names of the functions that clferry's own library and prelude declare.
const LIBRARY_HOOK: &str = "__clferry_";

const CLK_GLOBAL_MEM_FENCE: u64 = 2;

/// Later versions of the language have such functions, whose results depend on more than their arguments.
const NOT_PURE: [&str; 4] = ["get_", "work_group_", "sub_group_", "intel_"];

impl Body<'_, '_, '_> {
    pub fn call_declared(&mut self, symbol: &str, args: Vec<Value>, ty: Ty) -> Result<Value> {
        match symbol.strip_prefix(LIBRARY_HOOK) {
            Some("mark") => return Ok(self.emit(Op::Mark, &args, ty)),
            Some("peek") => return Ok(self.emit(Op::Peek, &args, ty)),
            Some("claim" | "claim_local") => return Ok(self.emit(Op::Claim, &args, ty)),
            Some(_) => return self.call_by_types(symbol, &args, ty),
            None => {}
        }
        let Some(builtin) = demangle(symbol) else {
            if ["ocl_image", "ocl_sampler", "__translate_sampler"].iter().any(|mark| symbol.contains(mark)) {
                return refuse("images, samplers and pipes");
            }
            return refuse(format!("`{}`, which is {UNDEFINED}", source_name(plain_name(symbol))));
        };
        if let Some(op) = atomic(&builtin) {
            return Ok(self.atomic(op, args, ty));
        }
        Ok(match (builtin.name.as_str(), &args[..]) {
            ("get_work_dim", []) => self.emit(Op::WorkItem(Query::WorkDim, 0), &[], ty),
            ("get_global_id", &[dimension]) => self.query(Query::GlobalId, dimension, 0),
            ("get_local_id", &[dimension]) => self.query(Query::LocalId, dimension, 0),
            ("get_group_id", &[dimension]) => self.query(Query::GroupId, dimension, 0),
            ("get_global_offset", &[dimension]) => self.query(Query::GlobalOffset, dimension, 0),
            ("get_global_size", &[dimension]) => self.query(Query::GlobalSize, dimension, 1),
            ("get_local_size", &[dimension]) => self.query(Query::LocalSize, dimension, 1),
            ("get_num_groups", &[dimension]) => self.query(Query::NumGroups, dimension, 1),
            ("barrier" | "work_group_barrier", &[flags]) => {
                let global =
                    self.function.constant(flags).is_none_or(|flags| flags & CLK_GLOBAL_MEM_FENCE != 0);
                self.emit(Op::Barrier { global }, &[], ty)
            }
            ("mem_fence" | "read_mem_fence" | "write_mem_fence", _) => self.emit(Op::Fence, &[], ty),
            ("fma" | "mad", _) => self.emit(Op::Fma, &args, ty),
            (name, _) if NOT_PURE.iter().any(|start| name.starts_with(start)) => {
                return refuse(format!("`{name}`, which OpenCL C 1.2 lacks"));
            }
            _ => self.library_call(builtin, args, ty),
        })
    }

    /// A built-in whose overload follows from the operands, with integers taken as signed.
    pub fn call_by_types(&mut self, name: &str, args: &[Value], ty: Ty) -> Result<Value> {
        let params = args.iter().map(|&arg| {
            let Ty { elem, lanes } = self.ty(arg);
            let (pointer, of) =
                if let Elem::Ptr(space) = elem { (Some(space), Elem::I8) } else { (None, elem) };
            match Scalar::ALL.into_iter().find(|&scalar| Elem::of(scalar) == of) {
                Some(scalar) => Ok(BuiltinParam { scalar, lanes, pointer, is_const: false }),
                None => refuse(format!("`{name}` on a `bool`")),
            }
        });
        let builtin = Builtin { name: name.into(), params: params.collect::<Result<_>>()? };
        Ok(self.emit(Op::Builtin(builtin.into()), args, ty))
    }

    /// To clang 16 an `event_t` is a pointer like any other.
    fn library_call(&mut self, builtin: Builtin, mut args: Vec<Value>, ty: Ty) -> Value {
        for (arg, param) in args.iter_mut().zip(&builtin.params) {
            if param.pointer.is_none() && self.ty(*arg).elem.is_ptr() {
                *arg = self.convert(Cast::PtrToInt, *arg, Ty::I64);
            }
        }
        let result =
            self.emit(Op::Builtin(builtin.into()), &args, if ty.elem.is_ptr() { Ty::I64 } else { ty });
        self.convert(Cast::IntToPtr, result, ty)
    }

    /// `beyond` is the answer for a dimension past the third.
    fn query(&mut self, query: Query, dimension: Value, beyond: u64) -> Value {
        if let Some(dimension @ ..3) = self.function.constant(dimension) {
            return self.emit(Op::WorkItem(query, dimension as u8), &[], Ty::I64);
        }
        let beyond = self.constant(beyond, Ty::I64);
        (0..3).fold(beyond, |other, case| {
            let answer = self.emit(Op::WorkItem(query, case), &[], Ty::I64);
            self.select_case(dimension, case.into(), answer, other)
        })
    }

    /// `atomic_inc` and `atomic_dec` lack their operand, and `atomic_xchg` may have a float.
    fn atomic(&mut self, op: Atomic, mut args: Vec<Value>, ty: Ty) -> Value {
        let integer = if ty.elem.bits() == 64 { Ty::I64 } else { Ty::I32 };
        if args.len() == 1 {
            args.push(self.constant(1, ty));
        }
        args.iter_mut().skip(1).for_each(|arg| *arg = self.convert(Cast::Bits, *arg, integer));
        let old = self.emit(Op::Atomic(op), &args, integer);
        self.convert(Cast::Bits, old, ty)
    }
}

fn atomic(Builtin { name, params }: &Builtin) -> Option<Atomic> {
    let is_signed = params.first()?.scalar.is_signed_integer();
    Some(match (name.strip_prefix("atomic_").or(name.strip_prefix("atom_"))?, is_signed) {
        ("add" | "inc", _) => Atomic::Add,
        ("sub" | "dec", _) => Atomic::Sub,
        ("xchg", _) => Atomic::Exchange,
        ("cmpxchg", _) => Atomic::CompareExchange,
        ("min", true) => Atomic::SMin,
        ("min", false) => Atomic::UMin,
        ("max", true) => Atomic::SMax,
        ("max", false) => Atomic::UMax,
        ("and", _) => Atomic::And,
        ("or", _) => Atomic::Or,
        ("xor", _) => Atomic::Xor,
        _ => return None,
    })
}

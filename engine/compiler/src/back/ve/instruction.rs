//! C for each instruction of a region, as a scalar or for lane `i`.

use super::Kernel;
use super::expression::{c_type, compute, literal, signed, wrapped};
use super::kinds::Kinds;
use super::memory;
use super::stretch::Stretches;
use crate::CompileError;
use crate::back::layout::Passing;
use crate::back::unexpected;
use crate::ir::{Access, Atomic, Cast, Elem, Function, Op, Slot, Space, Value};

const UNALIGNED: Access = Access { align: 0, volatile: false };

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// For lane 0, outside of any loop over lanes.
    Scalar,
    /// For lane `i`, where all strides hold.
    Linear,
    /// For lane `i`, where one that is in doubt may not.
    Exact,
}

#[derive(Clone, Copy)]
pub struct Instructions<'a> {
    pub kernel: &'a Kernel<'a>,
    pub region: &'a Function,
    pub kinds: &'a Kinds,
    pub stretches: &'a Stretches,
}

impl Instructions<'_> {
    pub fn operand(&self, value: Value, form: Form) -> String {
        let elem = self.region[value].ty.elem;
        match (self.region.constant(value), self.kinds.stride(value)) {
            (Some(bits), _) => literal(bits, elem),
            (_, None) if self.stretches.lasting.contains(value) => format!("w->{value}[i]"),
            (_, None | Some(0)) => value.to_string(),
            _ if form == Form::Scalar => value.to_string(),
            _ if form == Form::Exact && !self.kinds.doubts[value].is_empty() => {
                wrapped(&compute(self.region, value, &self.operands(value, form)).unwrap_or_default(), elem)
            }
            (_, Some(stride)) => stepped(value, stride, "i", elem),
        }
    }

    /// The kernel's parameter of this index. `None` for a vector, whose lanes are read where they are extracted.
    pub fn argument(&self, index: usize) -> Option<String> {
        let (param, ty) =
            (self.kernel.layout.params.get(index)?, self.region[self.region.params()[index]].ty);
        let at = format!("l->args + {}", param.offset);
        Some(match param.kind {
            _ if ty.is_vector() => return None,
            Passing::Local => format!("g->passed + load_u64({at})"),
            Passing::Value if ty.elem.is_ptr() => format!("(ptr){at}"),
            Passing::Value | Passing::Buffer => memory::load(&at, ty.elem, UNALIGNED),
        })
    }

    pub fn statements(&self, value: Value, form: Form) -> Result<Vec<String>, CompileError> {
        let (inst, args) = (&self.region[value], self.operands(value, form));
        let (elem, item) = (inst.ty.elem, if form == Form::Scalar { "first" } else { "(first + i)" });
        let own = self.operand(value, form);
        let is_new = form != Form::Scalar && !self.stretches.lasting.contains(value) && inst.ty.lanes == 1;
        let declared = if is_new { format!("{} {own}", c_type(elem)) } else { own.clone() };
        let declaration = is_new.then(|| format!("{declared};")).into_iter();
        let elem_of = |index: usize| self.region[inst.args[index]].ty.elem;
        let space = || if let Elem::Ptr(space) = elem_of(0) { space } else { Space::Global };
        let expression = match (&inst.op, &args[..]) {
            (Op::Const(_) | Op::Mark, _) => return Ok(Vec::new()),
            (Op::Fence, _) => return Ok(vec!["__sync_synchronize();".into()]),
            (&Op::Store(access), [to, x]) => return Ok(vec![memory::store(to, x, elem_of(1), access)]),
            (&Op::StoreSlot(slot), [x]) => {
                return Ok(vec![format!("{} = {x};", self.slot(slot, "later", item))]);
            }
            (&Op::Atomic(op), [at, operands @ ..]) => {
                return Ok(declaration
                    .chain([memory::atomic(op, at, space(), operands, elem, &own)])
                    .collect());
            }
            (Op::Claim, [at, x]) => {
                let claim = memory::atomic(
                    Atomic::CompareExchange,
                    at,
                    space(),
                    &["0".into(), x.clone()],
                    elem,
                    &own,
                );
                return Ok(declaration.chain([claim, format!("if (!{own}) {own} = {x};")]).collect());
            }
            (Op::Printf(format), _) => {
                return Ok(declaration.chain([self.printf(value, format, &args, &own)?]).collect());
            }
            (Op::Peek, [at]) => memory::load(at, elem, Access { align: 4, volatile: true }),
            (&Op::Load(access), [at]) => memory::load(at, elem, access),
            (&Op::LoadSlot(slot), _) => self.slot(slot, "now", item),
            (&Op::WorkItem(query, axis), _) => self.kernel.tiling.answer(query, axis, item),
            (Op::Global(id), _) if elem == Elem::Ptr(Space::Local) => format!("g->{id}"),
            (Op::Global(id), _) => format!("(ptr){id}$"),
            (Op::Alloca { .. }, _) => {
                let found = self.region.private_arrays().enumerate().find(|(_, array)| array.start == value);
                let (index, array) = found.ok_or_else(|| unexpected(inst))?;
                format!("g->private{index} + {item} * {}", array.stride())
            }
            (&Op::Extract(lane), _) => {
                let index = self.region.params().iter().position(|&param| param == inst.args[0]);
                let param =
                    index.map(|index| &self.kernel.layout.params[index]).ok_or_else(|| unexpected(inst))?;
                memory::load(
                    &format!("l->args + {}", param.offset + u64::from(lane) * elem.bytes()),
                    elem,
                    UNALIGNED,
                )
            }
            _ => compute(self.region, value, &args).ok_or_else(|| unexpected(inst))?,
        };
        Ok([format!("{declared} = {expression};")].into_iter().chain(self.settle_doubt(value)).collect())
    }

    fn operands(&self, value: Value, form: Form) -> Vec<String> {
        self.region[value].args.iter().map(|&arg| self.operand(arg, form)).collect()
    }

    /// For an extension: whether its last lane is where the stride says. Then all are.
    fn settle_doubt(&self, value: Value) -> Option<String> {
        let inst = Some(&self.region[value]).filter(|_| self.kinds.doubts[value].contains(&value))?;
        let (narrow, stride) = (inst.args[0], self.kinds.stride(value)?);
        let elem = self.region[narrow].ty.elem;
        let [first, last] = [narrow.to_string(), stepped(narrow, stride, "(n - 1)", elem)]
            .map(|x| if inst.op == Op::Cast(Cast::SExt) { signed(&x, elem) } else { x });
        Some(format!("linear_{value} = (i64){last} - (i64){first} == {stride}l * (n - 1);"))
    }

    fn slot(&self, slot: Slot, when: &str, item: &str) -> String {
        if self.kernel.split.slots[slot].uniform {
            format!("g->{when}.{slot}")
        } else {
            format!("g->{slot}[{item}]")
        }
    }

    fn printf(
        &self,
        value: Value,
        format: &str,
        args: &[String],
        result: &str,
    ) -> Result<String, CompileError> {
        let elems = Vec::from_iter(self.region[value].args.iter().map(|&arg| self.region[arg].ty.elem));
        let index = self.kernel.layout.format(format, &elems)?;
        let format = &self.kernel.layout.formats[index];
        let stores = format.lanes().zip(args).zip(elems).map(|((lane, arg), elem)| {
            memory::store(&format!("record + {}", lane.offset), arg, elem, UNALIGNED)
        });
        Ok(format!(
            "{{ ptr record = post(l, {index}, {}); {result} = record ? 0 : -1; if (record) {{ {} }} }}",
            format.bytes.next_multiple_of(8),
            Vec::from_iter(stores).join(" ")
        ))
    }
}

/// A strided value, so many lanes on.
fn stepped(value: Value, stride: i64, lanes: &str, elem: Elem) -> String {
    match elem {
        Elem::Ptr(_) => format!("({value} + {lanes} * (i64){}ul)", stride as u64),
        Elem::I64 => format!("({value} + (u64){lanes} * {}ul)", stride as u64),
        _ => wrapped(&format!("{value} + (u32){lanes} * {}u", stride as u32), elem),
    }
}

//! Walks through one routine: its parameters, declarations, labels and instructions.

use super::opcode::Modifiers;
use super::scope::{Scope, Symbol};
use super::variables::Layout;
use super::{Context, Flaw, Result};
use crate::front::ptx::addresses::VARIABLE_ALIGNMENT;
use crate::front::ptx::error::{Fault, Located};
use crate::front::ptx::names::param_name;
use crate::front::ptx::syntax::{
    Instruction, Operand, Routine, Shape, StateSpace, Statement, Type, Variable,
};
use crate::ir::{
    Access, Cast, Edge, Elem, End, Function, KernelInfo, KernelParam, Op, Place, Space, Ty, Value,
};
use crate::pass::edit::Builder;
use crate::pass::ssa::Variables;

pub struct Body<'b, 'u, 'a> {
    pub context: &'b mut Context<'u, 'a>,
    pub builder: Builder<'b>,
    pub registers: Variables,
    /// The register that `.cc` sets.
    pub carry: Value,
    /// Of the instruction at hand.
    pub modifiers: Modifiers<'a>,
    scopes: Vec<Scope<'u, 'a>>,
}

impl<'b, 'u, 'a> Body<'b, 'u, 'a> {
    pub fn new(context: &'b mut Context<'u, 'a>, function: &'b mut Function) -> Self {
        let (mut registers, entry) = (Variables::default(), function.entry);
        let carry = new_register(function, &mut registers, Elem::Bool);
        let (builder, scopes) = (Builder::new(function, entry), vec![Scope::default()]);
        Self { context, builder, registers, carry, modifiers: Modifiers::default(), scopes }
    }

    pub fn translate(mut self, routine: &'u Routine<'a>) -> Result<(), Located> {
        self.builder.function.kernel = routine
            .is_kernel
            .then(|| KernelInfo { params: Vec::new(), required_group: routine.required_group });
        for param in routine.results.iter().chain(&routine.params) {
            self.parameter(param).map_err(|fault| fault.at(param.line))?;
        }
        let first = self.builder.function.add_block();
        self.builder.end(End::Jump(Edge::to(first)), first);
        self.scope(&routine.body)?;
        self.give_back(false);
        self.registers.resolve(self.builder.function);
        Ok(())
    }

    pub fn find(&mut self, name: &'a str) -> Result<Symbol<'u, 'a>> {
        let (function, registers) = (&mut *self.builder.function, &mut self.registers);
        let mut scopes = self.scopes.iter_mut().rev();
        if let Some(symbol) =
            scopes.find_map(|it| it.find(name, |elem| new_register(function, registers, elem)))
        {
            return Ok(symbol);
        }
        let missing = match self.context.callable.contains_key(name) {
            true => Fault::Unsupported("pointers to functions".into()),
            false => Fault::Invalid(format!("`{name}` is not declared")),
        };
        let id = self.context.globals.named(name).unwrap_or(Err(missing)).map_err(Flaw::Other)?;
        Ok(Symbol::Memory(self.in_entry(Op::Global(id), self.context.globals.space(id))))
    }

    /// Ends the block. Whatever follows without a label is never reached.
    pub fn leave(&mut self, end: End) {
        let next = self.builder.function.add_block();
        self.builder.end(end, next);
    }

    fn parameter(&mut self, variable: &Variable<'a>) -> Result<(), Fault> {
        if variable.space != StateSpace::Param {
            return Err(Fault::Unsupported(format!("the parameter `{}` outside `.param`", variable.name)));
        }
        let Layout { elem, size, align } = Layout::of(variable)?;
        let (entry, is_struct) = (self.builder.function.entry, variable.shape != Shape::Scalar);
        let is_value = self.builder.function.kernel.is_some() && !is_struct;
        let ty = match variable.points_into.filter(|_| elem == Elem::I64) {
            _ if !is_value => Ty::ptr(Space::Private),
            Some(StateSpace::Shared) => Ty::ptr(Space::Local),
            Some(_) => Ty::ptr(Space::Global),
            None => Ty::scalar(elem),
        };
        let mut param = self.builder.function.add_param(entry, ty);
        if is_value {
            let value = if ty.elem.is_ptr() { self.cast(Cast::PtrToInt, param, Elem::I64) } else { param };
            param = self.in_entry(Op::Alloca { size, align }, Space::Private);
            self.emit(Op::Store(Access { align, volatile: false }), &[param, value], Ty::VOID);
        }
        if let Some(info) = &mut self.builder.function.kernel {
            let (name, struct_size) = (param_name(variable.name).into(), is_struct.then_some(size));
            let align = if is_struct { align } else { VARIABLE_ALIGNMENT };
            info.params.push(KernelParam { name, struct_size, align, ..KernelParam::default() });
        }
        self.bind(variable.name, Symbol::Memory(param))
    }

    fn scope(&mut self, statements: &'u [Statement<'a>]) -> Result<(), Located> {
        // A branch may name a label that is yet to come.
        let mut scope = Scope::default();
        for statement in statements {
            let (line, name, symbol) = match *statement {
                Statement::Label(line, name) => {
                    (line, name, Symbol::Label(self.builder.function.add_block()))
                }
                Statement::Targets(line, name, ref labels) => (line, name, Symbol::Targets(labels)),
                _ => continue,
            };
            if !scope.declare(name, symbol) {
                return Err(declared_twice(name).at(line));
            }
        }
        self.scopes.push(scope);
        for statement in statements {
            match statement {
                Statement::Declaration(variable) => {
                    self.declare(variable).map_err(|it| it.at(variable.line))?
                }
                Statement::Label(_, name) => {
                    if let Ok(Symbol::Label(block)) = self.find(name) {
                        self.builder.end(End::Jump(Edge::to(block)), block);
                    }
                }
                Statement::Targets(..) => {}
                Statement::Instruction(it) => {
                    self.guarded(it).map_err(|flaw| flaw.into_fault(it.opcode).at(it.line))?
                }
                Statement::Scope(inner) => self.scope(inner)?,
            }
        }
        self.scopes.pop();
        Ok(())
    }

    fn declare(&mut self, variable: &Variable<'a>) -> Result<(), Fault> {
        let symbol = match (variable.space, variable.shape, variable.ty) {
            (StateSpace::Register, Shape::Scalar, Some(ty)) => {
                Symbol::Register(new_register(self.builder.function, &mut self.registers, ty.elem))
            }
            (StateSpace::Register, Shape::Numbered(count), Some(ty)) => {
                self.innermost().declare_numbered(variable.name, count, ty.elem);
                return Ok(());
            }
            // The instruction that uses it tells the user more than its declaration would.
            (StateSpace::Register, ..) => Symbol::Unsupported,
            (StateSpace::Local | StateSpace::Param, ..) => {
                let Layout { size, align, .. } = Layout::of(variable)?;
                Symbol::Memory(
                    self.in_entry(Op::Alloca { size, align: align.max(VARIABLE_ALIGNMENT) }, Space::Private),
                )
            }
            _ => {
                let id = self.context.globals.declare(variable)?;
                Symbol::Memory(self.in_entry(Op::Global(id), self.context.globals.space(id)))
            }
        };
        self.bind(variable.name, symbol)
    }

    fn bind(&mut self, name: &'a str, symbol: Symbol<'u, 'a>) -> Result<(), Fault> {
        if self.innermost().declare(name, symbol) { Ok(()) } else { Err(declared_twice(name)) }
    }

    fn innermost(&mut self) -> &mut Scope<'u, 'a> {
        let last = self.scopes.len() - 1;
        &mut self.scopes[last]
    }

    fn in_entry(&mut self, op: Op, space: Space) -> Value {
        let function = &mut *self.builder.function;
        function.append(function.entry, op, &[], Ty::ptr(space), None)
    }

    fn guarded(&mut self, instruction: &Instruction<'a>) -> Result<()> {
        self.builder.place = Some(Place { file: self.context.file, line: instruction.line });
        let Some(guard) = &instruction.guard else { return self.instruction(instruction) };
        let condition = self.read(guard, Type::PRED)?;
        let [taken, after] = [(); 2].map(|()| self.builder.function.add_block());
        self.builder.end(End::Branch { condition, edges: [taken, after].map(Edge::to) }, taken);
        self.instruction(instruction)?;
        self.builder.end(End::Jump(Edge::to(after)), after);
        Ok(())
    }

    fn instruction(&mut self, instruction: &Instruction<'a>) -> Result<()> {
        let name;
        (name, self.modifiers) = Modifiers::of(instruction.opcode);
        self.operation(name, &instruction.operands)?;
        if self.modifiers.is_empty() { Ok(()) } else { Err(Flaw::Opcode) }
    }

    fn operation(&mut self, name: &str, operands: &[Operand<'a>]) -> Result<()> {
        match name {
            "mov" => self.mov(operands),
            "cvt" => self.convert(operands),
            "ld" | "ldu" => self.load(operands),
            "st" => self.store(operands),
            "cvta" => self.convert_address(operands),
            "isspacep" => self.test_address(operands),
            "atom" | "red" => self.atomic(name == "atom", operands),
            "bar" | "barrier" => self.barrier(operands),
            "membar" | "fence" => self.fence(),
            "prefetch" | "prefetchu" | "nanosleep" => {
                self.modifiers = Modifiers::default();
                Ok(())
            }
            "bra" | "brx" | "call" | "ret" | "exit" => self.control(name, operands),
            "setp" | "set" => self.set(name == "setp", operands),
            "selp" | "slct" => self.choose(name == "selp", operands),
            "testp" => self.classify(operands),
            "and" | "or" | "xor" | "not" | "cnot" | "lop3" | "shl" | "shr" | "shf" | "bfe" | "bfi"
            | "bfind" | "brev" | "clz" | "popc" | "prmt" => self.bitwise(name, operands),
            _ if self.modifiers.has_float_type() => self.float(name, operands),
            _ => self.integer(name, operands),
        }
    }
}

fn new_register(function: &mut Function, registers: &mut Variables, elem: Elem) -> Value {
    let name = function.create(Op::Param, &[], Ty::scalar(elem), None);
    registers.declare(name);
    name
}

fn declared_twice(name: &str) -> Fault {
    Fault::Invalid(format!("`{name}` is declared twice"))
}

//! Restores the SSA form where a value has come to have several definitions, by Cytron's method, with block
//! parameters only where the value is live.

use std::mem::take;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::edit::Builder;
use crate::analysis::Cfg;
use crate::ir::{Block, Cast, Function, Op, Ty, Value};

/// An instruction that gives its operand, of any type. [`Variables::resolve`] removes it.
pub const COPY: Op = Op::Cast(Cast::Bits);

/// A variable is named by a value, which need not be in a block. To use the name is to read the variable.
#[derive(Default)]
pub struct Variables {
    assigned_by: SecondaryMap<Value, Option<Value>>,
    names: EntitySet<Value>,
}

/// The blocks that matter to one variable.
#[derive(Clone, Default)]
struct Sites {
    assigning: Vec<Block>,
    /// Those that read it before they assign it.
    reading: Vec<Block>,
}

impl Variables {
    /// One for each value outside the entry block, for when new edges lead around definitions.
    pub fn for_all(function: &Function, cfg: &Cfg) -> Self {
        let mut variables = Self::default();
        let values = cfg.order[1..].iter().flat_map(|&block| function[block].values());
        values
            .filter(|&value| function[value].ty != Ty::VOID)
            .for_each(|value| variables.assign(value, value));
        variables
    }

    /// From `definition` on, the variable holds its result. That may be the name itself.
    pub fn assign(&mut self, name: Value, definition: Value) {
        self.declare(name);
        self.assigned_by[definition] = Some(name);
    }

    /// Sets the variables to zero where the builder is.
    pub fn forget(&mut self, builder: &mut Builder, names: impl IntoIterator<Item = Value>) {
        for name in names {
            self.assign(name, builder.constant(0, builder.ty(name)));
        }
    }

    /// A variable is zero until it is assigned.
    pub fn declare(&mut self, name: Value) {
        self.names.insert(name);
    }

    /// Turns each read into a use of the definition that reaches it.
    pub fn resolve(mut self, function: &mut Function) {
        let cfg = Cfg::new(function);
        let added = self.add_params(function, &cfg);

        let prologue = function.add_block();
        let mut held = SecondaryMap::<Value, Option<Value>>::new();
        for name in self.names.iter() {
            let ty = function[name].ty;
            held[name] = Some(Builder::new(function, prologue).constant(0, ty));
        }
        // What each assignment on the way down the dominator tree has hidden.
        let mut hidden: Vec<(Block, Value, Option<Value>)> = Vec::new();
        for block in cfg.dominator_preorder() {
            while let Some((_, name, old)) = hidden.pop_if(|(above, ..)| !cfg.dominates(*above, block)) {
                held[name] = old;
            }
            let mut data = take(&mut function.blocks[block]);
            let mut copies = Vec::new();
            for value in data.values() {
                function.insts[value].args.iter_mut().for_each(|arg| *arg = held[*arg].unwrap_or(*arg));
                let inst = &function[value];
                let source =
                    inst.args.first().copied().filter(|&arg| inst.op == COPY && function[arg].ty == inst.ty);
                copies.extend(source.map(|_| value));
                if let Some(name) = self.assigned_by[value].or(source.map(|_| value)) {
                    hidden.push((block, name, held[name].replace(source.unwrap_or(value))));
                }
            }
            let mut copies = copies.iter().peekable();
            data.body.retain(|value| copies.next_if_eq(&value).is_none());
            data.end.edges_mut().iter_mut().for_each(|edge| edge.args.extend(&added[edge.to]));
            data.end.map_operands(|value| held[value].unwrap_or(value));
            function.blocks[block] = data;
        }
        let zeros = take(&mut function.blocks[prologue].body);
        function.blocks[function.entry].body.splice(0..0, zeros);
    }

    /// Gives the names of the variables that each block takes as its last parameters.
    fn add_params(&mut self, function: &mut Function, cfg: &Cfg) -> SecondaryMap<Block, Vec<Value>> {
        let frontiers = cfg.dominance_frontiers();
        let mut added = SecondaryMap::<Block, Vec<Value>>::new();
        // Each holds the last name for which it was true of a block.
        let [mut assigns, mut is_live] = [(); 2].map(|()| SecondaryMap::<Block, Option<Value>>::new());
        for (name, Sites { assigning, reading }) in self.sites(function, cfg).iter_mut() {
            if let [only] = assigning[..]
                && reading.iter().all(|&block| block != only && cfg.dominates(only, block))
            {
                continue;
            }
            assigning.iter().for_each(|&block| assigns[block] = Some(name));
            while let Some(block) = reading.pop() {
                if is_live[block].replace(name) != Some(name) {
                    reading
                        .extend(cfg.predecessors(block).iter().filter(|&&from| assigns[from] != Some(name)));
                }
            }
            while let Some(block) = assigning.pop() {
                for &join in &frontiers[block] {
                    if is_live[join] == Some(name) && added[join].last() != Some(&name) {
                        added[join].push(name);
                        let param = function.add_param(join, function[name].ty);
                        self.assigned_by[param] = Some(name);
                        assigning.push(join);
                    }
                }
            }
        }
        added
    }

    fn sites(&self, function: &Function, cfg: &Cfg) -> SecondaryMap<Value, Sites> {
        let mut sites = SecondaryMap::<Value, Sites>::new();
        for &block in &cfg.order {
            let read = |sites: &mut SecondaryMap<Value, Sites>, name: Value| {
                if self.names.contains(name) && sites[name].assigning.last() != Some(&block) {
                    sites[name].reading.push(block);
                }
            };
            for value in function[block].values() {
                function[value].args.iter().for_each(|&arg| read(&mut sites, arg));
                if let Some(name) = self.assigned_by[value]
                    && sites[name].assigning.last() != Some(&block)
                {
                    sites[name].assigning.push(block);
                }
            }
            function[block].end.operands().for_each(|value| read(&mut sites, value));
        }
        sites
    }
}

//! The C functions that steps call.

use std::collections::BTreeMap;

use clferry_compiler::{Clang, CompileError, Interface, relocate, task};

use super::arguments::Call;
use crate::device::Tasks;
use crate::document::{Fault, Spanned};
use crate::workload::syntax::{Argument, Kernel, Language};
use crate::workload::{BufferInfo, Workload};

impl Kernel {
    fn task(&self) -> Option<&Spanned<String>> {
        match &self.language {
            Language::Kernel => None,
            Language::Task => Some(&self.name),
            Language::Both(task) => Some(task),
        }
    }
}

impl Workload {
    /// `None` if no step is a task.
    pub(super) fn read_tasks(&self, buffers: &[BufferInfo]) -> Result<Option<Tasks>, Fault> {
        let steps = &self.syntax.kernels;
        let Some(first) = steps.iter().find_map(Kernel::task) else { return Ok(None) };
        let (Some(file), Some(text)) = (&self.syntax.tasks, self.tasks.clone()) else {
            return Err(first.span.fault("the workload has no `tasks`").help("`tasks` names the C file"));
        };
        let read = Clang::find()
            .map_err(CompileError::from)
            .and_then(|it| task::read_interface(&it, &text.source, &text.options));
        let mut interface = read.map_err(|error| {
            file.span.fault("the tasks cannot be read").because(relocate(&error.to_string(), &text.source))
        })?;
        steps.iter().try_for_each(|step| check(step, &interface, buffers))?;
        interface
            .kernels
            .retain(|function| steps.iter().filter_map(Kernel::task).any(|task| task.value == function.name));
        Ok(Some(Tasks { text, interface, stand_ins: stand_ins(steps)? }))
    }
}

/// A task gets its kernel's arguments, without local memory.
fn check(step: &Kernel, interface: &Interface, buffers: &[BufferInfo]) -> Result<(), Fault> {
    let Some(name) = step.task().cloned() else { return Ok(()) };
    let known = || interface.kernels.iter().map(|function| function.name.as_str());
    if known().all(|known| known != name.value) {
        let message =
            format!("no function `{}` gives `void` and takes only numbers and pointers", name.value);
        return Err(name.span.fault(message).suggest(&name.value, known()));
    }
    let mut call = Kernel { name, ..step.clone() };
    call.args.value.retain(|arg| step.is_task() || !matches!(arg.value, Argument::Local(_)));
    Call::bind(&call, interface, buffers).map(drop)
}

/// Devices tell launches apart by their kernel alone.
fn stand_ins(steps: &[Kernel]) -> Result<BTreeMap<String, String>, Fault> {
    let mut tasks = BTreeMap::new();
    for step in steps.iter().filter(|step| !step.is_task()) {
        let task = step.task().map(|task| task.value.clone());
        if *tasks.entry(step.name.value.clone()).or_insert(task.clone()) != task {
            return Err(step
                .name
                .span
                .fault(format!("every step of `{}` must name the same `task`", step.name.value)));
        }
    }
    Ok(tasks.into_iter().filter_map(|(kernel, task)| Some((kernel, task?))).collect())
}

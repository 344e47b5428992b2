//! A workload bound to its kernels' signatures and checked: ready to give commands.

mod arguments;
mod block;
mod choices;
mod complex;
mod grain;
mod habits;
mod inputs;
mod needs;
mod outputs;
mod position;
mod rates;
mod spread;
mod survey;
mod tasks;
mod verify;
mod work;

use std::sync::Arc;

use clferry_compiler::Interface;
use clferry_protocol::Program;
use serde::{Deserialize, Serialize};

use self::arguments::Call;
pub(crate) use self::block::{Block, Split};
pub(crate) use self::habits::{BlockCode, Habits};
use self::needs::Usage;
pub(crate) use self::position::{Next, Position, misplaced};
pub(crate) use self::rates::StepTime;
pub(crate) use self::spread::{Joint, Transpose};
use self::survey::Peak;
use self::verify::Verifier;
use super::expr::Turn;
use super::syntax::{Action, Form, Step, Syntax};
use super::{BufferInfo, Params, Reduction, Workload, WorkloadError};
use crate::device::Tasks;
use crate::document::{Document, Fault};
use crate::npy::Array;

/// Files are read and written in blocks of this size.
const BLOCK_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone)]
pub(crate) struct Plan {
    workload: Workload,
    interface: Interface,
    tasks: Option<Tasks>,
    buffers: Vec<BufferInfo>,
    /// By buffer. Empty in a restored plan.
    inputs: Arc<[Option<Array>]>,
    /// The `equals` arrays, in the order of the checks.
    attachments: Arc<[Vec<u8>]>,
    /// By kernel step, like `peaks`.
    calls: Vec<Call>,
    peaks: Vec<Peak>,
    usage: Usage,
    /// By allocation.
    reductions: Vec<Option<Reduction>>,
    /// The first outermost step with no `until` loop at or after it.
    foreseeable_from: usize,
    start: Position,
    /// Present on each of several ranks.
    block: Option<Arc<Block>>,
}

/// All that a restart needs once the workload's files are gone, but for the attachments.
///
/// Checkpoints store this, so its serialised form only ever gains optional fields.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredPlan {
    file: String,
    text: String,
    params: Params,
    program: Program,
    interface: Interface,
    shapes: Vec<Vec<u64>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tasks: Option<Tasks>,
    /// Whether the buffers and steps are those under `cluster`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    cluster: bool,
}

impl Workload {
    /// Binds the arguments, and finds every fault that can be known before anything runs.
    pub(crate) fn plan(self, mut interface: Interface) -> Result<Plan, WorkloadError> {
        interface.kernels = self.signatures.clone().unwrap_or(interface.kernels);
        let report = |fault| self.document.report(fault);
        let (mut inputs, mut buffers) = (Vec::new(), Vec::new());
        for buffer in &self.syntax.buffers {
            let input = buffer.from.as_ref().map(|file| inputs::open(&self.folder, file, buffer));
            let input = input.transpose().map_err(report)?;
            buffers.push(inputs::measure(buffer, input.as_ref().map(Array::shape)).map_err(report)?);
            inputs.push(input);
        }
        let tasks = self.read_tasks(&buffers).map_err(report)?;
        let mut plan = Plan { inputs: inputs.into(), ..Plan::new(self, interface, tasks, buffers)? };
        plan.attachments = plan.read_attachments().map_err(|fault| plan.report(fault))?.into();
        Verifier::all(&plan).map_err(|fault| plan.report(fault))?;
        Ok(plan)
    }
}

impl Plan {
    fn new(
        workload: Workload,
        interface: Interface,
        tasks: Option<Tasks>,
        buffers: Vec<BufferInfo>,
    ) -> Result<Self, WorkloadError> {
        let syntax = &workload.syntax;
        let report = |fault| workload.document.report(fault);
        syntax.steps.all().into_iter().try_for_each(|step| alike(step, &buffers)).map_err(report)?;
        let calls = syntax.kernels.iter().map(|step| match &tasks {
            Some(tasks) if step.is_task() => Call::bind(step, &tasks.interface, &buffers),
            _ if syntax.is_ptx() => Call::bind(step, &interface, &buffers).map(Call::without_signs),
            _ => Call::bind(step, &interface, &buffers),
        });
        let calls: Vec<_> = calls.collect::<Result<_, _>>().map_err(report)?;
        let usage = Usage::new(syntax, &calls);
        let mut plan = Self {
            reductions: spread::reductions(syntax, &usage),
            usage,
            foreseeable_from: syntax
                .steps
                .steps
                .iter()
                .rposition(Step::is_open_ended)
                .map_or(0, |last| last + 1),
            start: Position::origin(buffers.len()),
            inputs: Arc::default(),
            attachments: Arc::default(),
            block: None,
            peaks: Vec::new(),
            workload,
            interface,
            tasks,
            buffers,
            calls,
        };
        plan.check_spread().map_err(|fault| plan.report(fault))?;
        plan.peaks = survey::survey(&plan)?;
        plan.start = plan.settle(plan.start())?;
        Ok(plan)
    }

    fn read_attachments(&self) -> Result<Vec<Vec<u8>>, Fault> {
        let mut attachments = Vec::new();
        for check in &self.syntax().checks {
            let (buffer, info) = (&self.syntax().buffers[check.buffer], &self.buffers[check.buffer]);
            for file in check.files() {
                attachments.push(inputs::expected(&self.workload.folder, file, buffer, info)?);
            }
        }
        Ok(attachments)
    }

    pub(crate) fn workload(&self) -> &Workload {
        &self.workload
    }

    pub(crate) fn interface(&self) -> &Interface {
        &self.interface
    }

    /// What a device builds.
    pub(crate) fn program(&self) -> &Program {
        self.block.as_ref().map_or(&self.workload.program, |block| &block.code.program)
    }

    pub(crate) fn tasks(&self) -> Option<&Tasks> {
        self.tasks.as_ref()
    }

    /// As declared. A buffer's index is its `AllocationId`.
    pub(crate) fn buffers(&self) -> &[BufferInfo] {
        &self.buffers
    }

    /// The arrays that checks compare with, which a checkpoint keeps beside the stored plan.
    pub(crate) fn attachments(&self) -> &[Vec<u8>] {
        &self.attachments
    }

    pub(crate) fn stored(&self) -> StoredPlan {
        let Document { file, text } = self.workload.document.clone();
        StoredPlan {
            file,
            text,
            params: self.workload.params().clone(),
            program: self.workload.program.clone(),
            interface: self.interface.clone(),
            shapes: self.buffers.iter().map(|buffer| buffer.shape.clone()).collect(),
            tasks: self.tasks.clone(),
            cluster: self.syntax().form == Form::Cluster,
        }
    }

    /// Opens no file. Without its attachments, the plan does everything but finish.
    pub(crate) fn restore(stored: StoredPlan, attachments: Vec<Vec<u8>>) -> Result<Self, WorkloadError> {
        let StoredPlan { file, text, params, program, interface, shapes, tasks, cluster } = stored;
        let document = Document { file, text };
        let form = if cluster { Form::Cluster } else { Form::Plain };
        let syntax = Syntax::parse_form(&document, &params.assignments(), form)?;
        if shapes.len() != syntax.buffers.len() {
            return Err(WorkloadError::new("the stored buffers do not belong to the stored workload"));
        }
        let buffers =
            syntax.buffers.iter().zip(&shapes).map(|(buffer, shape)| inputs::measure(buffer, Some(shape)));
        let buffers = buffers.collect::<Result<_, _>>().map_err(|fault| document.report(fault))?;
        let (text, (folder, files)) = (tasks.as_ref().map(|tasks| tasks.text.clone()), Default::default());
        let workload = Workload { document, syntax, program, signatures: None, tasks: text, folder, files };
        Ok(Self { attachments: attachments.into(), ..Self::new(workload, interface, tasks, buffers)? })
    }

    fn syntax(&self) -> &Syntax {
        &self.workload.syntax
    }

    fn report(&self, fault: Fault) -> WorkloadError {
        self.workload.document.report(fault)
    }

    /// Reports a fault along with the loop indices at which it arose.
    fn report_at(&self, fault: Fault, loops: &[Turn]) -> WorkloadError {
        let indices = loops.iter().enumerate().filter_map(|(depth, at)| {
            let repeat = self.innermost(&loops[..=depth])?.1.filter(|repeat| repeat.uses_index)?;
            Some(format!("{} = {}", repeat.index.as_ref()?, at.turn))
        });
        match indices.collect::<Vec<_>>().as_slice() {
            [] => self.report(fault),
            indices => self.report(fault.help(format!("this happens at {}", indices.join(", ")))),
        }
    }
}

/// A swap or a copy needs two buffers of one type and count.
fn alike(step: &Step, buffers: &[BufferInfo]) -> Result<(), Fault> {
    let (verb, a, b) = match step.action {
        Action::Swap(a, b) => ("swap", &buffers[a], &buffers[b]),
        Action::Copy { from, to } => ("copy", &buffers[from], &buffers[to]),
        _ => return Ok(()),
    };
    if (a.scalar, a.bytes) == (b.scalar, b.bytes) {
        return Ok(());
    }
    let [a, b] =
        [a, b].map(|info| format!("`{}` is {} of `{}`", info.name, info.count(), info.scalar.name()));
    Err(step.span.fault(format!("a {verb} needs buffers of one type and count, but {a} and {b}")))
}

//! The sizes of buffers, and the `.npy` files that a workload reads.

use std::path::Path;

use clferry_protocol::{AllocationId, View};

use super::{BLOCK_BYTES, Plan};
use crate::document::{Fault, Spanned};
use crate::npy::{self, Array, NpyError};
use crate::workload::BufferInfo;
use crate::workload::WorkloadError;
use crate::workload::syntax::Buffer;

type WriteBlock<'a, E> = dyn FnMut(View, &[u8]) -> Result<(), E> + 'a;

fn unreadable(file: &Spanned<String>, error: NpyError) -> Fault {
    file.span.fault(format!("cannot read `{}`: {error}", file.value))
}

/// Opens a file that must hold elements of `buffer`'s type.
pub(super) fn open(folder: &Path, file: &Spanned<String>, buffer: &Buffer) -> Result<Array, Fault> {
    let array = Array::open(&folder.join(&file.value)).map_err(|error| unreadable(file, error))?;
    if array.scalar() != Some(buffer.scalar) {
        let (name, ty, dtype) = (&buffer.name, buffer.scalar.name(), npy::dtype_name(buffer.scalar));
        let found = array.dtype_name();
        let message = format!("`{}` holds {found}, and the buffer `{name}` has the type `{ty}`", file.value);
        let retype = array.scalar().map(|scalar| format!(", or use the type `{}`", scalar.name()));
        let help = format!("save the array with `astype(\"{dtype}\")`{}", retype.unwrap_or_default());
        return Err(file.span.fault(message).help(help));
    }
    if array.shape().contains(&0) {
        return Err(file.span.fault(format!("`{}` holds no elements", file.value)));
    }
    Ok(array)
}

/// The elements of a file that `buffer` is compared with.
pub(super) fn expected(
    folder: &Path,
    file: &Spanned<String>,
    buffer: &Buffer,
    info: &BufferInfo,
) -> Result<Vec<u8>, Fault> {
    let array = open(folder, file, buffer)?;
    if !agree(array.shape(), &info.shape) {
        let (name, theirs, ours) = (&info.name, array.shape(), &info.shape);
        let message =
            format!("`{}` has the shape {theirs:?}, and the buffer `{name}` has {ours:?}", file.value);
        return Err(file.span.fault(message));
    }
    array.read_all().map_err(|error| unreadable(file, error))
}

fn count(shape: &[u64]) -> Option<u64> {
    shape.iter().copied().try_fold(1, u64::checked_mul)
}

/// Whether two shapes put each element in the same place. A flat one suits any of its size.
fn agree(a: &[u64], b: &[u64]) -> bool {
    let axes = |shape: &[u64]| shape.iter().copied().filter(|&length| length != 1).collect::<Vec<_>>();
    let (a, b) = (axes(a), axes(b));
    count(&a) == count(&b) && (a.len() <= 1 || b.len() <= 1 || a == b)
}

/// A buffer's size, on which `count`, `shape` and the shape of its input must agree.
pub(super) fn measure(buffer: &Buffer, input: Option<&[u64]>) -> Result<BufferInfo, Fault> {
    let shape = match (&buffer.shape, input) {
        (Some(shape), Some(input)) if !agree(&shape.value, input) => {
            return Err(shape
                .span
                .fault(format!("the shape is {:?}, and the input's is {input:?}", shape.value)));
        }
        (Some(shape), _) => shape.value.clone(),
        (None, Some(input)) => input.to_vec(),
        (None, None) => buffer.count.iter().map(|count| count.value).collect(),
    };
    let bytes = count(&shape).and_then(|count| count.checked_mul(buffer.scalar.size()));
    let Some(bytes) = bytes.filter(|bytes| (1..=i64::MAX as u64).contains(bytes)) else {
        return Err(buffer
            .span
            .fault(format!("overflow: the size of `{}` is beyond any device", buffer.name)));
    };
    let info = BufferInfo { name: buffer.name.clone(), scalar: buffer.scalar, shape, bytes };
    match &buffer.count {
        Some(Spanned { value: count, span }) if *count != info.count() => {
            let holder = if buffer.shape.is_some() { "the shape" } else { "the input's shape" };
            let (shape, held) = (&info.shape, info.count());
            Err(span.fault(format!("the count is {count}, and {holder} {shape:?} holds {held} elements")))
        }
        _ => Ok(info),
    }
}

impl Plan {
    /// Hands the contents of the `from` files to `write`, block by block.
    pub(crate) fn load_inputs<E: From<WorkloadError>>(&self, write: &mut WriteBlock<E>) -> Result<(), E> {
        let mut block = Vec::new();
        for (index, buffer) in self.syntax().buffers.iter().enumerate() {
            let Some(file) = &buffer.from else { continue };
            let failed = |error| self.report(unreadable(file, error));
            let array = self.inputs.get(index).and_then(Option::as_ref).ok_or_else(|| {
                self.report(file.span.fault("a run restored from a checkpoint cannot read its inputs again"))
            })?;
            let mut reader = array.reader().map_err(failed)?;
            let whole = View::whole(AllocationId(index as u32), self.buffers[index].bytes);
            for offset in (0..whole.size).step_by(BLOCK_BYTES as usize) {
                let view = whole.slice(offset, BLOCK_BYTES);
                block.resize(view.size as usize, 0);
                reader.fill(&mut block).map_err(failed)?;
                write(view, &block)?;
            }
        }
        Ok(())
    }
}

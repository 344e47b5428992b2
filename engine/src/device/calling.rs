//! What the devices without a driver share in calling built code.

use clferry_compiler::cpu::abi::{ALIGNMENT, Fault};
use clferry_compiler::cpu::{KernelLayout, Passing};
use clferry_protocol::{Arg, Range, View};

use super::{DeviceInfo, Needs};

/// Writes the argument block, and gives the bytes of all `local` arguments. Each is an offset from the first.
pub fn lay_out(
    kernel: &KernelLayout,
    args: &[Arg],
    block: &mut [u8],
    mut address: impl FnMut(View) -> Result<u64, String>,
) -> Result<u64, String> {
    if args.len() != kernel.params.len() {
        return Err(format!("it takes {} arguments, not {}", kernel.params.len(), args.len()));
    }
    let mut local_bytes = 0u64;
    for (param, arg) in kernel.params.iter().zip(args) {
        let place = &mut block[param.offset as usize..][..param.size as usize];
        match (param.kind, arg) {
            (Passing::Value, Arg::Value(value)) if value.len() == place.len() => place.copy_from_slice(value),
            (Passing::Buffer, Arg::Buffer(View::NULL)) => place.fill(0),
            (Passing::Buffer, Arg::Buffer(view)) => place.copy_from_slice(&address(*view)?.to_ne_bytes()),
            (Passing::Local, Arg::Local(size)) => {
                place.copy_from_slice(&local_bytes.to_ne_bytes());
                let padded = size.checked_next_multiple_of(ALIGNMENT as u64).unwrap_or(u64::MAX);
                local_bytes = local_bytes.saturating_add(padded);
            }
            _ => return Err(format!("the argument for `{}` has the wrong type", param.name)),
        }
    }
    Ok(local_bytes)
}

/// Refuses what a driver would.
pub fn check_range(range: &Range, kernel: &KernelLayout, device: &DeviceInfo) -> Result<(), String> {
    if range.global.into_iter().try_fold(1, u64::checked_mul).is_none_or(|items| items == 0) {
        return Err(format!("the global size {:?} is empty or does not fit 64 bits", range.global));
    }
    let Some(local) = range.local.or(kernel.required_group) else { return Ok(()) };
    let divides = (0..3).all(|axis| range.global[axis].is_multiple_of(local[axis]));
    if !divides || kernel.required_group.is_some_and(|required| required != local) {
        return Err(format!("the local size {local:?} does not suit the kernel or its global size"));
    }
    Needs { group_size: local.iter().product(), ..Needs::default() }
        .check(device)
        .map_err(|unfit| unfit.to_string())
}

/// Whether a fill's pattern has a length that is a power of two up to 128, and divides so many bytes.
pub fn divides(pattern: &[u8], bytes: u64) -> bool {
    128usize.is_multiple_of(pattern.len()) && bytes.is_multiple_of(pattern.len() as u64)
}

/// `barriers` has the place of each.
pub fn explain(fault: Fault, barriers: &[String]) -> String {
    match fault {
        Fault::Unreachable => "it did something that OpenCL C leaves undefined".into(),
        Fault::DivergentBarrier(barrier) => {
            let place = barriers.get(barrier as usize).map_or("an unknown line", String::as_str);
            format!("only some work-items of a group reached the barrier at {place}")
        }
    }
}

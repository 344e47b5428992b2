//! Carries out a check as its buffer streams past.

use clferry_compiler::Scalar;
use sha2::{Digest, Sha256};

use super::work::index_into;
use super::{Plan, complex};
use crate::document::{Fault, Spanned};
use crate::workload::expr::Expr;
use crate::workload::number::{Number, for_each_real};
use crate::workload::syntax::{Check, Test, Tolerance};
use crate::workload::{BufferInfo, CheckResult};

pub(super) struct Verifier<'a> {
    pub buffer: usize,
    info: &'a BufferInfo,
    tolerance: Tolerance,
    probes: Vec<Probe<'a>>,
}

enum Probe<'a> {
    Equals { file: &'a str, wanted: &'a [u8], misses: Misses },
    Values { wanted: Vec<(u64, Number)>, misses: Misses },
    Complex { wanted: Vec<f64>, got: Vec<f64> },
    Sha256 { wanted: &'a str, hasher: Sha256 },
    Sum { wanted: f64, sum: f64 },
    Norm { wanted: f64, squares: f64 },
}

impl Tolerance {
    /// By how much `got` lies outside the tolerance, if it does. A NaN always does.
    pub(in crate::workload) fn excess(self, got: Number, wanted: Number) -> Option<f64> {
        let distance = match (got, wanted) {
            (Number::Integer(got), Number::Integer(wanted)) => got.abs_diff(wanted) as f64,
            _ if got.real() == wanted.real() => return None,
            _ if !got.real().is_finite() || !wanted.real().is_finite() => return Some(f64::INFINITY),
            _ => (got.real() - wanted.real()).abs(),
        };
        let allowed = self.allowance(wanted.real().abs());
        (distance > allowed).then_some(distance - allowed)
    }

    /// How far a value may lie from a wanted one of this magnitude.
    pub(super) fn allowance(self, magnitude: f64) -> f64 {
        self.absolute + self.relative * magnitude
    }

    pub(super) fn describe(self) -> String {
        match (self.relative, self.absolute) {
            (0.0, 0.0) => "exactly".to_owned(),
            (relative, 0.0) => format!("within rtol {relative:e}"),
            (0.0, absolute) => format!("within atol {absolute:e}"),
            (relative, absolute) => format!("within rtol {relative:e} and atol {absolute:e}"),
        }
    }
}

#[derive(Clone, Copy)]
struct Miss {
    index: u64,
    got: Number,
    wanted: Number,
    excess: f64,
}

/// The elements that are not as wanted.
#[derive(Default)]
struct Misses {
    count: u64,
    first: Option<Miss>,
    worst: Option<Miss>,
}

impl Misses {
    fn compare(&mut self, index: u64, got: Number, wanted: Number, tolerance: Tolerance) {
        let Some(excess) = tolerance.excess(got, wanted) else { return };
        let miss = Miss { index, got, wanted, excess };
        self.count += 1;
        self.first.get_or_insert(miss);
        if self.worst.is_none_or(|worst| excess > worst.excess) {
            self.worst = Some(miss);
        }
    }

    fn verdict(
        &self,
        compared: u64,
        against: &str,
        info: &BufferInfo,
        tolerance: Tolerance,
    ) -> (bool, String) {
        let tolerance = tolerance.describe();
        let (Some(first), Some(worst)) = (self.first, self.worst) else {
            return (true, format!("matches {against} {tolerance}"));
        };
        let show = |Miss { index, got, wanted, .. }| {
            format!(
                "{}[{index}] is {}, wanted {}",
                info.name,
                got.show(info.scalar),
                wanted.show(info.scalar)
            )
        };
        let mut detail =
            format!("{} of {compared} elements do not match {against} {tolerance}: ", self.count);
        if worst.index == first.index {
            detail += &show(first);
        } else {
            detail += &format!("first {}; worst {}", show(first), show(worst));
        }
        (false, detail)
    }
}

/// A wanted value as the buffer would hold it, so that `0.1` can match a `float` exactly.
fn as_element(value: &Expr, scalar: Scalar) -> Result<Number, Fault> {
    let mut bytes = [0; 8];
    value.encode(&[], scalar, &mut bytes)?;
    Ok(Number::decode(scalar, &bytes))
}

/// The parts of the complex numbers that must fill the buffer.
fn complex_parts(parts: &Spanned<Vec<Expr>>, info: &BufferInfo) -> Result<Vec<f64>, Fault> {
    let (name, count, listed) = (&info.name, info.count(), parts.value.len());
    if count != listed as u64 {
        return Err(parts
            .span
            .fault(format!("these numbers have {listed} parts, and the count of `{name}` is {count}")));
    }
    parts.value.iter().map(|part| Ok(as_element(part, info.scalar)?.real())).collect()
}

impl<'a> Verifier<'a> {
    /// One for each of the plan's checks.
    pub fn all(plan: &'a Plan) -> Result<Vec<Self>, Fault> {
        let mut attachments = plan.attachments.iter().map(Vec::as_slice);
        let checks = plan.syntax().checks.iter();
        checks.map(|check| Self::new(check, &plan.buffers[check.buffer], &mut attachments)).collect()
    }

    fn new(
        check: &'a Check,
        info: &'a BufferInfo,
        attachments: &mut impl Iterator<Item = &'a [u8]>,
    ) -> Result<Self, Fault> {
        let probes = check.tests.iter().map(|test| {
            Ok(match test {
                Test::Equals(file) => {
                    let wanted = attachments.next().filter(|wanted| wanted.len() as u64 == info.bytes);
                    let lost =
                        || file.span.fault(format!("the checkpoint's copy of `{}` is missing", file.value));
                    Probe::Equals {
                        file: &file.value,
                        wanted: wanted.ok_or_else(lost)?,
                        misses: Misses::default(),
                    }
                }
                Test::Values(values) => {
                    let wanted = values.iter().map(|(index, value)| {
                        Ok((index_into(info, index, &[])?, as_element(value, info.scalar)?))
                    });
                    Probe::Values { wanted: wanted.collect::<Result<_, Fault>>()?, misses: Misses::default() }
                }
                Test::Complex(parts) => {
                    Probe::Complex { wanted: complex_parts(parts, info)?, got: Vec::new() }
                }
                Test::Sha256(wanted) => Probe::Sha256 { wanted, hasher: Sha256::new() },
                Test::Sum(wanted) => Probe::Sum { wanted: wanted.evaluate(&[])?.real(), sum: 0.0 },
                Test::Norm(wanted) => Probe::Norm { wanted: wanted.evaluate(&[])?.real(), squares: 0.0 },
            })
        });
        let probes = probes.collect::<Result<_, Fault>>()?;
        Ok(Self { buffer: check.buffer, info, tolerance: check.tolerance, probes })
    }

    /// Takes the whole elements that start `offset` bytes into the buffer.
    pub fn update(&mut self, offset: u64, block: &[u8]) {
        let (scalar, tolerance) = (self.info.scalar, self.tolerance);
        let size = scalar.size() as usize;
        let indices = offset / scalar.size()..(offset + block.len() as u64) / scalar.size();
        let decode = |bytes: &[u8]| Number::decode(scalar, bytes);
        for probe in &mut self.probes {
            match probe {
                Probe::Equals { wanted, misses, .. } => {
                    let pairs = block.chunks_exact(size).zip(wanted[offset as usize..].chunks_exact(size));
                    for (index, (got, wanted)) in indices.clone().zip(pairs) {
                        misses.compare(index, decode(got), decode(wanted), tolerance);
                    }
                }
                Probe::Values { wanted, misses } => {
                    for &(index, wanted) in wanted.iter().filter(|(index, _)| indices.contains(index)) {
                        let got = decode(&block[(index - indices.start) as usize * size..]);
                        misses.compare(index, got, wanted, tolerance);
                    }
                }
                Probe::Complex { got, .. } => for_each_real(scalar, block, |part| got.push(part)),
                Probe::Sha256 { hasher, .. } => hasher.update(block),
                Probe::Sum { sum, .. } => for_each_real(scalar, block, |value| *sum += value),
                Probe::Norm { squares, .. } => {
                    for_each_real(scalar, block, |value| *squares += value * value)
                }
            }
        }
    }

    pub fn conclude(self) -> CheckResult {
        let Self { info, tolerance, probes, .. } = self;
        let total = |name: &str, got: f64, wanted: f64| {
            let passed = tolerance.excess(Number::Real(got), Number::Real(wanted)).is_none();
            let (verb, tolerance) = (if passed { "matches" } else { "does not match" }, tolerance.describe());
            (passed, format!("the {name} {got:?} {verb} {wanted:?} {tolerance}"))
        };
        let verdicts = probes.into_iter().map(|probe| match probe {
            Probe::Equals { file, misses, .. } => {
                misses.verdict(info.count(), &file.escape_debug().to_string(), info, tolerance)
            }
            Probe::Values { wanted, misses } => {
                misses.verdict(wanted.len() as u64, "the listed values", info, tolerance)
            }
            Probe::Complex { wanted, got } => complex::verdict(&got, &wanted, tolerance),
            Probe::Sha256 { wanted, hasher } => match format!("{:x}", hasher.finalize()) {
                got if got == wanted => (true, "the SHA-256 matches".to_owned()),
                got => (false, format!("the SHA-256 is {got}, wanted {wanted}")),
            },
            Probe::Sum { wanted, sum } => total("sum", sum, wanted),
            Probe::Norm { wanted, squares } => total("norm", squares.sqrt(), wanted),
        });
        let verdicts: Vec<_> = verdicts.collect();
        let passed = verdicts.iter().all(|(passed, _)| *passed);
        // A failure is not buried among the tests that passed.
        let details: Vec<_> =
            verdicts.into_iter().filter(|v| v.0 == passed).map(|(_, detail)| detail).collect();
        CheckResult { buffer: info.name.clone(), passed, detail: details.join("; ") }
    }
}

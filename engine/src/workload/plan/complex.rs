//! The verdict of a `complex` check, which measures distances by their modulus.

use crate::workload::syntax::Tolerance;

/// Both hold real and imaginary parts in turn.
pub(super) fn verdict(got: &[f64], wanted: &[f64], tolerance: Tolerance) -> (bool, String) {
    let (got, wanted) = (got.as_chunks::<2>().0, wanted.as_chunks::<2>().0);
    let is_miss = |&index: &usize| {
        let ([a, b], [re, im]) = (got[index], wanted[index]);
        let distance = (a - re).hypot(b - im);
        !distance.is_finite() || distance > tolerance.allowance(re.hypot(im))
    };
    let misses = Vec::from_iter((0..got.len()).filter(is_miss));
    let within = tolerance.describe();
    let Some(&first) = misses.first() else {
        return (true, format!("matches the listed complex numbers {within}"));
    };
    let [is, should_be] = [got[first], wanted[first]].map(|[re, im]| format!("{re:?}{im:+?}i"));
    let share = format!("{} of {} complex numbers", misses.len(), got.len());
    (false, format!("{share} do not match {within}: number {first} is {is}, wanted {should_be}"))
}

//! How long work will take, judged by work like it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use clferry_protocol::{Arg, Work};

use crate::device::Timing;

/// Past this many kinds of work, the forecast starts afresh.
const MOST_KINDS: usize = 4096;

/// Work that should take about as long: the same kernel, with sizes and values of the same magnitude.
/// A time step passed as an argument then makes few kinds, while a thousandfold loop bound makes a new one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Kind(u64);

impl Kind {
    pub fn of(work: &Work) -> Self {
        let mut hasher = DefaultHasher::new();
        std::mem::discriminant(work).hash(&mut hasher);
        let mut magnitude = |number: u64| number.leading_zeros().hash(&mut hasher);
        match work {
            Work::Copy { to, .. } | Work::Fill { to, .. } => magnitude(to.size),
            Work::Launch(launch) => {
                launch.range.global.into_iter().for_each(&mut magnitude);
                for arg in &launch.args {
                    if let Arg::Value(bytes) = arg {
                        let (words, rest) = bytes.as_chunks();
                        words.iter().for_each(|word| magnitude(u32::from_le_bytes(*word).into()));
                        rest.iter().for_each(|&byte| magnitude(byte.into()));
                    }
                }
                (launch.program, &launch.kernel).hash(&mut hasher);
            }
        }
        Self(hasher.finish())
    }
}

#[derive(Debug, Default)]
pub struct Forecast(HashMap<Kind, (Duration, Sample)>);

/// A command's times, and when they were seen.
type Sample = (Instant, Timing);

impl Forecast {
    pub fn expect(&self, kind: Kind) -> Option<Duration> {
        self.0.get(&kind).map(|&(expected, _)| expected)
    }

    pub fn latest(&self, kind: Kind) -> Option<Sample> {
        self.0.get(&kind).map(|&(_, sample)| sample)
    }

    /// Believes a slow run at once and a fast one slowly, since guessing short is what delays a request.
    pub fn learn(&mut self, kind: Kind, took: Duration, sample: Sample) {
        if self.0.len() >= MOST_KINDS {
            self.0.clear();
        }
        let expected = self.expect(kind).unwrap_or(took);
        self.0.insert(kind, (took.max((expected * 3 + took) / 4), sample));
    }

    pub fn longest(&self) -> Duration {
        self.0.values().map(|&(expected, _)| expected).max().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use clferry_protocol::{Launch, ProgramId, Range};

    use super::*;

    fn kind(kernel: &str, rounds: u32) -> Kind {
        let range = Range { dimensions: 1, offset: [0; 3], global: [64, 1, 1], local: None };
        let args = vec![Arg::Value(rounds.to_le_bytes().into())];
        Kind::of(&Work::Launch(Launch { program: ProgramId(0), kernel: kernel.into(), range, args }))
    }

    #[test]
    fn the_kernel_and_the_magnitude_of_its_arguments_make_a_kind() {
        assert_eq!(kind("a", 1100), kind("a", 1900));
        assert_ne!(kind("a", 1100), kind("a", 1_100_000));
        assert_ne!(kind("a", 1100), kind("b", 1100));
    }

    #[test]
    fn one_slow_launch_outweighs_many_fast_ones() {
        let (mut forecast, kind) = (Forecast::default(), kind("a", 1));
        let sample = (Instant::now(), Timing::default());
        (0..100).for_each(|_| forecast.learn(kind, Duration::from_millis(1), sample));
        forecast.learn(kind, Duration::from_millis(401), sample);
        assert_eq!(forecast.expect(kind), Some(Duration::from_millis(401)));
        forecast.learn(kind, Duration::from_millis(1), sample);
        assert_eq!(forecast.expect(kind), Some(Duration::from_millis(301)));
    }
}

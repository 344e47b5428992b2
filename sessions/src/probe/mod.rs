//! Probes and sweeps as people and spreadsheets read them.

mod osu;
mod rows;
mod summary;
mod sweep;

use std::collections::BTreeSet;

use clferry_engine::probe::{Curve, End, HostMemory, Level, Test, Unit};

pub use self::osu::osu;
pub use self::rows::csv;
pub use self::summary::{matrix, summary};
pub use self::sweep::{Verdict, sweep_table, verdicts};
use crate::text;

/// With three digits. A GB is 10^9 bytes.
pub fn value(unit: Unit, value: f64) -> String {
    if unit == Unit::Seconds {
        return text::seconds(value);
    }
    let prefixes = [(1e12, "T"), (1e9, "G"), (1e6, "M")];
    let (scale, prefix) =
        prefixes.into_iter().find(|(scale, _)| value / scale >= 0.9995).unwrap_or((1e3, "k"));
    let (value, name) = (value / scale, if unit == Unit::BytesPerSecond { "B/s" } else { "flop/s" });
    format!("{value:.*} {prefix}{name}", usize::from(value < 99.95) + usize::from(value < 9.995))
}

/// Such as `1.5 MiB` or `4 KiB`.
pub fn size(bytes: u64) -> String {
    text::bytes(bytes).replace(".0 ", " ")
}

pub fn title(test: Test) -> String {
    test.name().replace('_', " ")
}

/// A sentence for each emulated device of these curves.
fn caveats(curves: &[Curve]) -> Vec<String> {
    let ends = curves.iter().flat_map(|curve| curve.to.iter().chain([&curve.from]));
    let emulated = BTreeSet::from_iter(ends.filter(|end| end.emulated).map(|end| &end.id));
    emulated.iter().map(|id| format!("{id} is emulated, so its figures are those of the host")).collect()
}

/// The device, or the link.
fn place(curve: &Curve) -> String {
    let arrow = if curve.test == Test::BidirectionalBandwidth { "<->" } else { "->" };
    let name = |end: &End| end.rank.iter().fold(end.id.clone(), |id, it| format!("rank {} {id}", it.number));
    curve.to.iter().fold(name(&curve.from), |from, to| format!("{from} {arrow} {}", name(to)))
}

/// Of a link between ranks, such as `between nodes: rank 0 on n1 and rank 4 on n2`.
fn pair(curve: &Curve) -> Option<String> {
    let whereabouts = |end: &End| {
        let rank = end.rank.as_ref()?;
        let site = if rank.site.is_empty() { String::new() } else { format!(" at {}", rank.site) };
        Some(format!("rank {} on {}{site}", rank.number, rank.node))
    };
    let (from, to) = (whereabouts(&curve.from)?, whereabouts(curve.to.as_ref()?)?);
    Some(format!("{}: {from} and {to}", curve.distance?.words()))
}

pub fn memory(curve: &Curve) -> &'static str {
    match curve.memory {
        Some(HostMemory::Pinned) => "pinned",
        Some(HostMemory::Pageable) => "pageable",
        None => "",
    }
}

fn level(level: &Level) -> String {
    let size = level.bytes.map(|bytes| format!(" {}", size(bytes))).unwrap_or_default();
    format!("{}{size} {}", level.name, text::seconds(level.latency_s))
}

/// Of the median, in percent, and what that means. Less than a tenth is within the noise of a probe.
pub fn change(unit: Unit, earlier: f64, now: f64) -> String {
    let ratio = now / earlier;
    let verdict = match (ratio.ln().abs() < 1.1f64.ln(), (ratio > 1.0) == (unit == Unit::Seconds)) {
        (true, _) => "",
        (false, true) => " slower",
        (false, false) => " faster",
    };
    if ratio.is_finite() { format!("{:+.0}%{verdict}", 100.0 * (ratio - 1.0)) } else { String::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_are_decimal_and_a_change_says_which_way_it_goes() {
        assert_eq!(
            [999.6e6, 4.31e12, 12.0].map(|it| value(Unit::BytesPerSecond, it)),
            ["1.00 GB/s", "4.31 TB/s", "0.01 kB/s"]
        );
        assert_eq!(change(Unit::Seconds, 2.0, 3.0), "+50% slower");
        assert_eq!(change(Unit::BytesPerSecond, 2.0, 3.0), "+50% faster");
        assert_eq!([change(Unit::Seconds, 100.0, 95.0), change(Unit::Seconds, 0.0, 1.0)], ["-5%", ""]);
    }
}

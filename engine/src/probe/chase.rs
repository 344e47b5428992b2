//! The latency of memory, by loads that each need the one before.

use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{fs, iter};

use memmap2::{Advice, MmapMut};

use super::sampling::Rounds;
use super::{Curve, End, Plan, Point, Test, levels};
use crate::device::DeviceError;

pub const HOST_LINE_BYTES: u64 = 64;
const SMALLEST: u64 = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// A launch may begin with a cold first cache. So a ring of up to so many lines is gone round before each sample.
const MOST_LINES_REWARMED: u64 = 8192;
/// A last cache takes some rounds to settle. A ring of more lines than this gets them only in a full probe.
const WARMING_ROUNDS: u64 = 3;
const MOST_LINES_WARMED: u64 = 1 << 19;
/// Of one sample.
const SPAN_S: f64 = 1e-3;
const FIRST_HOPS: u64 = 1 << 13;

/// Each power of two, and the size halfway to the next.
pub fn sizes(largest: u64) -> impl Iterator<Item = u64> {
    let powers = iter::successors(Some(SMALLEST), |size| size.checked_mul(2));
    powers.flat_map(|size| [size, size + size / 2]).take_while(move |&size| size <= largest)
}

/// `chase` gives the time of so many hops. That of fewer is taken from it, which cancels the cost of a launch.
pub fn point(
    plan: &Plan,
    bytes: u64,
    lines: u64,
    mut chase: impl FnMut(u64) -> Result<Duration, DeviceError>,
) -> Result<Point, DeviceError> {
    if plan.is_full || lines <= MOST_LINES_WARMED {
        chase((WARMING_ROUNDS * lines).min(if plan.is_full { u32::MAX.into() } else { MOST_LINES_WARMED }))?;
    }
    let base = if lines <= MOST_LINES_REWARMED { lines } else { 0 };
    let mut shortest = |hops| Ok::<_, DeviceError>(chase(hops)?.min(chase(hops)?).as_secs_f64());
    let (overhead, first) = (shortest(base)?, shortest(base + FIRST_HOPS)?);
    let hops =
        ((SPAN_S / (first - overhead).max(1e-6) * FIRST_HOPS as f64) as u64).clamp(FIRST_HOPS, 1 << 21);
    let sample = || Ok((chase(base + hops)?.as_secs_f64() - overhead).max(0.0) / hops as f64);
    Ok(Point::of_times(bytes, plan.sample(Rounds(0, 50), sample)?))
}

pub fn with_levels(curve: Curve) -> Curve {
    match curve.test {
        Test::GlobalLatency => Curve { levels: levels::find(&curve.points), ..curve },
        _ => curve,
    }
}

pub fn on_host(plan: &Plan) -> Result<Curve, DeviceError> {
    let largest = plan.most_bytes.clamp(SMALLEST, 16 << 30);
    let full = |_| DeviceError::Full { device: "host".into(), bytes: largest };
    let mut memory = MmapMut::map_anon(largest as usize + HUGE_PAGE).map_err(full)?;
    // With small pages, misses of the TLB would blur the caches' edges.
    let _ = memory.advise(Advice::HugePage);
    let start = memory.as_ptr().align_offset(HUGE_PAGE);
    let ring = memory[start..].as_chunks_mut::<4>().0;
    let words = HOST_LINE_BYTES as u32 / 4;
    let point = |size: u64| {
        let (lines, mut at) = ((size / HOST_LINE_BYTES) as u32, 0);
        for line in 0..lines {
            ring[(line * words) as usize] = (next_line(line, lines) * words).to_ne_bytes();
        }
        point(plan, size, lines.into(), |hops| {
            let began = Instant::now();
            at = black_box(follow(ring, at, hops));
            Ok(began.elapsed())
        })
    };
    let mut curve = with_levels(Curve::new(
        Test::GlobalLatency,
        End::host(),
        sizes(largest).map(point).collect::<Result<_, _>>()?,
    ));
    curve.levels.iter_mut().for_each(|level| level.stated_bytes = stated_size(&level.name));
    Ok(curve)
}

fn follow(ring: &[[u8; 4]], mut at: u32, mut hops: u64) -> u32 {
    while hops > 0 {
        (at, hops) = (u32::from_ne_bytes(ring[at as usize]), hops - 1);
    }
    at
}

/// A congruential generator with the full period of the next power of two, which skips what lies beyond `lines`.
fn next_line(mut line: u32, lines: u32) -> u32 {
    loop {
        line = line.wrapping_mul(1_664_525).wrapping_add(1_013_904_223) & (lines.next_power_of_two() - 1);
        if line < lines {
            return line;
        }
    }
}

/// Of the first core's data cache with this name. `lscpu` reads the same files.
pub fn stated_size(name: &str) -> Option<u64> {
    fs::read_dir("/sys/devices/system/cpu/cpu0/cache").ok()?.flatten().find_map(|cache| {
        let read = |file| fs::read_to_string(cache.path().join(file)).ok();
        let is_it = name.strip_prefix('L')? == read("level")?.trim() && read("type")?.trim() != "Instruction";
        Some(read("size")?.trim().strip_suffix('K')?.parse::<u64>().ok()? << 10).filter(|_| is_it)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ring_is_one_cycle_through_all_its_lines() {
        for lines in sizes(1 << 20).map(|size| (size / HOST_LINE_BYTES) as u32) {
            let tour = iter::successors(Some(next_line(0, lines)), |&line| {
                (line != 0).then(|| next_line(line, lines))
            });
            assert_eq!(tour.count(), lines as usize);
        }
    }
}

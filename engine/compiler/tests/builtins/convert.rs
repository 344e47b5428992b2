//! Conversions and halves, in every rounding mode.

use std::cmp::Ordering;

use crate::Random;
use crate::integer::INTEGERS;
use crate::native::Table;

const MODES: [&str; 5] = ["", "_rte", "_rtz", "_rtp", "_rtn"];
const SAMPLES: usize = 4096;

/// An expression of the input `in0`, and its result wherever the specification gives one.
type Case = (String, Box<dyn Fn(u64) -> Option<u64>>);

fn check(setup: &str, cases: Vec<Case>, input: Vec<u64>) {
    let inputs = [input];
    let results = Table::new(1, setup, cases.iter().map(|(call, _)| call.clone())).run(&inputs, None);
    for ((call, exact), results) in cases.iter().zip(results) {
        for (&input, got) in inputs[0].iter().zip(results) {
            let wanted = exact(input).unwrap_or(got);
            assert!(got == wanted, "{call} of {input:#x} gave {got:#x} for {wanted:#x}");
        }
    }
}

/// Many are ties, or next to one, for some narrower type.
fn doubles() -> Vec<u64> {
    let mut random = Random(3);
    let special = [
        0.0,
        0.5,
        65504.0,
        65519.9,
        65520.0,
        65536.0,
        f32::MAX.into(),
        f64::MAX,
        5e-324,
        f64::INFINITY,
        f64::NAN,
    ];
    let sampled = std::iter::repeat_with(|| {
        let exponent = [0.0, 0.0, 2.0, 70.0, 200.0][random.below(5)];
        let x = random.integer() as i64 as f64 * random.within(exponent).round().exp2();
        [x, x, x + 0.5, x.next_up(), x.next_down(), x / 2f64.powi(30)][random.below(6)]
    });
    special.into_iter().flat_map(|x| [x, -x]).chain(sampled).take(SAMPLES).map(f64::to_bits).collect()
}

/// The double in `bits` as a `ty`.
fn narrowed(ty: &str, bits: u64) -> f64 {
    if ty == "float" { f64::from_bits(bits) as f32 as f64 } else { f64::from_bits(bits) }
}

/// The `ty` that `mode` chooses, given the nearest one and which side of the exact value that is on.
fn directed(ty: &str, mode: &str, nearest: f64, side: Option<Ordering>) -> u64 {
    let (up, down) = match ty {
        "float" => ((nearest as f32).next_up().into(), (nearest as f32).next_down().into()),
        _ => (nearest.next_up(), nearest.next_down()),
    };
    f64::to_bits(match (mode, side) {
        ("_rtp", Some(Ordering::Less)) => up,
        ("_rtn", Some(Ordering::Greater)) => down,
        ("_rtz", Some(Ordering::Less)) if nearest < 0.0 => up,
        ("_rtz", Some(Ordering::Greater)) if nearest > 0.0 => down,
        _ => nearest,
    })
}

#[test]
fn integers_convert_to_every_type() {
    let mut cases: Vec<Case> = Vec::new();
    for from in INTEGERS {
        let (x, read) = (format!("({})in0", from.name), move |bits: u64| from.wrap(bits.into()));
        for to in INTEGERS {
            let name = to.name;
            cases.push((format!("convert_{name}({x})"), Box::new(move |x| Some(to.wrap(read(x)) as u64))));
            cases.push((
                format!("convert_{name}_sat({x})"),
                Box::new(move |x| Some(to.saturate(read(x)) as u64)),
            ));
        }
        for (to, mode) in ["float", "double"].into_iter().flat_map(|to| MODES.map(|mode| (to, mode))) {
            let exact = move |bits| {
                let nearest = if to == "float" { (read(bits) as f32).into() } else { read(bits) as f64 };
                Some(directed(to, mode, nearest, Some((nearest as i128).cmp(&read(bits)))))
            };
            cases.push((format!("as_ulong((double)convert_{to}{mode}({x}))"), Box::new(exact)));
        }
    }
    let mut random = Random(4);
    check("", cases, (0..SAMPLES).map(|_| random.integer()).collect());
}

#[test]
fn floats_convert_to_every_type() {
    let mut cases: Vec<Case> = Vec::new();
    for (from, mode) in ["float", "double"].into_iter().flat_map(|from| MODES.map(|mode| (from, mode))) {
        let x = format!("({from})as_double(in0)");
        let whole = move |bits| match (mode, narrowed(from, bits)) {
            ("_rte", x) => x.round_ties_even() as i128,
            ("_rtp", x) => x.ceil() as i128,
            ("_rtn", x) => x.floor() as i128,
            (_, x) => x as i128,
        };
        let is_number = |bits| !f64::from_bits(bits).is_nan();
        for to in INTEGERS {
            let saturated = move |bits| Some(to.saturate(whole(bits)) as u64);
            let plain = move |bits| {
                saturated(bits).filter(|_| is_number(bits) && to.saturate(whole(bits)) == whole(bits))
            };
            cases.push((format!("convert_{}_sat{mode}({x})", to.name), Box::new(saturated)));
            cases.push((format!("convert_{}{mode}({x})", to.name), Box::new(plain)));
        }
        for to in ["float", "double"] {
            let exact = move |bits| {
                let x = narrowed(from, bits);
                let nearest = narrowed(to, x.to_bits());
                Some(directed(to, mode, nearest, nearest.partial_cmp(&x)))
            };
            cases.push((format!("as_ulong((double)convert_{to}{mode}({x}))"), Box::new(exact)));
        }
    }
    check("", cases, doubles());
}

/// Of a half without its sign. Infinity stands where the number after the greatest would.
fn half_size(bits: u64) -> f64 {
    let (exponent, fraction) = (bits as i32 >> 10, (bits & 0x3ff) as f64);
    if exponent == 0 { fraction * 2f64.powi(-24) } else { (1024.0 + fraction) * 2f64.powi(exponent - 25) }
}

#[test]
fn every_half_loads() {
    let exact = |bits: u64| {
        let size = match bits & 0x7fff {
            0x7c00 => f32::INFINITY,
            0x7c01.. => return Some(u64::MAX),
            finite => half_size(finite) as f32,
        };
        Some(u64::from(size.to_bits()) | (bits & 0x8000) << 16)
    };
    let setup = "ushort bits = in0; float x = vload_half(0, (half *)&bits);";
    check(setup, vec![("x != x ? ULONG_MAX : as_uint(x)".into(), Box::new(exact))], (0..1 << 16).collect());
}

#[test]
fn halves_are_stored_in_every_mode() {
    let mut cases: Vec<Case> = Vec::new();
    for (from, mode) in ["float", "double"].into_iter().flat_map(|from| MODES.map(|mode| (from, mode))) {
        let sizes: Vec<_> = (0..0x7c00).map(half_size).collect();
        let exact = move |bits| {
            let x = narrowed(from, bits);
            if x.is_nan() {
                return Some(0x7e00 | bits >> 63 << 15);
            }
            let below = sizes.partition_point(|&size| size <= x.abs()) as u64 - 1;
            let (under, over) = (x.abs() - half_size(below), half_size(below + 1) - x.abs());
            let away = match mode {
                "_rtz" => false,
                "_rtp" => under > 0.0 && x > 0.0,
                "_rtn" => under > 0.0 && x < 0.0,
                _ => over < under || over == under && below % 2 == 1,
            };
            Some((below + u64::from(away || x.is_infinite())) | bits >> 63 << 15)
        };
        cases.push((
            format!("(vstore_half{mode}(({from})as_double(in0), 0, (half *)&bits), bits)"),
            Box::new(exact),
        ));
    }
    let ties = (0..0x7c00).step_by(31).map(|bits| half_size(bits).midpoint(half_size(bits + 1)));
    let around_ties = ties.flat_map(|tie| [tie, -tie, tie.next_up(), tie.next_down()]).map(f64::to_bits);
    check("ushort bits;", cases, doubles().into_iter().chain(around_ties).collect());
}

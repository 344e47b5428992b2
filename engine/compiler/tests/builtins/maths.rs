//! The maths, common and relational functions of scalars.
//!
//! `--nocapture` shows the worst errors, and `CLFERRY_SAMPLES` sets the number of arguments.

use std::f64::consts::{FRAC_PI_2, LN_2, LOG10_2};

use crate::Random;
use crate::native::{GROUP, Reference, Table};

const EXACT: f64 = 0.0;
/// Half a unit, and a little for the rounding of the reference.
const ROUNDED: f64 = 0.501;

/// A call, its exact value in C, and the error in ulps that OpenCL 1.2 allows.
const CASES: &[(&str, &str, f64)] = &[
    ("acos(x)", "acosl(x)", 4.0),
    ("acosh(x)", "acoshl(x)", 4.0),
    ("acospi(x)", "acosl(x) / pi", 5.0),
    ("asin(x)", "asinl(x)", 4.0),
    ("asinh(x)", "asinhl(x)", 4.0),
    ("asinpi(x)", "asinl(x) / pi", 5.0),
    ("atan(x)", "atanl(x)", 5.0),
    ("atan2(x, y)", "atan2l(x, y)", 6.0),
    ("atan2pi(x, y)", "atan2l(x, y) / pi", 6.0),
    ("atanh(x)", "atanhl(x)", 5.0),
    ("atanpi(x)", "atanl(x) / pi", 5.0),
    ("cbrt(x)", "cbrtl(x)", 2.0),
    ("ceil(x)", "ceill(x)", EXACT),
    ("copysign(x, y)", "copysignl(x, y)", EXACT),
    ("cos(x)", "cosl(x)", 4.0),
    ("cosh(x)", "coshl(x)", 4.0),
    ("cospi(x)", "cosine_of_half_turns(x)", 4.0),
    ("degrees(x)", "x * 180 / pi", 2.0),
    ("erf(x)", "erfl(x)", 16.0),
    ("erfc(x)", "erfcl(x)", 16.0),
    ("exp(x)", "expl(x)", 3.0),
    ("exp10(x)", "exp10l(x)", 3.0),
    ("exp2(x)", "exp2l(x)", 3.0),
    ("expm1(x)", "expm1l(x)", 3.0),
    ("fabs(x)", "fabsl(x)", EXACT),
    ("fdim(x, y)", "fdiml(x, y)", ROUNDED),
    ("floor(x)", "floorl(x)", EXACT),
    ("fma(x, y, x)", "fmal(x, y, x)", ROUNDED),
    ("fmax(x, y)", "x == y ? x : fmaxl(x, y)", EXACT),
    ("fmin(x, y)", "x == y ? x : fminl(x, y)", EXACT),
    ("fmod(x, y)", "fmodl(x, y)", EXACT),
    ("fract(x, &t)", "fraction(x)", ROUNDED),
    ("(fract(x, &t), t)", "floorl(x)", EXACT),
    ("frexp(x, &i)", "frexpl(x, &n)", EXACT),
    ("(frexp(x, &i), i)", "isfinite(x) ? (frexpl(x, &n), n) : 0", EXACT),
    ("hypot(x, y)", "hypotl(x, y)", 4.0),
    ("ilogb(x)", "x == 0 ? INT_MIN : isfinite(x) ? ilogbl(x) : INT_MAX", EXACT),
    ("ldexp(x, n)", "ldexpl(x, n)", ROUNDED),
    // The specification sets no bound for these two.
    ("lgamma(fabs(x))", "lgammal(fabsl(x))", 16.0),
    ("lgamma_r(fabs(x), &i)", "lgammal(fabsl(x))", 16.0),
    ("(lgamma_r(x, &i), i)", "sign_of_gamma(x)", EXACT),
    ("log(x)", "logl(x)", 3.0),
    ("log10(x)", "log10l(x)", 3.0),
    ("log1p(x)", "log1pl(x)", 2.0),
    ("log2(x)", "log2l(x)", 3.0),
    ("logb(x)", "logbl(x)", EXACT),
    ("maxmag(x, y)", "fabsl(x) > fabsl(y) || x == y ? x : fabsl(y) > fabsl(x) ? y : fmaxl(x, y)", EXACT),
    ("minmag(x, y)", "fabsl(x) < fabsl(y) || x == y ? x : fabsl(y) < fabsl(x) ? y : fminl(x, y)", EXACT),
    ("modf(x, &t)", "modfl(x, &y)", EXACT),
    ("(modf(x, &t), t)", "truncl(x)", EXACT),
    ("nextafter(x, y)", "neighbour(x, y)", EXACT),
    ("pow(x, y)", "powl(x, y)", 16.0),
    ("pow(1, y)", "1", EXACT),
    ("pown(x, n)", "powl(x, n)", 16.0),
    ("powr(x, y)", "power_of_positive(x, y)", 16.0),
    ("radians(x)", "x * pi / 180", 2.0),
    ("remainder(x, y)", "remainderl(x, y)", EXACT),
    ("remquo(x, y, &i)", "remainderl(x, y)", EXACT),
    ("(remquo(x, y, &i), i)", "quotient(x, y)", EXACT),
    ("rint(x)", "rintl(x)", EXACT),
    ("rootn(x, n)", "root(x, n)", 16.0),
    ("round(x)", "roundl(x)", EXACT),
    ("rsqrt(x)", "1 / sqrtl(x)", 2.0),
    ("sign(x)", "x > 0 ? 1 : x < 0 ? -1 : x == 0 ? x : 0", EXACT),
    ("sin(x)", "sinl(x)", 4.0),
    ("sincos(x, &t)", "sinl(x)", 4.0),
    ("(sincos(x, &t), t)", "cosl(x)", 4.0),
    ("sinh(x)", "sinhl(x)", 4.0),
    ("sinpi(x)", "sine_of_half_turns(x)", 4.0),
    ("sqrt(x)", "sqrtl(x)", ROUNDED),
    ("step(x, y)", "!(y < x)", EXACT),
    ("tan(x)", "tanl(x)", 5.0),
    ("tanh(x)", "tanhl(x)", 5.0),
    ("tanpi(x)", "sine_of_half_turns(x) / cosine_of_half_turns(x)", 6.0),
    ("tgamma(x)", "tgammal(x)", 16.0),
    ("trunc(x)", "truncl(x)", EXACT),
    ("isequal(x, y)", "x == y", EXACT),
    ("isnotequal(x, y)", "x != y", EXACT),
    ("isgreater(x, y)", "x > y", EXACT),
    ("isgreaterequal(x, y)", "x >= y", EXACT),
    ("isless(x, y)", "x < y", EXACT),
    ("islessequal(x, y)", "x <= y", EXACT),
    ("islessgreater(x, y)", "islessgreater(x, y)", EXACT),
    ("isordered(x, y)", "!isunordered(x, y)", EXACT),
    ("isunordered(x, y)", "isunordered(x, y)", EXACT),
    ("isfinite(x)", "!!isfinite(x)", EXACT),
    ("isinf(x)", "!!isinf(x)", EXACT),
    ("isnan(x)", "!!isnan(x)", EXACT),
    ("isnormal(x)", "isfinite(x) && fabsl(x) >= OF_TYPE(MIN)", EXACT),
    ("signbit(x)", "!!signbit(x)", EXACT),
];

type Arguments = (f64, f64, i32);

struct Precision {
    name: &'static str,
    round: fn(f64) -> f64,
    epsilon: f64,
    least_exponent: i32,
    greatest: f64,
}

const FLOAT: Precision = Precision {
    name: "float",
    round: |x| x as f32 as f64,
    epsilon: f32::EPSILON as f64,
    least_exponent: -126,
    greatest: f32::MAX as f64,
};

const DOUBLE: Precision = Precision {
    name: "double",
    round: |x| x,
    epsilon: f64::EPSILON,
    least_exponent: -1022,
    greatest: f64::MAX,
};

impl Precision {
    /// Where functions are special, change their method, overflow or underflow.
    fn landmarks(&self) -> Vec<f64> {
        let (least, bias) = (2f64.powi(self.least_exponent), f64::from(1 - self.least_exponent));
        let mut sizes = vec![0.0, least * self.epsilon, least, self.greatest, f64::INFINITY, f64::NAN];
        sizes.extend([0.25, 1.5, 2.0, 2.5, 3.0, 10.0, 2f64.powi(17), 2f64.powi(40), self.epsilon, FRAC_PI_2]);
        let exponents = [bias + 1.0, bias + 2.0, bias - self.epsilon.log2()];
        let edges = exponents.into_iter().flat_map(|power| [power, power * LN_2, power * LOG10_2]);
        for edge in edges.chain([0.5, 1.0, 1.0 / self.epsilon, 2.0 / self.epsilon]) {
            sizes.extend([edge * (1.0 - self.epsilon / 2.0), edge, edge * (1.0 + self.epsilon)]);
        }
        sizes.into_iter().flat_map(|size| [size, -size]).map(self.round).collect()
    }

    fn sample(&self, random: &mut Random) -> f64 {
        let range = f64::from(-self.least_exponent) - self.epsilon.log2();
        let tiny = random.within(1.0) * self.epsilon.powf(random.within(1.0).abs());
        (self.round)(match random.below(10) {
            0 | 1 => random.within(1.0) * random.within(range).exp2(),
            2 => random.within(1.0) * random.within(45.0).exp2(),
            3 => random.within(range),
            4 => random.within(12.0),
            5 | 6 => random.within(2.0),
            7 => random.within(2.5).round() / 2.0 + tiny,
            8 => (random.within(1.0) * random.within(21.0).exp2().powi(2)).round() * FRAC_PI_2,
            _ => random.within(400.0).round() / 2.0,
        })
    }

    fn arguments(&self) -> Vec<Arguments> {
        let count = std::env::var("CLFERRY_SAMPLES").map_or(40_000, |count| count.parse::<usize>().unwrap());
        let (landmarks, mut random) = (self.landmarks(), Random(1));
        let counts = [0, 1, -1, 2, -2, 3, -3, 1 << 24 | 1, i32::MAX, i32::MIN];
        let pairs = landmarks.iter().flat_map(|&x| landmarks.iter().map(move |&y| (x, y)));
        let special = pairs.zip(counts.into_iter().cycle()).map(|((x, y), n)| (x, y, n));
        let sampled = std::iter::repeat_with(|| {
            let x = self.sample(&mut random);
            // A power is hardest where it is about to overflow or underflow.
            let exponent = (self.round)(random.within(f64::from(self.least_exponent)) / x.abs().log2());
            match random.below(3) {
                0 => (x, exponent, exponent as i32),
                1 => (x, self.sample(&mut random), random.within(8.0) as i32),
                _ => {
                    (x, self.sample(&mut random), random.within(2.2 * f64::from(self.least_exponent)) as i32)
                }
            }
        });
        special.chain(sampled).take(count.next_multiple_of(GROUP)).collect()
    }

    fn check(&self) {
        let (ty, arguments) = (self.name, self.arguments());
        let setup = format!("{ty} x = as_double(in0), y = as_double(in1), t; int n = in2, i;");
        let table = Table::new(3, &setup, CASES.iter().map(|(call, ..)| format!("as_ulong((double){call})")));
        let column = |pick: fn(&Arguments) -> u64| arguments.iter().map(pick).collect();
        let inputs = [column(|at| at.0.to_bits()), column(|at| at.1.to_bits()), column(|at| at.2 as u64)];
        let (results, one_by_one) = (table.run(&inputs, None), table.run(&inputs, Some(1)));
        let reference = Reference::new(ty == "float", CASES.iter().map(|&(_, exact, _)| exact));

        let mut faults = Vec::new();
        for (case, &(call, _, bound)) in CASES.iter().enumerate() {
            let error_of = reference.error(case);
            let (mut worst, mut fault) = (0f64, None);
            for ((&at, &got), &alone) in arguments.iter().zip(&results[case]).zip(&one_by_one[case]) {
                let (got, alone) = (f64::from_bits(got), f64::from_bits(alone));
                let is_special = |x: f64| x == 0.0 || !x.is_finite();
                let is_prescribed = is_special(at.0) || call.contains(", y") && is_special(at.1);
                let error = error_of(got, at);
                if error > if is_prescribed { bound.min(ROUNDED) } else { bound } {
                    fault = Some(format!("{call} at {at:?} gave {got:e}, which is off by {error:.2} ulp"));
                }
                if got.to_bits() != alone.to_bits() && !(got.is_nan() && alone.is_nan()) {
                    fault = Some(format!("{call} at {at:?} gave {got:e}, but {alone:e} in a single lane"));
                }
                worst = worst.max(error);
            }
            println!("{ty} {call}: {worst:.2}");
            faults.extend(fault);
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}

#[test]
fn floats_are_within_their_bounds_at_every_width() {
    FLOAT.check();
}

#[test]
fn doubles_are_within_their_bounds_at_every_width() {
    DOUBLE.check();
}

//! The integer functions, against arithmetic in 128 bits.

use crate::Random;
use crate::native::Table;

#[derive(Clone, Copy)]
pub struct Integer {
    pub name: &'static str,
    pub bits: u32,
}

pub const INTEGERS: [Integer; 8] = [
    Integer { name: "char", bits: 8 },
    Integer { name: "uchar", bits: 8 },
    Integer { name: "short", bits: 16 },
    Integer { name: "ushort", bits: 16 },
    Integer { name: "int", bits: 32 },
    Integer { name: "uint", bits: 32 },
    Integer { name: "long", bits: 64 },
    Integer { name: "ulong", bits: 64 },
];

impl Integer {
    fn least(self) -> i128 {
        if self.name.starts_with('u') { 0 } else { -1 << (self.bits - 1) }
    }

    pub fn wrap(self, x: i128) -> i128 {
        self.unsigned(x.wrapping_sub(self.least())) + self.least()
    }

    pub fn saturate(self, x: i128) -> i128 {
        x.clamp(self.least(), self.least() + (1 << self.bits) - 1)
    }

    fn unsigned(self, x: i128) -> i128 {
        x.rem_euclid(1 << self.bits)
    }
}

type Exact = fn(Integer, [i128; 3]) -> i128;

const CASES: &[(&str, Exact)] = &[
    ("abs(x)", |_, [x, ..]| x.abs()),
    ("abs_diff(x, y)", |_, [x, y, _]| (x - y).abs()),
    ("add_sat(x, y)", |ty, [x, y, _]| ty.saturate(x + y)),
    ("sub_sat(x, y)", |ty, [x, y, _]| ty.saturate(x - y)),
    ("hadd(x, y)", |_, [x, y, _]| (x + y) >> 1),
    ("rhadd(x, y)", |_, [x, y, _]| (x + y + 1) >> 1),
    ("min(x, y)", |_, [x, y, _]| x.min(y)),
    ("max(x, y)", |_, [x, y, _]| x.max(y)),
    ("clamp(x, min(y, z), max(y, z))", |_, [x, y, z]| x.clamp(y.min(z), y.max(z))),
    ("clz(x)", |ty, [x, ..]| (ty.unsigned(x).leading_zeros() + ty.bits - 128).into()),
    ("popcount(x)", |ty, [x, ..]| ty.unsigned(x).count_ones().into()),
    ("mul_hi(x, y)", |ty, [x, y, _]| ty.wrap(x.wrapping_mul(y) >> ty.bits)),
    ("mad_hi(x, y, z)", |ty, [x, y, z]| ty.wrap((x.wrapping_mul(y) >> ty.bits) + z)),
    ("mad_sat(x, y, z)", |ty, [x, y, z]| ty.saturate(x.saturating_mul(y).saturating_add(z))),
    ("rotate(x, y)", |ty, [x, y, _]| {
        let shifted = ty.unsigned(x) << y.rem_euclid(ty.bits.into());
        ty.wrap(shifted | shifted >> ty.bits)
    }),
    ("bitselect(x, y, z)", |_, [x, y, z]| x & !z | y & z),
    ("select(x, y, z)", |_, [x, y, z]| if z == 0 { x } else { y }),
];

const NARROW_CASES: &[(&str, Exact)] =
    &[("upsample(x, (UNSIGNED)y)", |ty, [x, y, _]| x << ty.bits | ty.unsigned(y))];

const INT_CASES: &[(&str, Exact)] = &[
    ("mul24(x >> 8, y >> 8)", |ty, [x, y, _]| ty.wrap((x >> 8) * (y >> 8))),
    ("mad24(x >> 8, y >> 8, z)", |ty, [x, y, z]| ty.wrap((x >> 8) * (y >> 8) + z)),
];

#[test]
fn integer_functions_are_exact() {
    let cases = INTEGERS.into_iter().flat_map(|ty| {
        let narrow = NARROW_CASES.iter().filter(move |_| ty.bits < 64);
        CASES
            .iter()
            .chain(narrow)
            .chain(INT_CASES.iter().filter(move |_| ty.bits == 32))
            .map(move |case| (ty, case))
    });
    let expressions = cases.clone().map(|(Integer { name, .. }, (call, _))| {
        let call = call.replace("UNSIGNED", &format!("u{}", name.trim_start_matches('u')));
        format!("({{ {name} x = in0, y = in1, z = in2; {call}; }})")
    });
    let mut random = Random(2);
    let inputs = [(); 3].map(|()| (0..8192).map(|_| random.integer()).collect::<Vec<_>>());
    for ((ty, (call, exact)), results) in cases.zip(Table::new(3, "", expressions).run(&inputs, None)) {
        for (item, got) in results.into_iter().enumerate() {
            let args = inputs.each_ref().map(|input| ty.wrap(input[item].into()));
            assert_eq!(got, exact(ty, args) as u64, "{} {call} of {args:?}", ty.name);
        }
    }
}

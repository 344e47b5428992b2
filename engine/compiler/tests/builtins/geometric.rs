//! The geometric functions, against sums in a wider range.

use crate::Random;
use crate::native::Table;

/// The vectors are small integers times a power of two, so their exact sums of squares are known.
#[test]
fn lengths_neither_overflow_nor_underflow() {
    for (ty, epsilon, range) in [("float", f32::EPSILON.into(), 110), ("double", f64::EPSILON, 1000)] {
        let setup = format!("{ty}4 v = convert_{ty}4(as_short4(in0)) * ({ty})as_double(in1);");
        let vectors = ["v.x", "v.xy", "v.xyz", "v"];
        let calls = vectors.into_iter().flat_map(|v| {
            [
                format!("length({v})"),
                format!("distance({v}, -{v})"),
                format!("({{ __auto_type n = normalize({v}); *({ty} *)&n; }})"),
            ]
        });
        let table = Table::new(2, &setup, calls.map(|call| format!("as_ulong((double){call})")));
        let mut random = Random(5);
        let lanes: Vec<_> = (0..4096).map(|_| random.bits() | 1).collect();
        let scales = lanes.iter().map(|_| random.within(range.into()).round().exp2().to_bits()).collect();
        let inputs = [lanes, scales];
        for (width, results) in (1..).zip(table.run(&inputs, None).chunks(3)) {
            for (item, (&lanes, &scale)) in inputs[0].iter().zip(&inputs[1]).enumerate() {
                let (lane, scale) = (|at: u32| f64::from((lanes >> (16 * at)) as i16), f64::from_bits(scale));
                let length = (0..width).map(|at| lane(at).powi(2)).sum::<f64>().sqrt();
                for (results, exact) in
                    results.iter().zip([length * scale, 2.0 * length * scale, lane(0) / length])
                {
                    let got = f64::from_bits(results[item]);
                    assert!((got / exact - 1.0).abs() <= 2.5 * epsilon, "{ty}{width}: {got:e} for {exact:e}");
                }
            }
        }
    }
}

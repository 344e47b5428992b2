use proptest::prelude::*;

use super::*;
use crate::document::Document;
use crate::workload::number::Number::{Integer, Real};
use crate::workload::params::Param;
use crate::workload::tests::seeded;

/// With the param `n` at 10, and the loop index `i` at 3.
fn value(text: &str) -> Result<Number, String> {
    let params = Params([("n".to_owned(), Param::Integer(10))].into());
    let indices = vec![Index { name: Some("i".to_owned()), used: false }];
    let mut scope = Scope { params: &params, buffers: &IndexSet::new(), indices };
    let document = Document { file: "w.json".to_owned(), text: format!("\"{text}\"") };
    let node =
        Node { value: Value::Text(text.to_owned()), span: Span { start: 0, end: document.text.len() } };
    let value = scope.expr(&node).and_then(|expr| expr.evaluate(&[Turn { step: 0, turn: 3 }]));
    value.map_err(|fault| document.report(fault).to_string())
}

#[test]
fn arithmetic_follows_python() {
    for (text, wanted) in [
        ("1 + 2*3 - 4", Integer(3)),
        ("n - i - 1", Integer(6)),
        ("(1+2) * -i", Integer(-9)),
        ("-7/2", Integer(-4)),
        ("7/-2", Integer(-4)),
        ("-7 % 3", Integer(2)),
        ("7 % -3", Integer(-2)),
        ("7/2.0", Real(3.5)),
        ("-7.5 % 2", Real(0.5)),
        ("2e-1*n", Real(2.0)),
        ("0xfe+1", Integer(255)),
        ("1_000 + .5f", Real(1000.5)),
        ("roundup(n, 4) + roundup(8, 4)", Integer(20)),
        ("roundup(sqrt(n), 2)", Real(4.0)),
        ("log(n)", Real(std::f64::consts::LN_10)),
        ("min(n, i, 7) + max(n, 2.5) + abs(-2)", Integer(15)),
        ("18446744073709551615 * 2 / 2", Integer(u64::MAX.into())),
        ("-inf", Real(f64::NEG_INFINITY)),
    ] {
        assert_eq!(value(text), Ok(wanted), "{text}");
    }
}

#[test]
fn faults_name_their_cause() {
    for (text, cause) in [
        ("n / (i - 3)", "division by zero in 10 / 0"),
        ("1.5 % 0.0", "division by zero"),
        ("1e308 * n", "overflow"),
        ("18446744073709551615 * 18446744073709551615", "overflow"),
        ("1e999", "out of range"),
        ("inf - inf", "NaN"),
        ("sqrt(-1)", "negative"),
        ("log(0)", "not above zero"),
        ("roundup(n, 0)", "above zero"),
        ("roundup(n)", "a value and a multiple"),
        ("sqr(n)", "did you mean `sqrt`?"),
        ("2 * N", "w.json:1:6"),
        ("2n", "`2n` is not a number"),
        ("n^2", "found `^`"),
        ("n**2", "found `*`"),
        ("1,024", "found `,`"),
        ("(n", "expected `)`"),
        ("", "the expression ends"),
        (&"(".repeat(65), "at most 64 deep"),
        (&"1+".repeat(501), "at most 1000 bytes"),
    ] {
        let error = value(text).unwrap_err();
        assert!(error.contains(cause), "{text}: {error}");
    }
    assert_eq!(value(&format!("{}i", "i+".repeat(499))), Ok(Integer(1500)));
    assert_eq!(value(&format!("{}i{}", "(".repeat(64), ")".repeat(64))), Ok(Integer(3)));
}

#[test]
fn a_damaged_expression_gives_a_value_or_a_place() {
    let valid = [
        "roundup(n * 3, 4) / (i - 1) % 7 + -n",
        "min(n, 2, 0x10) * max(1.5, sqrt(n)) - log(2e3) % abs(-inf)",
        "(-9223372036854775808 * 9223372036854775808 * 2) / -1",
        "abs(-9223372036854775808 * 18446744073709551615) + roundup(5 % -2, 3)",
    ];
    clferry_mutation::try_inputs(50, |mutator| {
        let text = *mutator.pick(&valid);
        let value = value(&mutator.text(text));
        match &value {
            Ok(number) => assert!(!number.real().is_nan()),
            Err(error) => assert!(error.contains("w.json:"), "{error}"),
        }
        value.is_ok()
    });
}

/// Text with no more brackets than it needs, its precedence, and its value if it has one.
type Sample = (String, u8, Option<i128>);

fn samples() -> impl Strategy<Value = Sample> {
    let leaf = prop_oneof![
        (-20_i128..20).prop_map(|value| (value.to_string(), 2, Some(value))),
        Just(("n".to_owned(), 2, Some(10))),
        Just(("i".to_owned(), 2, Some(3))),
    ];
    leaf.prop_recursive(3, 8, 2, |inner| {
        (inner.clone(), prop::sample::select(&['+', '-', '*', '/', '%']), inner).prop_map(|(a, op, b)| {
            let level = u8::from(!matches!(op, '+' | '-'));
            let side = |(text, own, _): &Sample, least| {
                if *own < least { format!("({text})") } else { text.clone() }
            };
            let floor = |a: i128, b: i128| (b != 0).then(|| (a as f64 / b as f64).floor() as i128);
            let value = a.2.zip(b.2).and_then(|(a, b)| match op {
                '+' => Some(a + b),
                '-' => Some(a - b),
                '*' => Some(a * b),
                '/' => floor(a, b),
                _ => Some(a - b * floor(a, b)?),
            });
            (format!("{} {op}{}", side(&a, level), side(&b, level + 1)), level, value)
        })
    })
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn an_expression_has_the_value_of_its_tree((text, _, wanted) in samples()) {
        prop_assert_eq!(value(&text).ok(), wanted.map(Integer));
    }

    #[test]
    fn any_text_gives_a_value_or_a_place(
        pieces in prop::collection::vec(
            prop::sample::select(&["n", "i", "é", "×", " ", "1", "9e99", ".", "e", "-", "*", "/", "(", ")", ",", "min"]),
            0..10,
        )
    ) {
        match value(&pieces.concat()) {
            Ok(number) => prop_assert!(number.real().is_finite()),
            Err(error) => prop_assert!(error.contains("w.json:1:"), "{}", error),
        }
    }
}

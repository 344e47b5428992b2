//! A kernel that cannot be cut safely stops at the next safe place, and says why.

use serde_json::json;

use super::Case;
use crate::support::Journey;

#[test]
fn a_value_made_from_an_address_keeps_its_loop_whole() {
    let source = "kernel void k(PARAMS) {
        ulong at = (ulong)(a + get_global_id(0)), both = at ^ (ulong)(b + get_global_id(0));
        for (uint r = 0; r < rounds; r++, at ^= both) *(global uint *)at += r;
    }";
    let mut case = Case::new(source, &json!({}));
    case.sandbox.use_one_core();
    let mut journey = Journey::begin(&case.sandbox, "k.json", "cpu");
    let cuts = journey.tour(&[Case::at(0.25), Case::at(0.5)], &["cpu", "cl:0"]);
    journey.finish();
    assert_eq!((cuts[0].in_kernel, &cuts[0].kernel["groups_suspended"]), (true, &json!(0)));
    let said = "stops at the next safe place: a value that was computed from an address is live at k.cl:3";
    assert!(case.log().contains(said), "{}", case.log());
    case.gives_the_bits_of_the_original();
}

#[test]
fn an_address_in_a_buffer_keeps_the_launch_whole() {
    let source = "kernel void k(PARAMS) {
        global uint *volatile global *kept = (global uint *volatile global *)b + get_global_id(0);
        *kept = a + get_global_id(0);
        for (uint r = 0; r < rounds; r++) **kept += r;
        *kept = 0;
    }";
    let case = Case::new(source, &json!({}));
    let mut journey = Journey::begin(&case.sandbox, "k.json", "cpu");
    assert!(!journey.tour(&[Case::at(0.25)], &["cpu", "cl:0"])[0].in_kernel);
    journey.finish();
    let said = "the kernel k can stop only between launches: an address, or a value made from one, is stored in a buffer at k.cl:3";
    assert!(case.log().contains(said), "{}", case.log());
    case.gives_the_bits_of_the_original();
    let stops = &case.sandbox.json("compile k.cl --emit stops --kernel k")["kernels"][0];
    assert_eq!([&stops["has_loops"], &stops["places"]], [&json!(true), &json!([])]);
}

use super::{Split, split};
use crate::ir::{Op, Region};
use crate::oracle::{check, count, kernel, normalized};

fn split_of(source: &str, name: &str) -> Split {
    let module = normalized(source);
    split(&module, kernel(&module, name))
}

/// How many slots each work-item has, and how many the group.
fn slots(split: &Split) -> (usize, usize) {
    let uniform = split.slots.values().filter(|slot| slot.uniform).count();
    (split.slots.len() - uniform, uniform)
}

/// For each region, its loads and stores of slots that are not uniform.
fn traffic(split: &Split) -> Vec<(usize, usize)> {
    let of = |region| {
        let loads = count(region, |op| matches!(*op, Op::LoadSlot(slot) if !split.slots[slot].uniform));
        (loads, count(region, |op| matches!(*op, Op::StoreSlot(slot) if !split.slots[slot].uniform)))
    };
    split.regions.values().map(of).collect()
}

macro_rules! bundled {
    ($name:literal) => {
        split_of(include_str!(concat!("../../../../../assets/workloads/", $name, ".cl")), $name)
    };
}

#[test]
fn regions_compute_what_their_kernel_does() {
    let module = check(include_str!("barriers.cl"));
    let slots_of = |name| slots(&split(&module, kernel(&module, name)));
    assert_eq!(slots_of("counters"), (1, 4));
    assert_eq!(slots_of("after_a_divergent_loop"), (1, 0));
    assert_eq!(slots_of("at_different_counts"), (1, 0));
}

#[test]
fn the_bundled_kernels_save_only_what_they_must() {
    let splits = [bundled!("reduce"), bundled!("scan"), bundled!("sgemm"), bundled!("nbody")];
    assert_eq!(splits.each_ref().map(slots), [(0, 1), (1, 1), (1, 1), (6, 1)]);
    assert!(splits.iter().all(|split| split.info.values().all(|region| region.same_exit)));
    assert_eq!(traffic(&splits[2]), [(0, 1), (1, 1), (1, 0)]);
    assert_eq!(traffic(&splits[3]), [(0, 6), (6, 3), (3, 0)]);
}

#[test]
fn a_region_knows_its_barrier_and_whether_items_may_part() {
    let split = split_of("KERNEL(k) {\n if (in[GID]) return;\n SYNC;\n if (n) SYNC;\n OUT(0) = 1; }", "k");
    let info = split.info.values().map(|region| (region.barrier.map(|place| place.line), region.same_exit));
    assert_eq!(Vec::from_iter(info), [(None, false), (Some(3), true), (Some(4), true)]);
}

#[test]
fn a_load_is_uniform_unless_its_region_may_write_there() {
    let slots_with = |write: &str| {
        let source = format!(
            "KERNEL(k) {{ local uint a[16], b[16]; SYNC; uint x = a[n]; {write}; SYNC; OUT(0) = x + b[0]; }}"
        );
        slots(&split_of(&source, "k"))
    };
    assert_eq!(["b[LID] = 1", "OUT(1) = 1", "a[LID] = 1"].map(slots_with), [(0, 1), (0, 1), (1, 0)]);
}

#[test]
fn all_regions_begin_with_the_same_allocas() {
    let split = split_of(
        "KERNEL(k) { uint a[4]; a[n] = 1; SYNC; SYNC; char b[9]; b[n] = a[GID]; *out = b[GID]; }",
        "k",
    );
    let start = |region: Region| {
        let function = &split.regions[region];
        Vec::from_iter(function[function.entry].body[..2].iter().map(|&value| function[value].op.clone()))
    };
    let expected = [Op::Alloca { size: 16, align: 4 }, Op::Alloca { size: 9, align: 1 }];
    split.regions.keys().for_each(|region| assert_eq!(start(region), expected));
}

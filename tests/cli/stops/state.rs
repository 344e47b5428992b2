//! All that a work-item or a group holds arrives on the other device.

use serde_json::json;

use super::Case;
use crate::support::{EVERY_MARK, Journey};

#[test]
fn swapped_pointers_arrive() {
    let source = "kernel void k(PARAMS, local uint *lent) {
        local uint own[16];
        uint i = get_global_id(0), l = get_local_id(0);
        local uint *now = own, *next = lent;
        global uint *from = a + i, *to = b + i;
        now[l] = *from;
        for (uint r = 0; r < rounds; r++) {
            SYNC;
            *to = next[l] = mix32(now[(l + 1) % 16] + *from);
            local uint *spare = now; now = next; next = spare;
            if (*to & 1) { global uint *other = from; from = to + 64; to = other; }
        }
    }";
    Case::new(source, &json!({ "args": ["a", "b", 12, { "local": 64 }] })).tour();
}

#[test]
fn pointers_in_private_arrays_and_structs_arrive() {
    let source = "typedef struct { uint count; global uint *where; uint *own; } Cursor;
    kernel void k(PARAMS) {
        uint i = get_global_id(0), counts[5] = {i}, others[3] = {7};
        global uint *rows[3] = {a + i, b + i, a + 512 + i};
        Cursor cursors[2] = {{1, b + 512 + i, counts + 2}, {2, a + 768 + i, others}};
        for (uint r = 0; r < rounds; r++) {
            uint x = mix32(*rows[r % 3] + counts[r % 5] + others[r % 3]);
            Cursor *cursor = cursors + x % 2;
            *cursor->where += cursor->own[x % 3] += x + cursor->count++;
            global uint *spare = rows[x % 3];
            rows[x % 3] = cursor->where;
            cursor->where = spare;
        }
    }";
    Case::new(source, &json!({})).tour();
}

#[test]
fn pointers_that_are_cast_to_integers_arrive() {
    let source = "kernel void k(PARAMS) {
        ulong here = (ulong)(a + get_global_id(0)), there = (ulong)(b + get_global_id(0));
        union { ulong bits; global uint *pointer; } pun = {there + 4 * 900};
        for (uint r = 0; r < rounds; r++) {
            uint x = *pun.pointer += *(global uint *)there = mix32(*(global uint *)here + r);
            if (x & 1) { ulong spare = here; here = there; there = spare; }
            here += 4 * 64;
        }
    }";
    Case::new(source, &json!({})).tour();
}

#[test]
fn a_divergent_loop_between_barriers_is_cut() {
    let source = "kernel void k(PARAMS) {
        local uint tile[16];
        uint i = get_global_id(0), l = get_local_id(0), x = a[i];
        tile[l] = b[i];
        SYNC;
        for (uint r = 0; r < l % 4 * rounds; r++) x = mix32(x + tile[x % 16]);
        SYNC;
        tile[l] = x;
        SYNC;
        a[i] += tile[15 - l];
    }";
    let kernel = &Case::new(source, &json!({})).tour()[0].kernel;
    let groups = kernel["groups_suspended"].as_u64().unwrap();
    let places = json!([
        { "place": "k.cl:6", "waiting": false, "work_items": 12 * groups },
        { "place": "k.cl:6", "waiting": true, "work_items": 4 * groups },
    ]);
    assert_eq!(kernel["places"], places);
}

#[test]
fn many_loops_with_barriers_and_copies_are_cut() {
    let source = "kernel void k(PARAMS) {
        local uint tile[16];
        uint l = get_local_id(0) + 4 * get_local_id(1), group = get_group_id(0) + 2 * get_group_id(1), x = l;
        for (uint r = 0; r < rounds / 4; r++) {
            event_t copy = async_work_group_copy(tile, a + 16 * group + 64 * r, 16, 0);
            wait_group_events(1, &copy);
            SYNC;
            for (uint n = tile[l] % 3; n > 0; n--) x = mix32(x + tile[n]);
            for (uint step = rounds / 3; step > 0; step /= 2) {
                SYNC;
                x += tile[(l + step) % 16] + get_global_id(1) + get_global_size(0) * get_num_groups(1);
                SYNC;
                tile[l] = x + get_global_offset(0);
            }
            SYNC;
            copy = async_work_group_copy(b + 16 * group + 64 * r, tile, 16, 0);
            wait_group_events(1, &copy);
            SYNC;
        }
    }";
    Case::new(source, &json!({ "global": [8, 8], "local": [4, 4], "offset": [3, 5] })).tour();
}

#[test]
fn stores_atomics_and_printf_happen_once() {
    let source = r#"kernel void k(PARAMS) {
        for (uint r = 0; r < rounds; r++) {
            atomic_add(b + r, get_global_id(0));
            a[get_global_id(0)] += r;
            if (get_global_id(0) % 16 == 1) printf("item %u round %u\n", (uint)get_global_id(0), r);
        }
    }"#;
    let case = Case::new(source, &json!({}));
    case.tour();
    let mut printed: Vec<_> =
        case.log().lines().filter(|it| it.starts_with("item")).map(String::from).collect();
    let lines = |item| (0..12).map(move |round| format!("item {item} round {round}"));
    let mut expected: Vec<_> = [1, 17, 33, 49].into_iter().flat_map(lines).collect();
    printed.sort();
    expected.sort();
    assert_eq!(printed, expected);
}

#[test]
fn a_prime_range_without_a_local_size_is_cut() {
    let source = "kernel void k(PARAMS) {
        for (uint r = 0; r < rounds; r++) a[get_global_id(0)] = mix32(a[get_global_id(0)] + get_global_size(0));
    }";
    Case::new(source, &json!({ "global": [1009], "local": null, "offset": [2] })).tour();
}

#[test]
fn an_author_chooses_the_places() {
    let source = "kernel void k(PARAMS) {
        uint x = a[get_global_id(0)];
        for (uint r = 0; r < rounds; r++) {
            for (uint n = 0; n < rounds; n++) x = mix32(x + n);
            #pragma clferry checkpoint
            x += b[x % 1024];
        }
        a[get_global_id(0)] = x;
    }";
    let case = Case::new(source, &json!({}));
    let places = &case.tour()[0].kernel["places"];
    assert_eq!((places.as_array().unwrap().len(), &places[0]["place"]), (1, &json!("k.cl:5")));
    case.sandbox.ok("compile k.cl --emit stops").says("k stops between work-groups, at k.cl:5\n");
}

/// No device here runs 64 groups at once, so the original would never end.
#[test]
fn groups_that_wait_for_later_ones_take_turns() {
    let source = "kernel void k(PARAMS) {
        volatile global uint *mine = b + get_group_id(0);
        if (get_group_id(0) < 63) while (mine[1] != rounds);
        a[get_group_id(0)] = get_group_id(0);
        atomic_xchg(mine, rounds);
    }";
    for device in ["cpu", "cl:0", "ve:emu"] {
        let mut case = Case::new(source, &json!({ "local": [1] }));
        case.sandbox.set_env("CLFERRY_STOPS", "");
        // They need very many turns.
        case.sandbox.set_env("CLFERRY_SLICE", "2ms");
        Journey::begin(&case.sandbox, "k.json", device).finish();
        let [a, b] = case.output("journey");
        assert_eq!((&a[..64], &b[..64]), (&Vec::from_iter(0..64)[..], &[12; 64][..]));
    }
}

#[test]
fn a_lock_may_be_held_at_an_authors_mark() {
    let source = "kernel void k(PARAMS) {
        while (atomic_cmpxchg(b, mix32(1024), 0) != mix32(1024));
        for (uint r = 0; r < rounds; r++) {
            *(volatile global uint *)a += 1;
            #pragma clferry checkpoint
        }
        atomic_xchg(b, mix32(1024));
    }";
    let case = Case::new(source, &json!({ "global": [8], "local": [1] }));
    let mut journey = Journey::begin(&case.sandbox, "k.json", "cpu");
    journey.tour(&[Case::at(1e-7), Case::at(0.3)], &["cpu", "cl:0"]);
    journey.finish();
    assert_eq!(case.output("journey")[0][0], crate::churn::mix32(1).wrapping_add(8 * 12));
}

/// A vote between taking the lock and giving it back would never end.
#[test]
fn work_items_of_one_group_take_a_lock_in_turn() {
    let source = "kernel void k(PARAMS) {
        local uint lock;
        volatile local uint count;
        if (get_local_id(0) == 0) lock = count = 0;
        SYNC;
        while (atomic_cmpxchg(&lock, 0, 1));
        for (uint r = 0; r < rounds; r++) count += 1;
        atomic_xchg(&lock, 0);
        SYNC;
        a[get_global_id(0)] = count;
    }";
    let case = Case::new(source, &json!({ "global": [8], "local": [4] }));
    let mut journey = Journey::begin(&case.sandbox, "k.json", "cpu");
    let cuts =
        journey.tour(&[1.0, 2.0, 3.0].map(|marks| Case::at(marks * EVERY_MARK)), &["cpu", "cl:0", "ve:emu"]);
    journey.finish();
    assert!(cuts.iter().all(|cut| cut.in_kernel), "{cuts:?}");
    assert_eq!(case.output("journey")[0][..8], [4 * 12; 8]);
}

#[test]
fn so_they_do_if_the_exchange_expects_what_it_has_just_seen() {
    for lock in [
        "do seen = lock; while (atomic_cmpxchg(&lock, seen, seen | 1) != seen || seen & 1)",
        "do seen = lock; while (atomic_cmpxchg(&lock, seen, 1) != 0)",
        "while (atomic_cmpxchg(&lock, seen, seen | 1) != seen) seen = lock & ~1",
    ] {
        let source = format!(
            "kernel void k(PARAMS) {{
                volatile local uint lock, count;
                uint seen = lock = count = 0;
                SYNC; {lock}; count += 1; atomic_and(&lock, ~1); SYNC;
                a[get_global_id(0)] = count;
            }}"
        );
        let case = Case::new(&source, &json!({}));
        Journey::begin(&case.sandbox, "k.json", "cpu").finish();
        assert_eq!(case.output("journey")[0][..64], [16; 64], "{lock}");
    }
}

/// The holder's loop is so long that it gets marks.
#[test]
fn and_if_they_draw_tickets() {
    for (lock, unlock) in [
        (
            "do ticket = served; while (atomic_cmpxchg(&next, ticket, ticket + 1) != ticket)",
            "atomic_inc(&served)",
        ),
        ("ticket = atomic_inc(&next); while (plain != ticket) FENCE", "FENCE; plain = ticket + 1"),
    ] {
        let source = format!(
            "#define FENCE mem_fence(CLK_LOCAL_MEM_FENCE)
            kernel void k(PARAMS) {{
                volatile local uint next, served, count;
                local uint plain;
                uint ticket = plain = next = served = count = 0;
                SYNC; {lock}; for (uint r = 0; r < rounds; r++) count += 1; {unlock}; SYNC;
                a[get_global_id(0)] = count;
            }}"
        );
        let mut case =
            Case::new(&source, &json!({ "global": [16], "local": [4], "args": ["a", "b", 100_000] }));
        case.sandbox.set_env("CLFERRY_STOPS", "");
        Journey::begin(&case.sandbox, "k.json", "cpu").finish();
        assert_eq!(case.output("journey")[0][..16], [400_000; 16], "{lock}");
    }
}

#[test]
fn an_array_beside_a_pointer_and_a_count_of_elements_are_no_addresses() {
    let source = "typedef struct { uint before[4]; global const uint *from; uint top, stack[16]; } Context;
    kernel void k(PARAMS) {
        Context context = {{0}, b + get_global_id(0)};
        global uint *best = 0;
        for (uint r = 0; r < rounds; r++) {
            uint x = context.stack[context.top++] = context.from[r] + context.before[r & 3];
            context.before[x & 3] += context.stack[x % (r + 1)];
            if (!best || b[x % 1024] > *best) best = b + x % 1024;
        }
        a[get_global_id(0)] = context.before[rounds & 3] + (best ? best - b : 0);
    }";
    Case::new(source, &json!({})).tour();
}

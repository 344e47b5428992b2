use super::{Cfg, Liveness, Loops, Shape, Shapes};
use crate::ir::{Op, Query};
use crate::oracle::{kernel, normalized};

use Shape::{Strided, StridedUnlessWrapped, Uniform, Varying};

/// The shape of the value that `body` passes to `SHOW`, with lanes along dimension 0.
fn shape(body: &str) -> Shape {
    let module = normalized(&format!(
        "#define SHOW(x) *(volatile global __typeof__((x) + 0) *)out = (x)
         KERNEL(k) {{ int lid = get_local_id(0), gid = get_global_id(0); {body}; }}"
    ));
    let kernel = kernel(&module, "k");
    let seed =
        |op: &Op| matches!(op, Op::WorkItem(Query::LocalId | Query::GlobalId, 0)).then_some(Strided(1));
    let shapes = Shapes::new(kernel, &Cfg::new(kernel), |inst| seed(&inst.op));
    let shown = kernel.insts.values().find(|inst| matches!(inst.op, Op::Store(access) if access.volatile));
    shapes[shown.unwrap().args[1]]
}

fn assert_shapes(cases: &[(&str, Shape)]) {
    cases.iter().for_each(|&(body, expected)| assert_eq!(shape(body), expected, "{body}"));
}

#[test]
fn strides_pass_through_arithmetic() {
    assert_shapes(&[
        ("SHOW(n - (gid << 2) + lid * 3)", Strided(-1)),
        ("SHOW(gid - lid)", Uniform),
        ("SHOW(gid * n)", Varying),
        ("SHOW(n ? lid : gid + 1)", Strided(1)),
        ("for (int i = lid; i < n; i += 64) SHOW((ulong)(in + i))", Strided(4)),
    ]);
}

#[test]
fn an_extension_is_exact_only_if_no_lane_can_wrap() {
    assert_shapes(&[
        ("SHOW((long)(n * n + lid))", Strided(1)),
        ("SHOW((ulong)((uint)lid * 2 + 1))", Strided(2)),
        ("SHOW((ulong)((uint)lid - n))", StridedUnlessWrapped(1)),
        ("SHOW((ulong)(in + gid))", StridedUnlessWrapped(4)),
        ("SHOW((int)(uchar)lid)", StridedUnlessWrapped(1)),
        ("SHOW((long)gid - (long)lid)", Varying),
    ]);
}

#[test]
fn only_plain_loads_of_shared_memory_are_uniform() {
    assert_shapes(&[
        ("SHOW(in[n] + 1)", Uniform),
        ("SHOW(((volatile global uint *)in)[n] + 1)", Varying),
        ("SHOW(atomic_inc(out))", Varying),
        ("int a[4]; a[lid] = 1; SHOW(a[n])", Varying),
    ]);
}

#[test]
fn control_makes_values_vary() {
    assert_shapes(&[
        ("int x = 1; if (lid) x = in[0]; SHOW(x)", Varying),
        ("int x = 1; if (n) { if (lid) out[1] = 0; x = in[0]; } SHOW(x)", Uniform),
        ("for (int i = 0; i < lid; i++) SHOW(i)", Uniform),
        ("int i = 0; while (in[lid + i]) i++; SHOW(i)", Varying),
        ("int i = 0; while (i < n) { i++; if (in[lid]) continue; out[1] = 0; } SHOW(i)", Uniform),
        ("int i = 0; while (i < n) { i++; if (in[lid]) continue; out[i++] = 0; } SHOW(i)", Varying),
        ("int i = 0; for (; i < n; i++) for (int j = 0; j < lid; j++) out[j] = 0; SHOW(i)", Uniform),
        (
            "int i = 0; for (; i < n; i++) for (int j = 0; j < n; j++) if (in[lid]) goto end; end: SHOW(i)",
            Varying,
        ),
    ]);
}

#[test]
fn loops_nest_and_keep_their_counters_live() {
    let module =
        normalized("KERNEL(k) { for (int i = 0; i < n; i++) for (int j = 0; j < 9; j++) out[j] = 0; }");
    let kernel = kernel(&module, "k");
    let cfg = Cfg::new(kernel);
    let loops = Loops::new(kernel, &cfg);
    let [(_, inner), (id, outer)] = Vec::from_iter(loops.iter())[..] else { panic!("{kernel}") };
    assert_eq!((inner.parent, inner.blocks.len(), outer.parent, outer.exits.len()), (Some(id), 2, None, 1));

    let (&[out, _, n], i) = (kernel.params(), kernel[outer.header].params[0]) else { panic!("{kernel}") };
    assert_eq!(Liveness::new(kernel, &cfg).live_in(inner.header), [out, n, i]);
}

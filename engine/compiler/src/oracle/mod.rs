//! An interpreter of the IR, for tests. It shows what a kernel means without any back end, and so whether
//! a pass has kept that meaning and an analysis has told the truth.

mod launch;
mod machine;

use std::collections::HashMap;

use self::launch::ITEMS;
pub use self::launch::{LOCAL, Launch};
pub use self::machine::Event;
use crate::analysis::{Cfg, Loops, Shape, Shapes};
use crate::ir::{Function, Module, Op, Query, verify_function};
use crate::split::split;
use crate::{Clang, front, pass};

/// `KERNEL(name)` starts a kernel that [`check`] can run, and `OUT(k)` is one of its work-item's 32 results.
const PRELUDE: &str = "
#define KERNEL(name) kernel void name(global uint *out, global const uint *in, int n)
#define LID ((uint)(get_local_id(1) * get_local_size(0) + get_local_id(0)))
#define GID ((uint)get_group_id(0) * 16 + LID)
#define OUT(k) out[GID * 32 + (k)]
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#line 1
";

pub fn imported(source: &str) -> Module {
    front::compile(&Clang::find().unwrap(), &[PRELUDE, source].concat(), "").unwrap()
}

pub fn normalized(source: &str) -> Module {
    let mut module = imported(source);
    pass::normalize(&mut module).unwrap();
    module
}

pub fn kernel<'a>(module: &'a Module, name: &str) -> &'a Function {
    module.kernel(name).unwrap()
}

pub fn count(function: &Function, matches: impl Fn(&Op) -> bool) -> usize {
    Cfg::new(function).values(function).filter(|&value| matches(&function[value].op)).count()
}

/// Takes each kernel through every pass, and asserts that what it writes stays the same.
/// Gives the normalized module.
pub fn check(source: &str) -> Module {
    let original = imported(source);
    let mut module = original.clone();
    pass::normalize(&mut module).unwrap();
    for (_, normal) in module.kernels() {
        let name = &normal.name;
        let expected = Launch::new(&original).run(kernel(&original, name), |_, _| {});
        assert!(expected.iter().any(|&byte| byte != 0), "{name} writes nothing");

        let mut special = normal.clone();
        pass::specialize(&mut special, LOCAL);
        pass::scalarize_memory(&mut special);
        for (stage, function) in [("normalized", normal), ("specialized", &special)] {
            verify_function(&module, function).unwrap();
            assert!(
                run_checking_shapes(&module, function) == expected,
                "{name} changed when {stage}:\n{function}"
            );
            let split = split(&module, function);
            assert!(
                Launch::new(&module).run_split(&split) == expected,
                "{name} changed when {stage} and split"
            );
        }
    }
    module
}

/// The lanes are a row of the group. They are together when they are in the same iteration of every loop.
fn run_checking_shapes(module: &Module, kernel: &Function) -> Vec<u8> {
    let cfg = Cfg::new(kernel);
    let loops = Loops::new(kernel, &cfg);
    let shapes = Shapes::new(kernel, &cfg, |inst| match inst.op {
        Op::WorkItem(Query::LocalId | Query::GlobalId, 0) => Some(Shape::Strided(1)),
        Op::WorkItem(..) => Some(Shape::Uniform),
        _ => None,
    });
    let (mut iterations, mut first_lanes) = (HashMap::<u64, Vec<_>>::new(), HashMap::new());
    Launch::new(module).run(kernel, |item, event| {
        let nest = iterations.entry(item).or_default();
        match event {
            Event::Entered(block) => {
                nest.retain(|&(id, _)| loops.contains(id, block));
                match (loops.headed_by(block), nest.last_mut()) {
                    (Some(id), Some((innermost, count))) if id == *innermost => *count += 1,
                    (entered, _) => nest.extend(entered.map(|id| (id, 0))),
                }
            }
            Event::Computed(value, &[bits]) => {
                let stride = match shapes[value] {
                    Shape::Uniform => 0,
                    Shape::Strided(stride) => stride as u64,
                    _ => return,
                };
                let first =
                    bits.wrapping_sub(stride.wrapping_mul(item % ITEMS)) & kernel[value].ty.elem.mask();
                let agreed = *first_lanes.entry((item / LOCAL[0], value, nest.clone())).or_insert(first);
                assert_eq!(first, agreed, "{value} is not {:?} in {kernel}", shapes[value]);
            }
            Event::Computed(..) => {}
        }
    })
}

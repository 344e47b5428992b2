use std::sync::Arc;
use std::time::Instant;

use clferry_compiler::Clang;
use clferry_mutation::try_inputs;
use clferry_protocol::wire::Space;
use clferry_protocol::{AllocationId, Arg, Launch, ProgramId, Range, View, Work};

use super::*;
use crate::device::{DeviceKind, discover, transfer};
use crate::launch::{Departure, Launcher};

const OUT: View = View { allocation: AllocationId(0), offset: 0, size: 4 };

fn toolchain() -> Toolchain {
    Toolchain::new(Clang::find().unwrap(), None)
}

fn launcher(kind: DeviceKind) -> Arc<Launcher> {
    let mut devices = discover().devices.iter().filter(|device| device.platform != "Oclgrind");
    let device = crate::device::open(devices.find(|device| device.kind == kind).unwrap()).unwrap();
    device.allocate(OUT.allocation, OUT.size).unwrap();
    Launcher::new(device, Ok(toolchain())).unwrap()
}

fn serve(request: &Build) -> Result<Product, BuildFailure> {
    Builder { toolchain: Ok(&toolchain()), driver: &**launcher(DeviceKind::Cpu).device() }.build(request)
}

fn request(source: &str, options: &str, only_compile: bool) -> Build {
    let header = "#pragma once\ninline int twice(int x) { return 2 * x; }";
    let headers = vec![("lib/twice.h".into(), header.into())];
    Build::Source {
        source: source.into(),
        options: options.into(),
        folder: b"/".into(),
        headers,
        only_compile,
    }
}

fn executable(source: &str, options: &str) -> Executable {
    serve(&request(source, options, false)).unwrap().executable.unwrap()
}

fn complaint(request: &Build) -> String {
    match serve(request).err().unwrap() {
        BuildFailure::Rejected { log } => log,
        failure => format!("{failure:?}"),
    }
}

/// Runs one work-item with [`OUT`] before its other arguments, and gives what it leaves there.
fn run(launcher: &Arc<Launcher>, program: u32, kernel: &str, more: &[Arg]) -> Result<i32, DeviceError> {
    let range = Range { dimensions: 1, offset: [0; 3], global: [1; 3], local: None };
    let args = [&[Arg::Buffer(OUT)], more].concat();
    let launch = Launch { program: ProgramId(program), kernel: kernel.into(), range, args };
    match launcher.submit(crate::device::Queue::Main, &Work::Launch(launch))? {
        Departure::Whole(pending) => drop(pending.wait()?),
        Departure::Flight(mut flight) => {
            while flight.reap(Instant::now())?.is_none() {
                flight.feed(None)?;
            }
        }
    }
    let mut word = [0; 4];
    transfer::read(&**launcher.device(), OUT, &mut word).map(|_| i32::from_le_bytes(word))
}

#[test]
fn options_and_diagnostics_follow_the_specification() {
    let warns = "\n#warning mind\nkernel void k() {}";
    let log = |options| serve(&request(warns, options, false)).unwrap().log;
    assert!(log("-cl-nv-verbose -O3").starts_with("<source>:2:2: warning: mind"));
    assert_eq!(log("-Werror -w"), "");
    for (source, options, expected) in [
        (warns, "-Werror", "<source>:2:2: error: mind"),
        ("", "-cl-none", "`-cl-none` is no option"),
        ("", "-create-library", "is no option"),
        ("", "-cl-std=CL1.5", "has OpenCL C 1.2"),
        ("global int shared;", "-cl-std=CL2.0", "<source>:1:12: error"),
        ("#define H \"none.h\"\n#include H", "", "<source>:2:10: fatal error: 'none.h' file not found"),
        ("", "-D", "lacks its value"),
        ("#include \"lib/twice.h\"\nint f() { return y; }", "", "<source>:2:18: error"),
        ("int f(void);\nkernel void k(global int *p) { *p = f(); }", "", "<source>:2: error: a use of `f`"),
    ] {
        let complaint = complaint(&request(source, options, false));
        assert!(complaint.contains(expected), "{complaint}");
    }
    let macros = "#if __OPENCL_VERSION__ == 120 && __OPENCL_C_VERSION__ == 120 && __FAST_RELAXED_MATH__ \
        && !__IMAGE_SUPPORT__ && cl_khr_fp64 && !cl_khr_fp16\nkernel void k() {}\n#endif";
    assert_eq!(executable(macros, "-cl-fast-relaxed-math").kernels.len(), 1);
}

#[test]
fn a_header_that_a_macro_names_goes_into_the_binary() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("first.h"), "#define NEXT <lib/twice.h>\n#include NEXT").unwrap();
    let source = "#define QUOTE(x) #x\n#define PATH(x) QUOTE(x)\n#if 0\n#include NOTHING\n#endif
        #include PATH(HERE/first.h)\nkernel void k(global int *p) { *p = twice(1); }";
    let binary =
        serve(&request(source, &format!("-DHERE={}", folder.path().display()), true)).unwrap().binary;
    drop(folder);
    let loaded = serve(&Build::Binary { binary, options: String::new() }).unwrap();
    assert_eq!(loaded.executable.unwrap().kernels.len(), 1);
}

#[test]
fn an_identity_follows_behaviour_and_nothing_else() {
    let source = "constant int table[] = {1, T}; int f(int x) { return table[x] + F; }
        kernel void k(global int *p) { *p = f(*p); }";
    let identity = |before: &str, options| {
        executable(&format!("{before}{source}"), options).kernels.pop().unwrap().identity
    };
    let plain = identity("", "-DT=2 -DF=3");
    let others =
        "constant int r7[] = {0, 9}; kernel void j(global int *p) { *p = r7[*p]; }\n#line 70 \"b\"\n";
    assert_eq!(identity(others, "-DT=1+1 -DF=3 -DX -cl-mad-enable"), plain);
    for options in ["-DT=4 -DF=3", "-DT=2 -DF=4", "-DT=2 -DF=3 -cl-denorms-are-zero"] {
        assert_ne!(identity("", options), plain, "{options}");
    }
}

#[test]
fn linked_units_stay_apart_and_keep_their_argument_info() {
    let common = "#include \"lib/twice.h\"\nstatic int own(void) { return twice(N); }\n";
    let object = |rest, options| serve(&request(&format!("{common}{rest}"), options, true)).unwrap().binary;
    let callee = object("constant int base = 100; int other(void) { return own(); }", "-DN=1");
    let caller = object(
        "typedef struct { char c; union { short s; int3 v; } u; } pair; extern constant int base; int other(void);
         kernel __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(uint4)))
         void k(global int *out, global volatile uint *restrict in, pair p) { *out = base + own() + other(); }",
        "-DN=10",
    );
    let link = |binaries: &[&Vec<u8>], options: &str| Build::Link {
        binaries: binaries.iter().copied().cloned().collect(),
        options: options.into(),
    };
    assert!(complaint(&link(&[&caller], "")).contains("not defined"));
    assert!(complaint(&link(&[&caller, &callee, &callee], "")).contains("multiply defined"));
    let library = serve(&link(&[&callee], "-create-library")).unwrap().binary;
    assert_eq!(BinaryKind::of(&library), Some(BinaryKind::Library));
    let mut binary = serve(&link(&[&caller, &library], "")).unwrap().binary;
    let load = |binary: &[u8]| serve(&Build::Binary { binary: binary.into(), options: String::new() });
    let Executable { text, kernels } = load(&binary).unwrap().executable.unwrap();

    assert_eq!(kernels[0].attributes, "reqd_work_group_size(1,1,1) vec_type_hint(uint4)");
    let [out, input, pair] = &kernels[0].params[..] else { panic!("{kernels:?}") };
    assert!(out.may_write && !input.may_write && input.is_volatile && input.is_restrict);
    assert_eq!((&*input.name, &*input.type_name, input.space), ("in", "uint*", Space::Global));
    assert_eq!((&*pair.type_name, pair.bytes, &pair.padding[..]), ("pair", Some(32), &[1..16, 28..32][..]));
    let cpu = launcher(DeviceKind::Cpu);
    cpu.build(ProgramId(0), &text).unwrap();
    assert_eq!(run(&cpu, 0, "k", &[Arg::Buffer(OUT), Arg::Value(vec![0; 32])]), Ok(122));

    let digit = binary.iter().rposition(|&byte| byte == b'1').unwrap();
    binary[digit] = b'2';
    assert_eq!(load(&binary).err(), Some(BuildFailure::Binary));
}

#[test]
fn a_damaged_binary_is_refused_or_built() {
    let (toolchain, cpu) = (toolchain(), launcher(DeviceKind::Cpu));
    let unit = Program { source: "kernel void k(global int *p) { *p = N; }".into(), options: "-DN=7".into() };
    let valid = binary::write(BinaryKind::Object, std::slice::from_ref(&unit));
    try_inputs(12, |mutator| {
        let (mut binary, mut units) = (valid.clone(), serde_json::json!([unit]));
        if mutator.below(3) == 0 {
            mutator.bytes(&mut binary);
            assert!(binary == valid || binary::read(&binary).is_err());
        } else {
            mutator.json(&mut units);
            binary = binary::seal(BinaryKind::Object, &units.to_string());
        }
        let request = match mutator.below(2) {
            0 => Build::Binary { binary, options: String::new() },
            _ => Build::Link { binaries: vec![binary], options: String::new() },
        };
        let built = Builder { toolchain: Ok(&toolchain), driver: &**cpu.device() }.build(&request);
        built.inspect(|product| assert!(binary::read(&product.binary).is_ok())).is_ok()
    });
}

#[test]
fn what_the_compiler_cannot_take_is_left_to_a_driver() {
    let source = "kernel void good(global int *p) { *p = 7; }
        kernel void odd(global int *p) { *p = __builtin_bitreverse32(*p) >> 29; }";
    let Executable { text, kernels } = executable(source, "");
    let (cpu, driver) = (launcher(DeviceKind::Cpu), launcher(DeviceKind::Other));
    for launcher in [&cpu, &driver] {
        launcher.build(ProgramId(0), &text).unwrap();
        assert_eq!(run(launcher, 0, "good", &[]), Ok(7));
    }
    assert_eq!(run(&driver, 0, "odd", &[]), Ok(7));
    assert!(run(&cpu, 0, "odd", &[]).unwrap_err().to_string().contains("<source>:2: clferry's compiler"));

    let without_clang = Builder { toolchain: Err("no clang"), driver: &**driver.device() };
    let described = without_clang.build(&request(source, "", false)).unwrap().executable.unwrap().kernels;
    assert!(described.contains(&kernels[1]), "{described:?}");
}

#[test]
fn a_null_buffer_reaches_a_stoppable_kernel_whose_twin_is_forgotten() {
    let source = "kernel void k(global int *out, global int *maybe) {
        for (*out = 27; *out != 1; maybe = maybe ? out : maybe) *out = *out & 1 ? 3 * *out + 1 : *out / 2;
        *out = maybe ? 1 : -1;
    }";
    let text = executable(source, "").text;
    for kind in [DeviceKind::Cpu, DeviceKind::Other, DeviceKind::Ve] {
        let launcher = launcher(kind);
        (0..2).for_each(|id| launcher.build(ProgramId(id), &text).unwrap());
        assert_eq!(run(&launcher, 0, "k", &[Arg::Buffer(View::NULL)]), Ok(-1), "{kind:?}");
        launcher.forget(ProgramId(1));
        assert_eq!(run(&launcher, 0, "k", &[Arg::Buffer(OUT)]), Ok(1));
        assert!(launcher.has(ProgramId(0)) && !launcher.has(ProgramId(1)));
        assert!(run(&launcher, 1, "k", &[Arg::Buffer(OUT)]).is_err());
        assert_eq!(launcher.itineraries().len(), 1);
        launcher.expect(&launcher.itineraries()[0]).unwrap();
        launcher.forget(ProgramId(0));
        assert!(launcher.itineraries().is_empty());
    }
}

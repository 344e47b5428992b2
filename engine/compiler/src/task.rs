//! Tasks are plain C functions. clferry reads their signatures, and gives each an entry that any device can call.

use std::fs;
use std::process::Command;

use crate::interface::TypeReader;
use crate::metadata::Metadata;
use crate::{Clang, CompileError, Interface, Kernel, Param, ParamKind, Scalar, Type, clang, options};

/// Static functions too, since their entries are in the same file. `__OPTIMIZE__` would bring libc's inline ones.
const EMIT_MODULE: [&str; 10] = [
    "-xc",
    "-D_OPENMP=201511",
    "-S",
    "-emit-llvm",
    "-O0",
    "-g",
    "-femit-all-decls",
    "-Wno-everything",
    "-fno-color-diagnostics",
    "-fno-crash-diagnostics",
];

/// Stands in where clang has no OpenMP. Functions need no declaration, as only signatures are read.
const OMP_H: &str = "typedef struct { void *unused[2]; } omp_lock_t, omp_nest_lock_t;\n\
    typedef enum { omp_sched_static = 1, omp_sched_dynamic, omp_sched_guided, omp_sched_auto } omp_sched_t;\n";

/// On `cpu`, the real one would end the run's process with the task's status, which may be that of success.
const EXIT: &str = "#ifndef __NEC__\nvoid exit(int status) { __builtin_trap(); }\n#endif\n";

/// The functions of a self-contained C `source` that can be tasks: they give nothing, and take numbers and pointers.
pub fn read_interface(clang: &Clang, source: &str, options: &str) -> Result<Interface, CompileError> {
    let failed = |error: std::io::Error| clang.failed(error.to_string());
    let headers = tempfile::tempdir().map_err(failed)?;
    fs::write(headers.path().join("omp.h"), OMP_H).map_err(failed)?;
    let mut command = Command::new(clang.path());
    command.args(EMIT_MODULE).args(definitions(options)).arg("-idirafter").arg(headers.path());
    let output =
        clang::communicate(command.args(["-o", "-", "-"]).current_dir("/"), source).map_err(failed)?;
    let module = clang.interpret(&output)?;
    let metadata = Metadata::of(&module);
    let defines = module.lines().filter(|line| line.starts_with("define "));
    Ok(Interface {
        kernels: defines.filter_map(|define| function(&metadata, define)).collect(),
        uses_doubles: false,
    })
}

fn function(metadata: &Metadata, define: &str) -> Option<Kernel> {
    let function = metadata.attached(define, "!dbg")?;
    let types = metadata.follow(&metadata.follow(&function, "type")?, "types")?;
    let (&"null", params) = types.items.split_first()? else { return None };
    let names = metadata.argument_names(define)?;
    let param = |(index, &reference): (usize, &&str)| {
        let (mut types, name) =
            (TypeReader::new(metadata), names.get(&(index as u64 + 1)).cloned().unwrap_or_default());
        match types.read(reference)? {
            ty @ Type::Scalar(_) => Some(Param { name, kind: ParamKind::Value, ty }),
            _ if types.is_pointer(reference) => {
                Some(Param { name, kind: ParamKind::Global, ty: types.pointee(reference)? })
            }
            _ => None,
        }
    };
    Some(Kernel {
        name: function.name()?,
        params: params.iter().enumerate().map(param).collect::<Option<_>>()?,
        required_group: None,
    })
}

/// Of a workload's build options, those that a C compiler is given: `-D` and `-U`.
pub fn definitions(options: &str) -> Vec<String> {
    let words = options::split(options).filter_map(|option| option.for_clang().map(String::from));
    words.filter(|word| word.starts_with("-D") || word.starts_with("-U")).collect()
}

/// Of a task's entry, which takes the address of its arguments: each in the low bytes of a 64-bit word.
pub fn symbol(task: &str) -> String {
    format!("clferry_task_{task}")
}

/// The source, followed by an entry for each function of the interface.
pub fn with_entries(source: &str, interface: &Interface) -> String {
    let entry = |Kernel { name, params, .. }: &Kernel| {
        let args = params
            .iter()
            .enumerate()
            .map(|(index, param)| format!("*({} *)(clferry_args + {index})", c_type(param)));
        let (symbol, args) = (symbol(name), Vec::from_iter(args).join(", "));
        format!("unsigned long {symbol}(unsigned long *clferry_args) {{ {name}({args}); return 0; }}\n")
    };
    format!("{source}\n{EXIT}{}", String::from_iter(interface.kernels.iter().map(entry)))
}

fn c_type(param: &Param) -> String {
    match (param.kind, &param.ty) {
        (ParamKind::Value, Type::Scalar(Scalar::Char)) => "signed char".into(),
        (ParamKind::Value, Type::Scalar(scalar)) => {
            scalar.name().strip_prefix('u').map_or(scalar.name().into(), |rest| format!("unsigned {rest}"))
        }
        _ => "void *".into(),
    }
}

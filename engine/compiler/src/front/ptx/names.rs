//! What kernels are called: in the source, in PTX and in OpenCL C.

/// OpenCL C's own words that CUDA leaves free or lets a kernel overload.
const RESERVED: &str = include_str!("reserved.txt");
const RESERVED_STARTS: [&str; 14] = [
    "as_",
    "async_work_",
    "atom_",
    "atomic_",
    "cl_",
    "clferry",
    "CLK_",
    "convert_",
    "fast_",
    "half_",
    "native_",
    "vload",
    "vstore",
    "_",
];

/// The name in OpenCL C, and so in a run, of the kernel that a workload calls `name`. Most stay as they are, but
/// `dot`, `kernel` and mangled names get `ptx_` before them.
pub fn kernel_name(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let is_type = crate::Type::named(&name).size() > 0;
    let is_reserved = RESERVED.split_whitespace().any(|word| word == name)
        || RESERVED_STARTS.iter().any(|start| name.starts_with(start));
    if is_type || is_reserved { format!("ptx_{name}") } else { name }
}

/// A C++ symbol without its namespaces, template arguments and parameters. Any other stands for itself.
pub fn unmangled(symbol: &str) -> &str {
    let Some(mangled) = symbol.strip_prefix("_Z") else { return symbol };
    let (mut rest, is_nested) = mangled.strip_prefix('N').map_or((mangled, false), |rest| (rest, true));
    let mut name = symbol;
    while let Some((part, after)) = counted(rest.strip_prefix('L').unwrap_or(rest)) {
        (name, rest) = (part, if is_nested { after } else { "" });
    }
    name
}

/// Splits `5sgemmPKf` into `sgemm` and `PKf`.
fn counted(text: &str) -> Option<(&str, &str)> {
    let (length, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    rest.split_at_checked(length.parse().ok().filter(|&length| length > 0)?)
}

/// Compilers call a parameter `KERNEL_param_2`.
pub fn param_name(symbol: &str) -> &str {
    symbol.rfind("_param_").map_or(symbol, |at| &symbol[at + 1..])
}

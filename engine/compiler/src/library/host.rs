//! The functions that kernels leave to the `libm` crate. The system's own would differ between machines.

/// The address of an `extern "C"` function. A slice of these is laid out as C's array of pointers.
#[derive(Clone, Copy)]
#[repr(C)]
pub union HostFunction {
    unary: extern "C" fn(f64) -> f64,
    binary: extern "C" fn(f64, f64) -> f64,
}

macro_rules! host_functions {
    ($($arity:ident $name:ident($($param:ident),*) = $body:expr;)*) => {
        /// What `Op::Host` indexes. All take and give doubles.
        pub static HOST_FUNCTIONS: &[HostFunction] = &[$({
            extern "C" fn $name($($param: f64),*) -> f64 {
                $body
            }
            HostFunction { $arity: $name }
        }),*];

        /// The name and the number of parameters of each.
        const SIGNATURES: &[(&str, usize)] =
            &[$((stringify!($name), [$(stringify!($param)),*].len())),*];
    };
}

host_functions! {
    unary sin(x) = libm::sin(x);
    unary cos(x) = libm::cos(x);
    unary tan(x) = libm::tan(x);
    unary erf(x) = libm::erf(x);
    unary erfc(x) = libm::erfc(x);
    unary lgamma(x) = libm::lgamma(x);
    unary tgamma(x) = libm::tgamma(x);
    binary fmod(x, y) = libm::fmod(x, y);
    binary remainder(x, y) = libm::remainder(x, y);
    binary quotient(x, y) = f64::from(libm::remquo(x, y).1 % 128);
}

/// The library's OpenCL C calls each by its name after this.
const PREFIX: &str = "__clferry_";

pub(super) fn declarations() -> String {
    let declare = |&(name, params)| {
        format!("PRIMITIVE double {PREFIX}{name}({});\n", vec!["double"; params].join(", "))
    };
    SIGNATURES.iter().map(declare).collect()
}

/// C's libm has each under this name, except for `quotient`.
pub fn host_name(index: u16) -> &'static str {
    SIGNATURES.get(usize::from(index)).map_or("", |&(name, _)| name)
}

pub(super) fn index_of(name: &str, params: usize) -> Option<u16> {
    let wanted = (name.strip_prefix(PREFIX)?, params);
    SIGNATURES.iter().position(|&signature| signature == wanted).map(|index| index as u16)
}

//! Checks the options that a program passes to OpenCL.

use crate::options;

const LINKER_FLAGS: [&str; 6] = [
    "-cl-denorms-are-zero",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-no-signed-zeroes",
    "-cl-no-signed-zeros",
    "-cl-unsafe-math-optimizations",
];

/// How the options begin that tune some vendor's compiler. They are dropped.
const VENDORS_OPTIONS: [&str; 12] = [
    "-cl-nv-",
    "-nv-",
    "-cl-intel-",
    "-cl-amd-",
    "-cl-arm-",
    "-cl-qcom-",
    "-cl-no-subgroup-ifp",
    "-save-temps",
    "-O",
    "-W",
    "-f",
    "-g",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Compile,
    Link,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Warnings {
    #[default]
    Shown,
    Hidden,
    Fatal,
}

#[derive(Debug, Default)]
pub struct Options {
    /// Those that a compiler is to get. Every driver takes them.
    pub kept: String,
    pub warnings: Warnings,
    pub creates_library: bool,
}

impl Options {
    /// Or what is wrong with them.
    pub fn parse(text: &str, step: Step) -> Result<Self, String> {
        let (mut this, mut kept, mut enables_link_options) = (Self::default(), Vec::new(), false);
        for option in options::split(text) {
            match (option.plain(), step) {
                ("-w", _) => this.warnings = Warnings::Hidden,
                ("-Werror", _) if this.warnings == Warnings::Shown => this.warnings = Warnings::Fatal,
                ("-create-library", Step::Link) => this.creates_library = true,
                ("-enable-link-options", Step::Link) => enables_link_options = true,
                (flag, Step::Link) if LINKER_FLAGS.contains(&flag) => {}
                // There is always argument info, and NVIDIA's compiler can fail when asked for it.
                ("-cl-kernel-arg-info" | "-cl-uniform-work-group-size" | "", _) => {}
                (flag, _) if VENDORS_OPTIONS.iter().any(|start| flag.starts_with(start)) => {}
                // Programs pass the compiler's options to the linker too, and drivers let them.
                (_, Step::Link) if option.for_clang().is_some() || option.include_folder().is_some() => {}
                ("-cl-std=CL1.0" | "-cl-std=CL1.1" | "-cl-std=CL1.2", _) => kept.push(option.typed),
                // The C++ bindings ask for this whatever the device has. What needs more than 1.2 then fails to compile.
                ("-cl-std=CL2.0" | "-cl-std=CL3.0", _) => {}
                (flag, _) if flag.starts_with("-cl-std=") => {
                    return Err(format!("`{flag}`: this platform has OpenCL C 1.2"));
                }
                ("-cl-fast-relaxed-math", _) => kept.extend([option.typed, "-D__FAST_RELAXED_MATH__=1"]),
                (flag @ ("-D" | "-U" | "-I"), _) => return Err(format!("`{flag}` lacks its value")),
                _ if option.for_clang().is_some() || option.include_folder().is_some() => {
                    kept.push(option.typed);
                }
                _ => return Err(format!("`{}` is no option of OpenCL", option.typed)),
            }
        }
        if enables_link_options && !this.creates_library {
            return Err("`-enable-link-options` needs `-create-library`".into());
        }
        Ok(Self { kept: kept.join(" "), ..this })
    }
}

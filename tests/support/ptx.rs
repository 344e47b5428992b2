//! OpenCL C to PTX, by clang and libclc.

use super::Sandbox;

const TO_PTX: &str = "-w --target=nvptx64--nvidiacl -cl-std=CL1.2 -S \
                      -Xclang -mlink-builtin-bitcode -Xclang /usr/lib/clc/nvptx64--nvidiacl.bc";

impl Sandbox {
    /// Makes `NAME.ptx` of `NAME.cl`. `clang` is a command with its options, such as `clang -O2`.
    #[track_caller]
    pub fn compile_to_ptx(&self, clang: &str, name: &str) {
        self.shell(&format!("{clang} {TO_PTX} {name}.cl -o {name}.ptx")).wait().exits(0);
    }
}

fn main() {
    // The loader has functions of the same names, and the library's threads outlive a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}

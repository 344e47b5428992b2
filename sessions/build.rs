//! `include_dir!` does not tell cargo which folder it read.

fn main() {
    println!("cargo::rerun-if-changed=../assets/drills");
}

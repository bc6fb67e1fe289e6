//! `include_dir!` does not notice a new file.

fn main() {
    println!("cargo::rerun-if-changed=scenarios");
    println!("cargo::rerun-if-changed=proofs");
}

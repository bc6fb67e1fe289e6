//! Embeds the scenarios and the proofs, so that an installed `check` needs no files.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let folder = |name| PathBuf::from(env::var_os(name).expect("cargo sets it"));
    let (package, out) = (folder("CARGO_MANIFEST_DIR"), folder("OUT_DIR"));
    for (name, ending) in [("scenarios", "toml"), ("proofs", "json")] {
        println!("cargo::rerun-if-changed={name}");
        fs::write(out.join(format!("{name}.rs")), table(&package.join(name), ending)?)?;
    }
    Ok(())
}

/// A slice of each file's stem and bytes, as Rust source.
fn table(folder: &Path, ending: &str) -> io::Result<String> {
    let mut rows = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        if path.extension().is_some_and(|it| it == ending) && !stem.starts_with('.') {
            rows.push(format!("({stem:?}, b\"{}\"),\n", fs::read(&path)?.escape_ascii()));
        }
    }
    rows.sort();
    Ok(format!("&[\n{}]", rows.concat()))
}

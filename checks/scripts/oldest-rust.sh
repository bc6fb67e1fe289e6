#!/usr/bin/env bash
# Checks that the workspace compiles with its `rust-version`, and that the README states that one.
set -euo pipefail
cd "$(dirname "$0")/../.."
version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
grep -q "Rust $version or later" README.md || { echo "README.md must say Rust $version"; exit 1; }

folder=$PWD/target/rust-$version
if command -v micromamba >/dev/null; then
    [ -x "$folder/bin/cargo" ] ||
        micromamba create --yes --quiet --prefix "$folder" --channel conda-forge "rust=$version"
    run=(micromamba run --prefix "$folder")
else
    run=(rustup run --install "$version")
fi
"${run[@]}" rustc --version | grep "^rustc $version"
"${run[@]}" cargo check --quiet --workspace --locked --target-dir "$folder-target"

#!/usr/bin/env bash
# Installs `check` from this repository's git URL and from packages built here, and runs each in
# an empty folder.
set -euo pipefail
cd "$(dirname "$0")/../.."
export CARGO_TARGET_DIR=$PWD/target/install
# Quicker to build. A package does not carry the workspace's profile, so the two builds share their
# dependencies only if both go without its overflow checks.
export CARGO_PROFILE_RELEASE_OPT_LEVEL=1 CARGO_PROFILE_RELEASE_OVERFLOW_CHECKS=false
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# suite_passes ROOT
suite_passes() {
    mkdir "$1/empty"
    (cd "$1/empty" && "$1/bin/check" | tail -n 1)
}

cargo install --quiet --locked --git "file://$PWD" --root "$scratch/git" reckon-check
suite_passes "$scratch/git"

cargo package --quiet --workspace --no-verify
for package in "$CARGO_TARGET_DIR"/package/*.crate; do
    tar -xzf "$package" -C "$scratch"
done
# The packages name each other by version, and are in no registry.
patches=()
for folder in "$scratch"/reckon-[a-z]*; do
    name=$(basename "${folder%-*}")
    [ "$name" = reckon-check ] || patches+=(--config "patch.crates-io.$name.path='$folder'")
done
cargo install --quiet "${patches[@]}" --path "$scratch"/reckon-check-* --root "$scratch/package"
suite_passes "$scratch/package"

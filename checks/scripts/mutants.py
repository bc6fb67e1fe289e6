#!/usr/bin/env python3
"""Measures how many of cargo-mutants' mutants the checker catches. See docs/figures.md.

A rebuild for each mutant would take hours. So all go into one copy of the sources, each as a
second body of its function, and the variable MUTANT chooses among them when the checker starts.
"""

import argparse
import json
import os
import random
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "target" / "mutants"
TREE = WORK / "tree"

IN_SCOPE = re.compile(r"model/protocol/src/(master|allocator|agent|provider|owner)\b")
# Two functions only word a complaint, and only flaws call `replace_total`.
LEFT_OUT = re.compile(r"replace (failed_in|invalid) |\breplace_total\b")

SWITCH = """
static MUTANT: std::sync::LazyLock<Option<usize>> =
    std::sync::LazyLock::new(|| std::env::var("MUTANT").ok()?.parse().ok());
"""
# A mutant that only makes a search or a handler endless is stopped, and does not count as caught.
SAFETY = ["target/debug/check", "safety", "--max-states", "5000000", "--json"]
PATIENCE_SECONDS = 90

Mutant = dict[str, Any]


def candidates(listed: list[Mutant], seed: int) -> list[Mutant]:
    chosen = [
        mutant
        for mutant in sorted(listed, key=lambda mutant: str(mutant["name"]))
        if IN_SCOPE.match(mutant["file"]) and not LEFT_OUT.search(mutant["name"])
    ]
    random.Random(seed).shuffle(chosen)
    return [mutant | {"number": number} for number, mutant in enumerate(chosen)]


def offsets(source: str, span: dict[str, dict[str, int]]) -> tuple[int, int]:
    lines = source.splitlines(keepends=True)
    start, end = (
        sum(map(len, lines[: at["line"] - 1])) + at["column"] - 1
        for at in (span["start"], span["end"])
    )
    return start, end


def body_of(source: str, function: dict[str, Any]) -> tuple[int, int]:
    """What is between its braces. As rustfmt lays it out, the first of them ends a line."""
    start, end = offsets(source, function["span"])
    return source.index("{\n", source.index("fn ", start)) + 1, end - 1


def with_mutants(file: str, mutants: list[Mutant]) -> str:
    """The file, with each mutated body on a line of its own before the real one."""
    source = (ROOT / file).read_text()
    by_body = defaultdict(list)
    # One in a constant cannot be switched, and so survives.
    for mutant in (mutant for mutant in mutants if mutant["function"]):
        by_body[body_of(source, mutant["function"])].append(mutant)
    result = source
    for (start, end), group in sorted(by_body.items(), reverse=True):
        real = source[start:end]
        head, branch, tail = "", "return { BODY };", real
        if "impl Iterator" in group[0]["function"]["return_type"]:
            # All its bodies must return one type.
            head = f"let mut items: Vec<_> = {{ {real} }}.collect();"
            branch, tail = "items = { BODY }.collect();", "items.into_iter()"
        for mutant in group:
            first, last = offsets(source, mutant["span"])
            changed = source[start:first] + mutant["replacement"] + source[last:end]
            changed = re.sub(r"^\s*//.*$", "", changed, flags=re.MULTILINE).replace("\n", " ")
            switch = f"*crate::MUTANT == Some({mutant['number']})"
            head += f"\nif {switch} {{ {branch.replace('BODY', changed)} }}"
        result = f"{result[:start]}{head}\n{tail}{result[end:]}"
    return result


def write_tree(mutants: list[Mutant]) -> None:
    """A file that is as it should be is left alone, so that its build stays fresh."""
    names = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT)
    for name in names.decode().splitlines():
        content, copy = (ROOT / name).read_bytes(), TREE / name
        if own := [mutant for mutant in mutants if mutant["file"] == name]:
            content = with_mutants(name, own).encode()
        if name == "model/protocol/src/lib.rs":
            content = b"#![allow(warnings)]\n" + content + SWITCH.encode()
        if not copy.exists() or copy.read_bytes() != content:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)


def rejected() -> set[int]:
    """The mutants on whose lines the compiler finds an error."""
    command = ["cargo", "check", "--package=reckon-protocol", "--message-format=json"]
    done = subprocess.run(command, cwd=TREE, check=False, capture_output=True, text=True)
    numbers = set()
    for message in (json.loads(line).get("message") for line in done.stdout.splitlines()):
        for span in message["spans"] if message and message["level"] == "error" else []:
            lines = " ".join(part["text"] for part in span["text"] if span["is_primary"])
            numbers |= {int(number) for number in re.findall(r"MUTANT == Some\((\d+)", lines)}
    if done.returncode != 0 and not numbers:
        raise SystemExit(f"the sources do not compile; run `cargo check` in {TREE}")
    return numbers


def viable(mutants: list[Mutant]) -> list[Mutant]:
    while True:
        write_tree(mutants)
        numbers = rejected()
        if not numbers:
            return mutants
        mutants = [mutant for mutant in mutants if mutant["number"] not in numbers]


def complaint(number: int | None) -> str | None:
    """The violation or the missing witness that the checker reports, if any."""
    environment = os.environ | {"MUTANT": str(number)}
    try:
        done = subprocess.run(
            SAFETY,
            check=False,
            cwd=TREE,
            env=environment,
            capture_output=True,
            timeout=PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return None
    if done.returncode != 1:
        return None
    problem = next(it for it in json.loads(done.stdout)["problems"] if not it["incomplete"])
    return f"{problem['name']}: {problem['message']}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--size", type=int, default=150, help="how many viable mutants")
    parser.add_argument("--only", type=int, nargs="+", help="try just these numbers of the sample")
    arguments = parser.parse_args()

    command = ["cargo", "mutants", "--list", "--json", "--package=reckon-protocol"]
    listed = json.loads(subprocess.check_output(command, cwd=ROOT))
    pool = viable(candidates(listed, arguments.seed))
    sample = pool[: arguments.size]
    write_tree(sample)
    build = ["cargo", "build", "--package=reckon-check", "--target-dir=target"]
    subprocess.run(build, cwd=TREE, check=True)
    if baseline := complaint(None):
        raise SystemExit(f"the checker fails without a mutant: {baseline}")

    sample = [it for it in sample if not arguments.only or it["number"] in arguments.only]
    caught = 0
    for mutant in sample:
        found = complaint(mutant["number"])
        caught += found is not None
        fate = f"caught by {found}" if found else "SURVIVED"
        print(f"{mutant['number']} {mutant['name']}\n    {fate}", flush=True)
    print(f"caught {caught} of {len(sample)} ({caught / len(sample):.1%}); {len(pool)} are viable")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Measures how many mutants of the handlers the checker catches. See docs/mutation.md."""

import argparse
import json
import random
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "target" / "mutants"
TREE = WORK / "tree"
RESULTS = WORK / "results.json"

IN_SCOPE = re.compile(r"model/protocol/src/(master|allocator|agent|provider|owner)\b")
FORMATS_TEXT = re.compile(r"display\.rs|replace (failed_in|invalid) ")
FLAW_FUNCTIONS = re.compile(
    r"\b(abandon_task|rescind_one_copy|replaces_at_once|replace_total"
    r"|quota_sorter_misses|lacks_surplus|withdrawn)\b"
)
# A switch, or a variable that is false or unused unless one is on.
FLAW_WORDS = re.compile(
    r"Flaw::|\b(at_once|keeps_view|overtakes|omits_pending|misses|holds_it|is_unchanged"
    r"|is_new_role|replaced)\b"
)

Mutant = dict[str, Any]


def lines_serving_flaws(source: str) -> set[int]:
    """Lines that name a switch, and the blocks that run only with one on."""
    serving: set[int] = set()
    closing = None
    for number, line in enumerate(source.splitlines(), 1):
        if closing is not None or FLAW_WORDS.search(line):
            serving.add(number)
        guard = re.match(r"(\s*)if config\.has\(", line)
        if closing is None and guard:
            closing = guard[1] + "}"
        elif closing is not None and line.startswith(closing):
            closing = None
    return serving


def serves_a_flaw(mutant: Mutant) -> bool:
    if FLAW_FUNCTIONS.search((mutant["function"] or {}).get("function_name", "")):
        return True
    lines = lines_serving_flaws((TREE / mutant["file"]).read_text())
    return mutant["genre"] != "FnValue" and mutant["span"]["start"]["line"] in lines


def all_mutants() -> list[Mutant]:
    command = ["cargo", "mutants", "--list", "--json", "--no-shuffle", "--package=reckon-protocol"]
    listed: list[Mutant] = json.loads(subprocess.check_output(command, cwd=TREE))
    return listed


def candidates(mutants: list[Mutant], seed: int) -> list[str]:
    names = sorted(
        mutant["name"]
        for mutant in mutants
        if IN_SCOPE.match(mutant["file"])
        and not FORMATS_TEXT.search(mutant["name"])
        and not serves_a_flaw(mutant)
    )
    random.Random(seed).shuffle(names)
    return names


def fate_of(name: str, mutants: list[Mutant]) -> str:
    """Caught, missed, timeout or unviable."""
    # A shard of one picks the mutant, since `--re` lets some other kinds through.
    position = [mutant["name"] for mutant in mutants].index(name)
    command = ["cargo", "mutants", "--in-place", "--baseline=skip", "--timeout=300"]
    command += ["--package=reckon-protocol", "--no-shuffle", f"--shard={position}/{len(mutants)}"]
    command += ["--test-package=reckon-check", "--cargo-arg=--test=mutants"]
    command += ["--profile=mutants", f"--output={WORK}"]
    subprocess.run(command, cwd=TREE, check=False, stdout=subprocess.DEVNULL)
    for fate in ("caught", "missed", "timeout", "unviable"):
        if (WORK / "mutants.out" / f"{fate}.txt").read_text().splitlines() == [name]:
            return fate
    raise SystemExit(f"cargo-mutants gave no result for {name}")


def copy_sources() -> None:
    """Mutants are made in a copy, which keeps its build from one run to the next."""
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT)
    for name in listed.decode().splitlines():
        source, copy = ROOT / name, TREE / name
        if source.exists() and not (copy.exists() and copy.read_bytes() == source.read_bytes()):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--size", type=int, default=150, help="how many viable mutants")
    parser.add_argument("--resume", action="store_true", help="keep the fates found so far")
    parser.add_argument("--again", action="store_true", help="resume, and retry the survivors")
    arguments = parser.parse_args()

    copy_sources()
    baseline = ["cargo", "test", "--profile=mutants", "--package=reckon-check", "--test=mutants"]
    subprocess.run(baseline, cwd=TREE, check=True)
    mutants = all_mutants()
    names = candidates(mutants, arguments.seed)
    fates: dict[str, str] = {}
    if (arguments.resume or arguments.again) and RESULTS.exists():
        fates = json.loads(RESULTS.read_text())
    if arguments.again:
        fates = {name: fate for name, fate in fates.items() if fate in ("caught", "unviable")}
    while True:
        sample = [name for name in names if fates.get(name) != "unviable"][: arguments.size]
        name = next((name for name in sample if name not in fates), None)
        if name is None:
            break
        fates[name] = fate_of(name, mutants)
        print(f"{fates[name]}: {name}", flush=True)
        RESULTS.write_text(json.dumps(fates, indent=1))

    survivors = sorted(name for name in sample if fates[name] != "caught")
    print("\nSurvivors:", *(f"{fates[name]}: {name}" for name in survivors), sep="\n")
    caught = len(sample) - len(survivors)
    print(f"caught {caught} of {len(sample)} ({caught / len(sample):.1%}), drawn from {len(names)}")


if __name__ == "__main__":
    main()

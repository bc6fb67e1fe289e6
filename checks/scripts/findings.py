#!/usr/bin/env python3
"""Repeats each finding of docs/findings.md on Apache Mesos 1.11, and writes the results there.

For each row it has `check` find the trace, starts a new Mesos on loopback with mesos.py, and runs
`check drive` against it. Exit status 1 means that a result differs from what the page had, and 2 that
something could not be run.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

SCRIPTS = Path(__file__).resolve().parent
ROOT = SCRIPTS.parent.parent
PAGE = ROOT / "docs/findings.md"
ROW = re.compile(r"^(\| .+ \| `(\S+)` \| `(\S+)` \| `(\S+)` \|) (.+) \|$", re.MULTILINE)
ABORT = re.compile(r"^F\d{4} .*? (\S+)\]", re.MULTILINE)
# It says nothing about Mesos, so it is never written to the page.
INCOMPLETE = "Incomplete"

RESOURCES = "cpus:4;mem:1024;disk:1024"
# Only an agent's configuration can make a static reservation.
OWN_RESOURCES = {"static-reservation-moved": "cpus:4;mem:1024;disk(a):1024"}

# In its shortest trace the disk is only on offer, and Mesos then mends its books at once.
PROVIDER_FLAW = "provider-total-vanishes-at-once"
PROVIDER_EVENTS = ["task starts", "provider-disconnect"]


def fail(cause: str) -> NoReturn:
    print(cause, file=sys.stderr)
    sys.exit(2)


@dataclass
class Finding:
    """A row of the page. `start` is all of it but the result."""

    start: str
    flaw: str
    scenario: str
    breaks: str
    result: str

    def trace(self, check: str, folder: Path) -> Path:
        out = folder / self.flaw
        shutil.rmtree(out, ignore_errors=True)
        search = ["run", self.scenario, "--property", self.breaks]
        if self.flaw == PROVIDER_FLAW:
            search = ["show", self.scenario, *PROVIDER_EVENTS]
        command = [check, *search, "--flaw", self.flaw, "--out", str(out)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        trace = next(out.glob("*.trace.json"), None)
        return trace or fail(f"{shlex.join(command)} gave no trace:\n{done.stdout}{done.stderr}")

    def cluster_options(self) -> list[str]:
        return ["--agents", "2", "--resources", OWN_RESOURCES.get(self.flaw, RESOURCES)]


def findings() -> list[Finding]:
    return [Finding(*row) for row in ROW.findall(PAGE.read_text())]


@contextmanager
def cluster(command: list[str], log: Path) -> Iterator[str]:
    """Yields the HOST:PORT that the command prints once it is ready."""
    # An abort leaves the work directory behind.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as work, log.open("w") as errors:
        environment = {**os.environ, "TMPDIR": work}
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, text=True, env=environment
        ) as process:
            try:
                assert process.stdout
                ready = re.search(r"http://(\S+)", process.stdout.readline())
                if not ready:
                    fail(f"{shlex.join(command)} did not start:\n{log.read_text()}")
                yield ready[1]
            finally:
                process.terminate()


def drive(check: str, trace: Path, master: str, *options: str) -> dict[str, Any]:
    """The run of the JSON report."""
    command = [check, "drive", str(trace), "--master", master, "--json", *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1, 3):
        fail(done.stderr)
    run: dict[str, Any] = json.loads(done.stdout)["runs"][0]
    return run


def repeat(finding: Finding, check: str, trace: Path, port: str, seed: int) -> dict[str, Any]:
    mesos = [sys.executable, str(SCRIPTS / "mesos.py"), "--port", port, *finding.cluster_options()]
    options = ["--out", str(trace.parent), "--seed", str(seed)]
    with cluster(mesos, trace.with_name("mesos.log")) as master:
        if finding.flaw != PROVIDER_FLAW:
            return drive(check, trace, master, *options)
        command = [sys.executable, str(SCRIPTS / "mesos_provider.py"), master]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as provider:
            try:
                assert provider.stdout
                provider.stdout.readline()
                disconnect = f"provider-disconnect=kill {provider.pid}; sleep 1"
                return drive(check, trace, master, *options, "--on", disconnect)
            finally:
                provider.terminate()


def result(run: dict[str, Any], log: str) -> tuple[str, str]:
    """A word for the page, or else INCOMPLETE, and the grounds for it."""
    if run["verdict"] == "clean":
        return "Not seen", run.get("parted", "")
    if run["verdict"] != "violated":
        is_beyond = run["stopped"].startswith("no client can")
        return "Beyond a client" if is_beyond else INCOMPLETE, run["stopped"]
    broken = ", ".join(it["name"] for it in run["properties"])
    if abort := ABORT.search(log):
        return "Confirmed", f"{broken}; aborts at {abort[1]}"
    # To a client, a master that was killed looks like one that has aborted.
    if broken == "no-failed-check":
        return INCOMPLETE, "Mesos has ended, but its log has no failed check"
    return "Confirmed", broken


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flaws", nargs="*", metavar="FLAW", help="default: all")
    parser.add_argument("--check", help="the `check` to use; default: build this checkout's")
    parser.add_argument("--port", default="5050", help="of Mesos")
    parser.add_argument(
        "--out", type=Path, default=ROOT / "target/findings", help="for traces, books and logs"
    )
    args = parser.parse_args()
    if unknown := set(args.flaws) - {finding.flaw for finding in findings()}:
        parser.error(f"{PAGE} has no row for {', '.join(sorted(unknown))}")
    if not args.check:
        subprocess.run(["cargo", "build", "--bin", "check"], cwd=ROOT, check=True)
    check = shutil.which(args.check or ROOT / "target/debug/check") or parser.error("no `check`")

    status = 0
    for finding in findings():
        if args.flaws and finding.flaw not in args.flaws:
            continue
        trace = finding.trace(check, args.out)
        # A race that has been won before gets more tries than usual.
        for seed in range(5 if finding.result == "Confirmed" else 1):
            run = repeat(finding, check, trace, args.port, seed)
            if run["verdict"] != "clean":
                break
        word, grounds = result(run, trace.with_name("mesos.log").read_text(errors="replace"))
        print(f"{finding.flaw:34} {word:16} {grounds}".rstrip(), flush=True)
        if word == INCOMPLETE:
            status = 2
        elif word != finding.result:
            status = max(status, 1)
            old, new = (f"{finding.start} {it} |" for it in (finding.result, word))
            PAGE.write_text(PAGE.read_text().replace(old, new))
    return status


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Drives `reckon local` with the traces of docs/findings.md, and with a few more.

Usage: checks/tests/drive.py DIRECTORY [PORT] [unittest's arguments], where DIRECTORY has both
binaries.
"""

import json
import shlex
import signal
import subprocess
import sys
import tempfile
import time
import unittest
import urllib.request
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "scripts"))
from findings import PROVIDER_FLAW, RESOURCES, cluster, drive, findings

CHECK, RECKON = (str(Path(sys.argv[1], name).resolve()) for name in ("check", "reckon"))
PORT = sys.argv[2] if len(sys.argv) > 2 else "0"

# `reckon` delivers each grant before it takes the next call.
NOT_IN_RECKON = {"grant-outlives-its-role"}

TASK = """
agents = [{ resources = "cpus:1;ports:[80-81]" }]
frameworks = [{ roles = ["a"], may = { launch = 1, kill = 1, failover = 1 } }]
bounds.offers = 1
"""
OPERATOR = """
agents = [{ resources = "cpus:2;disk(a):1" }]
frameworks = [{ roles = ["a"] }]
roles.a = { weight = 2, guarantee = "cpus:1" }
operator.may = { create = 1, deactivate-agent = 1, remove-agent = 1 }
bounds.offers = 1
"""
ESTIMATE = """
agents = [{ resources = "cpus:1", estimates = ["cpus:1"] }]
frameworks = [{ roles = ["a"], capabilities = ["revocable"] }]
bounds.offers = 1
"""


def ask(master, kind, **body):
    call = json.dumps({"type": kind, **({kind.lower(): body} if body else {})}).encode()
    headers = {"Content-Type": "application/json", "Accept": "application/json"}
    request = urllib.request.Request(f"http://{master}/api/v1", call, headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
        return json.loads(answer.read() or "{}").get(kind.lower(), {})


def books(master):
    """All that a try can change."""
    agents = ask(master, "GET_AGENTS")["agents"]
    weights = ask(master, "GET_WEIGHTS").get("weight_infos", [])
    return (
        [(it["active"], it.get("deactivated", False), it["total_resources"]) for it in agents],
        ask(master, "GET_FRAMEWORKS").get("frameworks", []),
        ask(master, "GET_QUOTA"),
        [it for it in weights if it["weight"] != 1],
    )


class Drive(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def local(self, *options):
        options = options if "--resources" in options else ("--resources", RESOURCES, *options)
        return cluster([RECKON, "local", "--port", PORT, *options], self.folder / "reckon.log")

    def check(self, status, *arguments):
        done = subprocess.run([CHECK, *arguments], capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return " ".join((done.stdout + done.stderr).split())

    def shown(self, scenario, *events):
        out = Path(tempfile.mkdtemp(dir=self.folder))
        (out / "mine.toml").write_text(scenario)
        self.check(0, "show", out / "mine.toml", *events, "--out", out)
        return next(out.glob("*.trace.json"))

    def finding(self, flaw):
        return next(it for it in findings() if it.flaw == flaw).trace(CHECK, self.folder)

    def test_each_finding_shows_with_the_flaws_of_mesos_and_not_without(self):
        confirmed = [it for it in findings() if it.result == "Confirmed"]
        self.assertGreaterEqual(len(confirmed), 10)
        # No command can disconnect a provider of `reckon local`.
        for finding in (it for it in confirmed if it.flaw != PROVIDER_FLAW):
            with self.subTest(finding.flaw):
                trace = finding.trace(CHECK, self.folder)
                # A race needs a cycle between two of the allocator's calls.
                options = [*finding.cluster_options(), "--allocation-interval", "1ms"]
                with self.local(*options) as master:
                    before = books(master)
                    run = drive(CHECK, trace, master, "--tries", "5")
                    self.assertEqual(run["verdict"], "clean", run)
                    self.assertEqual(books(master), before)
                if finding.flaw not in NOT_IN_RECKON:
                    with self.local(*options, "--protocol", "mesos-1.11") as master:
                        run = drive(CHECK, trace, master)
                    self.assertEqual(run["verdict"], "violated", run)

    def test_the_audit_finds_the_books_that_a_fault_leaves(self):
        flaws = ["shrink-loses-disk", "rescind-misses-other-roles", "operator-rescinds-one-copy"]
        options = ["--protocol", "mesos-1.11", "--agents", "2", "--allocation-interval", "1ms"]
        for flaw in [*flaws, "sorter-ignores-other-copies"]:
            with self.subTest(flaw), self.local(*options) as master:
                out = self.folder / f"books-{flaw}"
                self.check(1, "drive", self.finding(flaw), "--master", master, "--out", out)
                files = ["--state", out / "state.json", "--metrics", out / "metrics.json"]
                self.check(1, "audit", *files)

    def test_a_death_is_told_with_the_calls_that_led_there(self):
        with self.local("--flaw", "zero-amount-aborts") as master:
            told = self.check(1, "drive", self.finding("zero-amount-aborts"), "--master", master)
        self.assertRegex(told, r"calls ACCEPT\(\S+ RESERVE .* the master has died")

    def test_tasks_run_end_and_outlast_a_new_scheduler(self):
        stories = [
            ["framework hears TASK_FINISHED"],
            ["framework hears TASK_RUNNING", "framework calls KILL", "framework hears TASK_KILLED"],
            ["task starts", "framework calls RECONCILE", "framework hears TASK_RUNNING"],
        ]
        with self.local("--resources", "cpus:3;mem:64;ports:[31000-31005]") as master:
            before = books(master)
            for events in stories:
                trace = self.shown(TASK, *events)
                told = self.check(0, "drive", trace, "--master", master, "--tries", "1", "-v")
                self.assertIn(events[-1].split()[-1], told)
                self.assertNotIn("parted", told)
                self.assertEqual(books(master), before)

    def test_what_the_operator_does_is_undone(self):
        events = ["operator calls CREATE_VOLUMES", "operator calls DEACTIVATE_AGENT"]
        with self.local() as master:
            quota = {"role": "a", "limits": {"mem": {"value": 5}}}
            ask(master, "UPDATE_QUOTA", quota_configs=[quota])
            before = books(master)
            told = self.check(0, "drive", self.shown(OPERATOR, *events), "--master", master, "-v")
            self.assertNotIn("refused", told)
            self.assertEqual(books(master), before)

    def test_an_agent_is_removed_only_from_a_throwaway_master(self):
        trace = self.shown(OPERATOR, "operator calls MARK_AGENT_GONE")
        with self.local("--agents", "2") as master:
            self.assertIn("--throwaway", self.check(2, "drive", trace, "--master", master))
            told = self.check(0, "drive", trace, "--master", master, "--throwaway")
            self.assertIn("left the removal of the agent", told)

    def test_a_master_with_another_framework_is_refused(self):
        trace = self.finding("shrink-loses-disk")
        with self.local() as master:
            other = subprocess.Popen([RECKON, "run", "--master", master, "--", "sleep", "600"])
            self.addCleanup(other.wait)
            self.addCleanup(other.kill)
            while not ask(master, "GET_TASKS").get("tasks"):
                self.assertIsNone(other.poll())
                time.sleep(0.02)
            self.assertIn("--throwaway", self.check(2, "drive", trace, "--master", master))
            self.check(0, "drive", trace, "--master", master, "--throwaway", "--tries", "1")
            self.assertEqual(len(ask(master, "GET_TASKS")["tasks"]), 1)

    def test_a_command_supplies_what_no_client_can(self):
        trace = self.shown(ESTIMATE, "agent estimates", "framework hears OFFER")
        with self.local() as master:
            drive_it = ["drive", trace, "--master", master]
            self.assertIn("--on 'agent estimates=COMMAND'", self.check(3, *drive_it))
            self.assertIn(
                "exit status: 7", self.check(3, *drive_it, "--on", "agent estimates=exit 7")
            )
            seen = self.folder / "seen"
            self.check(
                0, *drive_it, "--on", f"agent estimates=echo $AGENT_ID > {shlex.quote(str(seen))}"
            )
            agent = ask(master, "GET_AGENTS")["agents"][0]["agent_info"]["id"]["value"]
            self.assertEqual(seen.read_text().strip(), agent)

    def test_credentials_are_presented(self):
        credentials = self.folder / "credentials"
        credentials.write_text("ann secret\n")
        options = ["--credentials", str(credentials)]
        with self.local(*options, "--protocol", "mesos-1.11") as master:
            drive_it = ["drive", self.finding("shrink-loses-disk"), "--master", master]
            self.assertIn("401", self.check(2, *drive_it))
            self.assertNotIn("refused", self.check(1, *drive_it, *options))

    def test_an_interrupted_run_is_incomplete_and_undone(self):
        trace = self.finding("sorter-ignores-other-copies")
        with self.local() as master:
            before = books(master)
            command = [CHECK, "drive", trace, "--master", master, "--tries", "1000000"]
            with subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.PIPE
            ) as driver:
                while books(master) == before and driver.poll() is None:
                    time.sleep(0.005)
                driver.send_signal(signal.SIGINT)
            self.assertEqual((driver.returncode, books(master)), (3, before))

    def test_bad_input_is_named(self):
        trace = self.finding("shrink-loses-disk")
        with self.local("--resources", "cpus:1;disk:0.002") as master:
            for words, options in [
                ("needs an active agent", []),
                ("expected EVENT=COMMAND", ["--on", "master-failover"]),
                ("`master-failover`", ["--on", "master-failure=true"]),
                ("--tries", ["--tries", "0"]),
            ]:
                self.assertIn(words, self.check(2, "drive", trace, "--master", master, *options))
        # It was never up, so it has not died.
        self.assertIn("no answer", self.check(2, "drive", trace, "--master", master))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])

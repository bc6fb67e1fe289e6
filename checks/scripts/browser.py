#!/usr/bin/env python3
"""Tries the explorer and the offline pages in headless Chromium, against `check run --json`.

Needs `chromium` on the PATH and the `playwright` package. Usage: browser.py CHECK [SCREENSHOTS]
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from playwright.sync_api import Locator, Page, ViewportSize, expect, sync_playwright

TICKETS = ["mesos-4442", "mesos-5698", "mesos-8058", "mesos-8195", "mesos-8850"]
RACE = ["mesos-4442", "--flaw", "MESOS-4442"]
LIVELOCK = ["lost-operation-liveness", "--flaw", "answer-question-with-report"]
LAPTOP: ViewportSize = {"width": 1280, "height": 720}
PHONE: ViewportSize = {"width": 390, "height": 844}
HOSTILE = """
title = '<img src=x onerror="window.ran = true">'
agents = [{ resources = "cpus:1", estimates = ["cpus:1", ""] }]
frameworks = [{ roles = ['a"b&c<script>'], capabilities = ["revocable"] }]
"""
RULES = """
agents = [{ resources = "cpus:1" }]
frameworks = [{ may = { launch = 1, kill = 1 } }]
[[never]]
name = "never-killed"
sequence = ["framework hears TASK_KILLED"]
"""


@dataclass
class Browser:
    check: str
    page: Page
    screenshots: Path
    scratch: Path

    def run(self, *arguments: str) -> Any:
        """The first run of the report."""
        command = [self.check, *arguments, "--json"]
        ran = subprocess.run(command, stdout=subprocess.PIPE, check=False)
        return json.loads(ran.stdout)["runs"][0]

    @contextmanager
    def explorer(self, *arguments: str, address: str = "127.0.0.1:0") -> Iterator[str]:
        """Opens the link that `check explore` prints, and yields it."""
        command = [self.check, "explore", *arguments, "--address", address]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=self.scratch) as it:
            try:
                assert it.stdout is not None
                link = next(line.split()[1] for line in it.stdout if line.startswith("Open "))
                self.page.goto(link)
                self.at_step(link.count("/") - 5)
                yield link
            finally:
                it.kill()

    def at_step(self, number: int) -> None:
        expect(self.find(".transcript")).to_contain_text(
            f"Step {number}:" if number else "The start"
        )
        expect(self.find("body.is-loading")).to_have_count(0)

    def find(self, selector: str) -> Locator:
        return self.page.locator(selector)

    def shoot(self, name: str, whole: bool = False) -> None:
        self.page.screenshot(path=self.screenshots / f"{name}.png", full_page=whole)

    def box(self, selector: str) -> Any:
        return self.find(selector).first.bounding_box()

    def fits(self) -> None:
        """Nothing makes the page scroll sideways, and no ledger's column is too narrow to read."""
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        widths = self.find(".ledgers td").evaluate_all("it => it.map(it => it.offsetWidth)")
        assert min(widths) >= 140, min(widths)


def agrees_with_the_report(it: Browser, name: str, *arguments: str) -> Any:
    """The page has the report's verdicts and bounds, and links to its traces. Returns the report."""
    run = it.run("run", *arguments)
    with it.explorer(*arguments):
        it.shoot(name)
        expect(it.page).to_have_title("Stateright Explorer")
        expect(it.find(".results")).to_have_attribute("data-verdict", run["verdict"])
        figure = f"{run['depth']} steps" if run["verdict"] == "violated" else f"{run['states']:,}"
        for words in [run["verdict"], figure, run.get("stopped", "")]:
            expect(it.find(".headline")).to_contain_text(words)
        expect(it.find("[data-label=within] span")).to_have_text(run["bounds"])
        expect(it.find(".property")).to_have_count(len(run["properties"]))
        expect(it.find("body")).not_to_contain_text(re.compile("Safety holds|Searching|Run to com"))
        for one in run["properties"]:
            shown = it.find(f"[data-label={one['verdict']}] .property[data-name={one['name']}]")
            expect(shown).to_be_visible()
            if "trace" in one:
                shown.click()
                shows_the_trace(it, one)
    print(f"{name}: the explorer agrees with the report")
    return run


def shows_the_trace(it: Browser, violated: Any) -> None:
    trace = violated["trace"]
    words = [re.compile("^" + re.escape(f"{step['actor']}: {step['event']}")) for step in trace]
    expect(it.find(".path-list li:nth-child(n+3) a")).to_have_text(words)
    it.at_step(len(trace))
    expect(it.find(".verdict")).to_contain_text(f"{violated['name']}. {violated['reason']}")
    expect(it.find(".handler")).to_have_text(f"by {trace[-1]['handler']}")
    expect(it.find("svg .flaw")).to_have_count(sum(1 for step in trace if step["flaws"]))
    expect(it.find(".in-loop")).to_have_count(len(trace) - violated.get("loop_start", len(trace)))
    expect(it.find(".blamed").first).to_be_visible()
    expect(it.find(".is-same-state")).to_have_count(1 if "loop_start" in violated else 0)
    assert it.box(".books")["y"] == it.box(".diagram")["y"], "the ledgers are below the diagram"
    assert it.box("nav ul")["y"] < LAPTOP["height"] / 2, "the next choices are far down"
    it.fits()


def verdicts(it: Browser) -> None:
    def has(run: Any, verdict: str) -> bool:
        return any(one["verdict"] == verdict for one in run["properties"])

    for ticket in TICKETS:
        assert has(agrees_with_the_report(it, ticket, ticket, "--flaw", ticket), "violated")
    livelock = agrees_with_the_report(it, "livelock", *LIVELOCK)
    assert any("loop_start" in one for one in livelock["properties"])
    assert agrees_with_the_report(it, "proof", "tasks-kill")["verdict"] == "proved"
    assert has(agrees_with_the_report(it, "vacuous", "mesos-8850-inline"), "vacuous")
    cut = agrees_with_the_report(it, "cut", "mesos-8195", "--max-depth", "9")
    assert cut["verdict"] == "incomplete" and not has(cut, "holds")
    (it.scratch / "rules.toml").write_text(RULES)
    ruled = agrees_with_the_report(it, "rule", str(it.scratch / "rules.toml"))
    assert ruled["properties"][-1]["name"] == "never-killed" and has(ruled, "violated")


def a_loop_is_marked(it: Browser) -> None:
    with it.explorer(*LIVELOCK):
        expect(it.find(".verdict")).to_contain_text("operation-1 waits at the master")
        it.page.keyboard.press("ArrowUp")
        expect(it.find(".verdict.violated")).to_contain_text("Inside the loop")
        expect(it.find(".loop-start .is-selected-state")).to_be_visible()


def a_branch_leads_back(it: Browser) -> None:
    with it.explorer(*RACE) as link:
        for step in range(12, 9, -1):
            it.page.keyboard.press("ArrowUp")
            it.at_step(step)
        expect(it.find(".verdict")).to_contain_text("breaks no property")
        it.find("nav ul").get_by_text("framework-1: gets SUBSCRIBED").click()
        expect(it.find(".way-back")).to_contain_text("has left the counterexample")
        it.shoot("branch")
        it.page.get_by_text("Back to step 10").click()
        it.at_step(10)
        it.page.get_by_text("Go to its end").click()
        expect(it.find(".verdict.violated")).to_be_visible()
        assert it.page.url == link

        it.page.goto(f"{link}?offset=13")
        it.at_step(0)
        it.page.keyboard.press("ArrowUp")
        expect(it.page).to_have_url(f"{link}?offset=13")
        it.at_step(0)

        for bad in ["#/steps/0/99", "#/steps/7", "#nonsense"]:
            it.page.goto(link.split("#")[0] + bad)
            expect(it.find(".notice")).to_contain_text(f"no run {bad}")
            it.at_step(13)


def an_event_is_found(it: Browser) -> None:
    def jump(events: str, answer: str) -> None:
        it.find(".jump input").clear()
        it.find(".jump input").press_sequentially(f"{events}\n")
        expect(it.find(".jump output")).to_contain_text(answer)

    killed = "framework hears task_killed"
    steps = len(it.run("show", "tasks-kill", killed)["trace"])
    with it.explorer("tasks-kill"):
        jump("task starts", "Reached in")
        expect(it.find(".events")).to_contain_text("task starts framework-1/task-1")
        before = it.page.url
        jump(killed, "after step")
        expect(it.find(".events")).to_contain_text("hears TASK_KILLED")
        assert it.page.url.startswith(f"{before}/")
        it.shoot("jump")
        jump(killed, "shortest other run")
        it.at_step(steps)
        jump("master-failover", "No run within the bounds")
        jump("task strats", "the nearest is `task starts`")

    it.run("show", "tasks-kill", killed, "--out", str(it.scratch / "shown"))
    for arguments in [["tasks-kill", killed], [str(*it.scratch.glob("shown/*.trace.json"))]]:
        with it.explorer(*arguments):
            expect(it.find(".headline")).to_have_text(f"reached in {steps} steps")
            expect(it.find(".verdict.reached")).to_contain_text("TASK_KILLED")
            expect(it.find(".blamed, .violated")).to_have_count(0)
            it.shoot("show")


def a_port_is_reused(it: Browser) -> None:
    with it.explorer(*RACE) as link:
        address = urlsplit(link).netloc
    expect(it.find(".notice")).to_contain_text("has stopped")
    with it.explorer("mesos-8058", "--flaw", "MESOS-8058", address=address):
        expect(it.find(".verdict")).to_contain_text("agree-in-flight")
        expect(it.find("body")).not_to_contain_text(re.compile("4442|estimate becomes|has stopped"))
    # Two proofs have the same link.
    for scenario in ["tasks-kill", "mesos-8850-inline"]:
        with it.explorer(scenario, address=address):
            expect(it.find(".results")).to_contain_text(f"({scenario},")


def ledgers_can_be_read(it: Browser) -> None:
    for ticket in TICKETS:
        it.run("run", ticket, "--flaw", ticket, "--out", str(it.scratch / ticket))
        it.page.goto(max((it.scratch / ticket).glob("*.html")).as_uri())
        expect(it.find(".verdict.violated")).to_be_visible()
        it.shoot(f"{ticket}-page", whole=True)
        it.find("details").evaluate_all("all => all.forEach(it => it.open = true)")
        for size in [PHONE, LAPTOP]:
            it.page.set_viewport_size(size)
            it.fits()
            it.find(".step").last.scroll_into_view_if_needed()
            it.shoot(f"{ticket}-ledgers-{size['width']}")
    it.page.set_viewport_size(PHONE)
    with it.explorer(*RACE):
        it.fits()
        it.shoot("explorer-390", whole=True)
    it.page.set_viewport_size(LAPTOP)


def markup_stays_text(it: Browser) -> None:
    (it.scratch / "hostile.toml").write_text(HOSTILE)
    with it.explorer("hostile.toml", "--flaw", "MESOS-4442"):
        expect(it.find(".results")).to_contain_text("<img src=x")
        expect(it.find(".transcript")).to_contain_text('a"b&c<script>')
        assert it.page.evaluate("window.ran") is None


def main(check: Path, screenshots: Path, scratch: Path) -> None:
    chromium = shutil.which("chromium")
    if chromium is None:
        raise SystemExit("chromium is not on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport=LAPTOP)
        for test in [
            verdicts,
            a_loop_is_marked,
            a_branch_leads_back,
            an_event_is_found,
            a_port_is_reused,
            ledgers_can_be_read,
            markup_stays_text,
        ]:
            test(Browser(str(check.resolve()), page, screenshots, scratch))
            print(f"ok: {test.__name__.replace('_', ' ')}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(sys.argv[2] if len(sys.argv) > 2 else folder), Path(folder))

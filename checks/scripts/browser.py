#!/usr/bin/env python3
"""Opens each ticket's link in headless Chromium, takes a step, and sees the violation.

Needs `chromium` on the PATH and the `playwright` package. Usage: browser.py CHECK [SCREENSHOTS]
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

TICKETS = ["mesos-4442", "mesos-5698", "mesos-8058", "mesos-8195", "mesos-8850"]
PATIENCE_MS = 60_000
HOSTILE = """
title = '<img src=x onerror="window.ran = true">'
agents = [{ resources = "cpus:1", estimates = ["cpus:1", ""] }]
frameworks = [{ roles = ['a"b&c<script>'], capabilities = ["revocable"] }]
"""


@contextmanager
def explorer(check: str, scenario: str, flaw: str) -> Iterator[str]:
    """Yields the link that `check explore` prints."""
    command = [check, "explore", scenario, "--flaw", flaw, "--address", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            yield next(line.split()[1] for line in process.stdout if line.startswith("Open "))
        finally:
            process.kill()


def see_violation(page: Page, link: str) -> None:
    page.goto(link)
    expect(page.locator(".verdict.violated")).to_be_visible(timeout=PATIENCE_MS)
    page.keyboard.press("ArrowUp")
    expect(page.locator(".verdict")).to_contain_text("breaks no property", timeout=PATIENCE_MS)
    last_step = link[link.index("#") :]
    page.locator(f'a[href="{last_step}"]').last.click()
    expect(page.locator(".verdict.violated")).to_be_visible(timeout=PATIENCE_MS)
    expect(page.locator(".transcript svg")).to_be_visible()
    expect(page.locator(".blamed").first).to_be_visible()


def main(check: str, screenshots: Path, scratch: Path) -> None:
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        if chromium is None:
            raise SystemExit("chromium is not on the PATH")
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1600, "height": 1000})
        for ticket in TICKETS:
            with explorer(check, ticket, ticket) as link:
                see_violation(page, link)
                page.screenshot(path=screenshots / f"{ticket}-explorer.png")
            command = [check, "run", ticket, "--flaw", ticket, "--out", str(scratch / ticket)]
            subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
            page.goto(max((scratch / ticket).glob("*.html")).as_uri())
            expect(page.locator(".verdict.violated")).to_be_visible()
            page.screenshot(path=screenshots / f"{ticket}-page.png")
            print(f"{ticket}: the explorer and the page show the violation")

        (scratch / "hostile.toml").write_text(HOSTILE)
        with explorer(check, str(scratch / "hostile.toml"), "MESOS-4442") as link:
            see_violation(page, link)
            expect(page.locator(".transcript")).to_contain_text("<img src=x")
            expect(page.locator(".transcript")).to_contain_text('a"b&c<script>')
            assert page.evaluate("window.ran") is None
        print("markup in a title and a role stays text")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(sys.argv[2] if len(sys.argv) > 2 else folder), Path(folder))

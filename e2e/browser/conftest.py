"""A local run, and a page of headless Chromium that fails its test on any error or stray request."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright
from runs import PATIENCE_SECONDS, Run

HERE = Path(__file__).parent
SCREENSHOTS = HERE.parents[1] / "target" / "screenshots"

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    path = subprocess.check_output([HERE / "chromium.sh"], text=True).strip()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser: Browser, request: pytest.FixtureRequest) -> Iterator[Page]:
    # Our policy forbids Playwright's own scripts, and would also hide a failure to escape.
    context = browser.new_context(viewport={"width": 1360, "height": 860}, bypass_csp=True)
    page = context.new_page()
    surprises: list[object] = []
    page.on("pageerror", lambda error: surprises.append(error))
    page.on("request", lambda it: is_expected(it.url) or surprises.append(it.url))
    yield page
    page.screenshot(path=SCREENSHOTS / f"{request.node.name}.png", full_page=True)
    context.close()
    assert not surprises


@pytest.fixture
def run(tmp_path: Path) -> Iterator[Run]:
    run = Run(tmp_path)
    yield run
    run.stop()


def is_expected(url: str) -> bool:
    return (
        url.endswith(("/", "/live.js"))
        if url.startswith("http://127.0.0.1:")
        else url.endswith(".html")
    )

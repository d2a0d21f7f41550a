"""The dashboard follows a real run, with no reload."""

import os
import re
import shutil
import signal
from urllib.parse import urljoin

from playwright.sync_api import Locator, Page, expect
from runs import MARKUP, Run, until


def open_dashboard(run: Run, page: Page) -> str:
    output = run.start("dashboard").stdout
    assert output
    url = output.readline().split()[-1]
    page.goto(url)
    return url


def row(page: Page, member: str) -> Locator:
    return page.locator(f"[data-member={member}]")


def test_a_kill_and_a_repair(run: Run, page: Page) -> None:
    run.apply(kv=("PaxosStore", {"paused": True}))
    run.do("put", "kv", "a", "1")
    open_dashboard(run, page)
    page.evaluate("window.isFirstLoad = true")
    victim = next(it for it in run.members("kv") if it["leader"])
    name, conditions = victim["name"], page.locator(".conditions")
    expect(row(page, name).locator(".now")).to_have_text("leader")
    expect(page.locator("td.digest .pill")).to_have_text(["agrees"] * 3)
    expect(page.locator("[data-resource=kv]")).to_contain_text("1 key at revision 2")

    os.kill(victim["pid"], signal.SIGSTOP)
    shutil.rmtree(run.folder / ".quorate" / name)
    os.kill(victim["pid"], signal.SIGKILL)
    expect(row(page, name).locator(".state")).to_have_text("Faulty")
    expect(conditions).to_contain_text("Not Ready")
    expect(page.locator(".banner")).to_contain_text(f"{name} has lost its volume")
    expect(page.locator(".now", has_text=re.compile("^leader$"))).to_have_count(1)

    run.apply(kv=("PaxosStore", {}))
    expect(page.locator("td.state")).to_have_text(["Healthy"] * 3)
    expect(conditions.locator(".pill")).to_have_text(["Available", "Ready", "Consistent"])
    steps = page.locator("#timeline li", has_text=name).locator("strong")
    expect(steps).to_contain_text(
        ["MemberPromoted", "TransferStarted", "MemberAdmitted", "MemberRevoked"]
    )
    digests = page.locator("td.digest code")
    expect(digests).to_have_count(3)
    expect(digests.filter(has_not_text=digests.first.inner_text())).to_have_count(0)
    assert page.evaluate("window.isFirstLoad")


def test_a_new_resource_a_cut_link_and_markup(run: Run, page: Page) -> None:
    store = ("PaxosStore", {"faultInjection": True})
    run.apply(kv=store)
    open_dashboard(run, page)
    run.apply(kv=store, mesh=("FailureDetectorMesh", {"faultInjection": True}))
    cells = page.locator("[data-resource=mesh] .matrix td")
    expect(cells.filter(has_text="lost")).to_have_count(6)
    run.do("fault", "mesh", "mesh-detector-0", "cut=mesh-detector-2")
    expect(cells).to_have_text(
        [
            re.compile(it)
            for it in ["^$", "lost", "silent", "lost", "^$", "lost", "silent", "lost", "^$"]
        ]
    )
    expect(row(page, "mesh-detector-0")).to_contain_text("cut=mesh-detector-2")

    # The report of damage names the key.
    run.do("put", "kv", MARKUP, "1")
    until(lambda: run.call("fault", "kv", "kv-store-1", "corrupt").returncode == 0)
    expect(page.locator("#timeline")).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)


def test_it_is_private_read_only_and_says_when_it_has_stopped(run: Run, page: Page) -> None:
    run.apply(kv=("PaxosStore", {"replicas": 1}))
    url = open_dashboard(run, page)
    assert page.request.get(urljoin(url, "/")).status == 404
    assert page.request.post(url).status == 405
    run.processes[-1].terminate()
    expect(page.locator("#pulse")).to_contain_text("stopped")

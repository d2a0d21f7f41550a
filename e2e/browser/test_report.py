"""The reports of real experiments: one that passes, and one on a store that goes back in time."""

import json
import os
import shutil
import signal

from playwright.sync_api import Page, expect
from runs import MARKUP, Run, until


def open_report(run: Run, page: Page) -> None:
    page.goto((run.folder / "report.html").as_uri())
    expect(page.locator("img, script")).to_have_count(0)


def test_a_pass_with_its_faults_and_repairs(run: Run, page: Page) -> None:
    run.apply(kv=("PaxosStore", {"faultInjection": True}))
    spec = {"description": MARKUP, "keyPrefix": MARKUP, "steps": ["kill leader", "corrupt store-1"]}
    experiment = {"apiVersion": "chaos.quorate.dev/v1alpha1", "kind": "Experiment", "spec": spec}
    (run.folder / "it.json").write_text(json.dumps(experiment))
    result = json.loads(
        run.do("chaos", "kv", "-f", "it.json", "--report", "report.html", "-o", "json")
    )

    open_report(run, page)
    expect(page.locator("#verdict")).to_contain_text("Passed")
    expect(page.locator("#checks .pill")).to_have_text(["Passed"] * 4)
    expect(page.locator(".figure").nth(3)).to_have_text(f"{result['answered']:,}")
    expect(page.locator("#description")).to_have_text(MARKUP)
    expect(page.locator("#timeline")).to_contain_text(MARKUP)
    expect(page.locator("#faults td.prose")).to_contain_text(
        ["kill kv-store-", "corrupt kv-store-1"]
    )
    expect(page.locator(".chart")).to_have_count(2)
    for chart in page.locator(".chart").all():
        expect(chart.locator(".fault")).to_have_count(2)
        expect(chart.locator(".repair")).to_have_count(len(result["events"]))
        frame, line = chart.bounding_box(), chart.locator(".line").first.bounding_box()
        assert frame and line and 0.8 * frame["width"] < line["width"] < frame["width"]
        assert frame["y"] <= line["y"] < line["y"] + line["height"] <= frame["y"] + frame["height"]


def test_a_stale_read_with_its_operations(run: Run, page: Page) -> None:
    """Each time that an old image of the volume is put back, a client is likely to read it first."""
    run.apply(kv=("PaxosStore", {"replicas": 1, "protocol": "PerKey"}))
    flags = ["--observe-only", "--duration=1h", f"--key-prefix={MARKUP}", "--report=report.html"]
    chaos = run.start("chaos", "kv", *flags, "-o", "json")
    volume, image = run.folder / ".quorate" / "kv-store-0", run.folder / "image"

    def after_more_writes(then: signal.Signals) -> int:
        until(lambda: run.members("kv")[0].get("appliedIndex"))
        goal = run.members("kv")[0]["appliedIndex"] + 100
        until(lambda: run.members("kv")[0].get("appliedIndex", 0) > goal)
        pid = run.members("kv")[0]["pid"]
        os.kill(pid, then)
        return pid

    pid = after_more_writes(signal.SIGSTOP)
    shutil.copytree(volume, image)
    os.kill(pid, signal.SIGCONT)
    for _ in range(6):
        pid = after_more_writes(signal.SIGSTOP)
        shutil.rmtree(volume)
        shutil.copytree(image, volume)
        os.kill(pid, signal.SIGKILL)
    after_more_writes(signal.SIGCONT)
    chaos.terminate()

    result = json.loads(chaos.communicate()[0])
    assert (chaos.returncode, result["checks"][0]["result"]) == (1, "Failed"), result["checks"]
    open_report(run, page)
    expect(page.locator("#verdict")).to_contain_text("Failed: Linearizability")
    expect(page.locator("#offences code")).to_contain_text(MARKUP)
    expect(page.locator("#offences tr")).to_have_count(len(result["checks"][0]["operations"]) + 1)
    expect(page.locator("#offences .culprit")).to_have_count(1)

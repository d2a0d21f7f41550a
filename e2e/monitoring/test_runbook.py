"""Every alert and reason has its entry in the runbook, and every alert its unit test."""

import re

import chart
import sources
import yaml

RUNBOOK = (chart.ROOT / "docs/runbook.md").read_text()


def test_the_runbook_has_exactly_the_alerts() -> None:
    entries = re.findall(r"(?m)^### (\w+)$", RUNBOOK)
    links = {name: rule["annotations"]["runbook_url"] for name, rule in chart.alerts().items()}
    assert links == {entry: f"docs/runbook.md#{entry.lower()}" for entry in entries}


def test_the_runbook_has_exactly_the_reasons() -> None:
    # Both ways, so that this also fails if the search of the source stops finding one.
    entries = re.findall(r"(?m)^\| `(\w+)` \|", RUNBOOK)
    assert set(entries) == sources.reasons(sources.CONDITION)


def test_every_alert_is_seen_both_firing_and_quiet() -> None:
    tested = set()
    for test in yaml.safe_load((chart.ROOT / "e2e/monitoring/alerts.yaml").read_text())["tests"]:
        firing = [
            set(re.findall(r'alertname="(\w+)"', str(moment["exp_samples"])))
            for moment in test["promql_expr_test"]
        ]
        tested |= set.union(*firing) - set.intersection(*firing)
    assert tested == set(chart.alerts())

"""The chart takes good values, and names a bad one."""

import chart
import pytest


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("replicaz=2", "replicaz"),
        ("monitoring.rules.enable=true", "enable"),
        ("monitoring.rules.enabled=yes", "enabled"),
        ("monitoring.rules.disabled={QuorateSlowDisc}", "QuorateSlowDisc"),
        ("monitoring.podMonitors.interval=30", "interval"),
        ("image.repository=example/quorate:1.0", "repository"),
        ("resources.limits.memory=512MB", "memory"),
        ("tolerations[0].operator=exists", "operator"),
        ("logLevel=verbose", "logLevel"),
    ],
)
def test_a_bad_value_is_refused_by_name(setting: str, named: str) -> None:
    with pytest.raises(RuntimeError, match=f"(?s): Error: .*{named}"):
        chart.render(setting)


def test_good_values_take_effect() -> None:
    settings = (
        "image.repository=localhost:5000/quorate",
        "members.fsGroup=null",
        "resources.limits.cpu=1",
        "tolerations[0].operator=Exists",
        "monitoring.rules.disabled={QuorateSlowDisk}",
        "monitoring.rules.runbookURL=https://wiki.example/quorate",
        "monitoring.rules.labels.release=metrics",
    )
    alerts = chart.alerts(*settings)
    assert set(chart.alerts()) - set(alerts) == {"QuorateSlowDisk"}
    link = alerts["QuorateNotReady"]["annotations"]["runbook_url"]
    assert link == "https://wiki.example/quorate#quoratenotready"
    [rules] = chart.objects("PrometheusRule", *settings)
    assert rules["metadata"]["labels"]["release"] == "metrics"

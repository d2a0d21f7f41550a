"""Runs Argo CD's health check as Argo CD does: in Lua 5.1, without the string library."""

import re

import chart
import pytest
import sources
import yaml
from lupa.lua51 import LuaRuntime

SCRIPTS = yaml.safe_load((chart.ROOT / "deploy/argocd-health.yaml").read_text())["data"]


@pytest.fixture(params=sorted(chart.kinds()))
def script(request: pytest.FixtureRequest) -> str:
    return SCRIPTS[f"resource.customizations.health.quorate.dev_{request.param}"]


def health(script: str, **fields: chart.Object) -> dict[str, str]:
    lua = LuaRuntime()
    lua.globals().obj = lua.table_from({"metadata": {"generation": 2}, **fields}, recursive=True)
    lua.execute('getmetatable("").__index = nil; string = nil')
    return dict(lua.execute(script))


def status(ready: str, reason: str, generation: int = 2) -> chart.Object:
    common = {"observedGeneration": generation, "message": "why"}
    spread = {"type": "Spread", "status": "False", "reason": "NodeHoldsTooMany", **common}
    return {"conditions": [spread, {"type": "Ready", "status": ready, "reason": reason, **common}]}


@pytest.mark.parametrize(
    ("ready", "reason", "expected"),
    [
        ("True", "AllMembersHealthy", "Healthy"),
        ("False", "Founding", "Progressing"),
        ("False", "Scaling", "Progressing"),
        ("False", "Paused", "Suspended"),
        ("False", "Hibernated", "Suspended"),
        ("False", "QuorumLost", "Degraded"),
        ("False", "OfALaterVersion", "Degraded"),
    ],
)
def test_health_follows_ready(script: str, ready: str, reason: str, expected: str) -> None:
    answer = health(script, status=status(ready, reason))
    assert answer == {"status": expected, "message": f"{reason}: why"}


def test_a_spec_that_the_operator_has_not_seen_is_progressing(script: str) -> None:
    for fields in ({}, {"status": {}}, {"status": status("True", "AllMembersHealthy", 1)}):
        assert health(script, **fields)["status"] == "Progressing"


def test_it_names_only_real_reasons() -> None:
    named = set(re.findall(r"(\w+) = true", "".join(SCRIPTS.values())))
    assert named and named <= sources.reasons(sources.CONDITION)

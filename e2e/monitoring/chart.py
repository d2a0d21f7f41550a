"""What the chart renders, with all of its monitoring turned on."""

import json
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[2]
NAMESPACE = "quorate-system"

Object = dict[str, Any]


def run(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(
        command, check=False, input=stdin, capture_output=True, text=True, timeout=120
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))}: {done.stderr}")
    return done.stdout


@cache
def render(*settings: str) -> list[Object]:
    parts = [f"monitoring.{part}.enabled=true" for part in ("podMonitors", "rules", "dashboard")]
    flags = [f"--set={setting}" for setting in (*parts, *settings)]
    text = run("helm", "template", "quorate", ROOT / "charts/quorate", "-n", NAMESPACE, *flags)
    return [it for it in yaml.safe_load_all(text) if it]


def objects(kind: str, *settings: str) -> list[Object]:
    found = [it for it in render(*settings) if it["kind"] == kind]
    assert found, f"the chart has no {kind}"
    return found


def kinds() -> set[str]:
    return {it["spec"]["names"]["kind"] for it in objects("CustomResourceDefinition")}


def alerts(*settings: str) -> dict[str, Object]:
    [rules] = objects("PrometheusRule", *settings)
    return {rule["alert"]: rule for group in rules["spec"]["groups"] for rule in group["rules"]}


def dashboard() -> Object:
    [config_map] = objects("ConfigMap")
    return json.loads(config_map["data"]["quorate.json"])

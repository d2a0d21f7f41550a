"""The alerts and the dashboard ask only for metrics and labels that real processes export.

It needs `quorate` on the PATH, and the operator in the cluster of KUBECONFIG (`make deploy`).
Some series exist only in times of trouble, so it makes some.
"""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import chart
import pytest
import queries
import yaml
from chart import Object, run
from queries import Labels
from scraping import ingest

LOOPBACK = build_opener(ProxyHandler({}))
START_SECONDS = 90
TROUBLE_SECONDS = 12
# So that a fault is allowed, and is not repaired.
FAULTY = {"faultInjection": True, "paused": True}
LOCAL_SPECS = {
    "PaxosStore": FAULTY | {"clientSecurity": "Plaintext"},
    "FailureDetectorMesh": FAULTY | {"replicas": 5},
}
# Its Secret is missing, so nothing is dialled.
S3 = {"endpoint": "http://127.0.0.1:1", "bucket": "none", "credentialsSecret": "none"}
CLUSTER_SPEC = {"replicas": 1, "backup": {"s3": S3}}
MEMBER = {"kind": "PaxosStore", "name": "kv", "role": "store"}


def resource(kind: str, name: str, spec: Object) -> Object:
    header = {"apiVersion": "quorate.dev/v1alpha1", "kind": kind, "metadata": {"name": name}}
    return header | {"spec": spec}


def wait_for(is_done: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not is_done():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.5)
    return True


@pytest.fixture
def namespace() -> Iterator[str]:
    """Has a store that starts, and one on which every pass fails."""
    assert "KUBECONFIG" in os.environ, "set KUBECONFIG to that of the kind cluster"
    name = f"quorate-monitoring-{os.urandom(3).hex()}"
    run("kubectl", "create", "namespace", name)
    try:
        run("kubectl", "-n", name, "create", "secret", "generic", "blocked-identity")
        stores = [resource("PaxosStore", store, CLUSTER_SPEC) for store in ("kv", "blocked")]
        run("kubectl", "-n", name, "create", "-f", "-", stdin=yaml.safe_dump_all(stores))
        yield name
    finally:
        run("kubectl", "delete", "namespace", name, "--wait=false")


@pytest.fixture
def folder(tmp_path: Path) -> Iterator[Path]:
    """That of a `quorate run` of every kind, each named after its kind."""
    specs = [resource(kind, kind.lower(), LOCAL_SPECS.get(kind, {})) for kind in chart.kinds()]
    (tmp_path / "specs.yaml").write_text(yaml.safe_dump_all(specs))
    folder = tmp_path / "run"
    with subprocess.Popen(["quorate", "run", "-f", tmp_path / "specs.yaml", "--dir", folder]) as it:
        try:
            assert wait_for(lambda: all(is_ready(folder, k) for k in chart.kinds()), START_SECONDS)
            yield folder
        finally:
            it.terminate()


def published(folder: Path, kind: str) -> Object:
    return json.loads((folder / "resources" / kind.lower() / "published.json").read_text())


def is_ready(folder: Path, kind: str) -> bool:
    with suppress(FileNotFoundError):
        status = published(folder, kind)["resource"].get("status") or {}
        conditions = status.get("conditions", [])
        return any((it["type"], it["status"]) == ("Ready", "True") for it in conditions)
    return False


def get(port: int, path: str) -> str:
    with LOOPBACK.open(f"http://127.0.0.1:{port}{path}", timeout=TROUBLE_SECONDS) as reply:
        return reply.read().decode()


def make_trouble(folder: Path) -> None:
    """A suspected member, a cut link and a failed request."""

    def fault(kind: str, index: int, fault: str) -> None:
        member = published(folder, kind)["members"][index]["name"]
        run("quorate", "fault", kind.lower(), member, fault, "--dir", folder)

    mesh, store = "FailureDetectorMesh", "PaxosStore"
    fault(mesh, 0, "mute")
    fault(mesh, 1, f"cut={published(folder, mesh)['members'][2]['name']}")
    for index in range(3):
        fault(store, index, "mute")
    with pytest.raises(OSError, match="HTTP Error 50"):
        get(published(folder, store)["members"][0]["ports"]["client"], "/v1/kv/key")


def scrape_cluster(namespace: str) -> tuple[Object, list[Labels]]:
    """The pod of a real member, and the operator's series."""
    wait = ("kubectl", "-n", namespace, "wait", f"--timeout={START_SECONDS}s")
    run(*wait, "paxosstore/kv", "--for=condition=Ready")
    run(*wait, "paxosstore/blocked", "--for=condition=Ready=False")
    member = json.loads(run("kubectl", "-n", namespace, "get", "pod/kv-store-0", "-ojson"))
    series = []
    for pod in json.loads(run("kubectl", "-n", chart.NAMESPACE, "get", "pods", "-ojson"))["items"]:
        path = f"/api/v1/namespaces/{chart.NAMESPACE}/pods/{pod['metadata']['name']}:8081/proxy"
        series += ingest(pod, run("kubectl", "get", "--raw", f"{path}/metrics"))
    return member, series


def scrape_members(folder: Path, model: Object) -> Iterator[Labels]:
    """A local member has no pod, so it borrows the model, with its own kind, name and role."""
    for kind in chart.kinds():
        for member in published(folder, kind)["members"]:
            own = {"kind": kind, "name": kind.lower(), "role": member["role"]}
            swaps = {MEMBER[key].lower(): own[key].lower() for key in own}
            labels = {key: swaps.get(it, it) for key, it in model["metadata"]["labels"].items()}
            metadata = model["metadata"] | {"name": member["name"], "labels": labels}
            text = get(member["ports"]["probe"], "/metrics")
            for labels in ingest(model | {"metadata": metadata}, text):
                assert own.items() <= labels.items()
                yield labels


def test_every_query_finds_its_metrics_and_labels(namespace: str, folder: Path) -> None:
    make_trouble(folder)
    model, series = scrape_cluster(namespace)
    # Alerts tell resources apart by this, so the operator's own must not displace it.
    assert any((it["namespace"], it.get("name")) == (namespace, "kv") for it in series)

    def finds_all() -> bool:
        series.extend(scrape_members(folder, model))
        return not any(queries.problems(series))

    assert wait_for(finds_all, TROUBLE_SECONDS), "\n".join(queries.problems(series))

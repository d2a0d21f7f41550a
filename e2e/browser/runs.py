"""`quorate run` in a folder, and the commands that reach it. `quorate` must be on the PATH."""

import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 150
# Were it taken for markup, it would add an element, fetch something and throw.
MARKUP = "<img src=x onerror=throw(1)>&amp;"


def until(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.1)


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.processes: list[subprocess.Popen[str]] = []

    def apply(self, **resources: tuple[str, dict[str, Any]]) -> None:
        """Each is a kind and a spec. Returns once all are ready."""
        items = [
            {
                "apiVersion": "quorate.dev/v1alpha1",
                "kind": kind,
                "metadata": {"name": name},
                "spec": spec,
            }
            for name, (kind, spec) in resources.items()
        ]
        (self.folder / "draft").write_text(json.dumps({"kind": "List", "items": items}))
        (self.folder / "draft").replace(self.folder / "all.json")
        if not self.processes:
            self.start("run", "-f", "all.json")
        until(lambda: self.call("status").stdout.count("AllMembersHealthy") == len(resources))

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        command = ["quorate", "--dir", ".quorate", *arguments]
        process = subprocess.Popen(
            command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        )
        self.processes.append(process)
        return process

    def call(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = ["quorate", "--dir", ".quorate", *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def do(self, *arguments: str) -> str:
        done = self.call(*arguments)
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout

    def members(self, name: str) -> list[dict[str, Any]]:
        return json.loads(self.do("status", name, "-o", "json"))["status"]["members"]

    def stop(self) -> None:
        for process in reversed(self.processes):
            process.terminate()
            process.wait()

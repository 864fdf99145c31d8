"""Makes the peers' environments under build/peers/ from the `peer` lines of packages.txt."""

import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from benchmarks.process import ROOT, ContenderError, child_environment
from benchmarks.progress import say


def _name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


class Environment:
    def __init__(self, name: str, requirements: list[str]) -> None:
        self._folder = (ROOT / "build" / "peers" / name).resolve()
        self._requirements = {_name(requirement): requirement for requirement in requirements}
        self._failures: dict[str, str] = {}
        self.python = self._folder / "bin" / "python"

    def offers(self, package: str) -> bool:
        return package in self._requirements

    def versions(self) -> dict[str, str]:
        path = [str(folder) for folder in self._folder.glob("lib/python*/site-packages")]
        return {_name(found.name): found.version for found in metadata.distributions(path=path)}

    def install(self, packages: tuple[str, ...]) -> None:
        """Installs those of `packages` that are missing or at another version than the pinned."""
        installed = self.versions()
        missing = [
            self._requirements[package]
            for package in packages
            if package not in installed
            or self._requirements[package] not in (package, f"{package}=={installed[package]}")
        ]
        if not missing:
            return
        wanted = " ".join(missing)
        if wanted not in self._failures:
            say(f"Installing {wanted} into {self._folder}")
            if not (self._folder / "bin" / "pip").exists():
                self._run(wanted, [sys.executable, "-m", "venv", self._folder])
            self._run(wanted, [self.python, "-m", "pip", "install", *missing])
        if wanted in self._failures:
            raise ContenderError(self._failures[wanted])

    def _run(self, wanted: str, command: list[str | Path]) -> None:
        if wanted in self._failures:
            return
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            env=child_environment(),
            check=False,
        )
        if done.returncode != 0:
            output = (done.stdout + done.stderr).strip()
            causes = re.findall(r"(?:\w+Error|ERROR|fatal error): .*", output)
            cause = causes[-1] if causes else output.rpartition("\n")[2]
            self._failures[wanted] = f"{wanted} didn't install: {cause}"


def read_environments() -> list[Environment]:
    lines = (ROOT / "packages.txt").read_text().splitlines()
    rows = (line.partition("#")[0].split() for line in lines)
    return [Environment(row[1], row[2:]) for row in rows if row[:1] == ["peer"]]

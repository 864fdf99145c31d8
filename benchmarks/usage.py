"""Reads the CPU time and peak memory of a process and its descendants from Linux."""

import contextlib
import time
from collections import defaultdict
from pathlib import Path


def _kilobyte_fields(pid: int, name: str) -> dict[str, int]:
    rows = (line.split() for line in Path(f"/proc/{pid}/{name}").read_text().splitlines())
    return {row[0].rstrip(":"): int(row[1]) * 1024 for row in rows if row[-1] == "kB"}


class ProcessTree:
    """The processes at and under `roots`, as they are when this is constructed."""

    def __init__(self, *roots: int) -> None:
        children = defaultdict(list)
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                state, parent = stat.read_text().rpartition(")")[2].split()[:2]
                if state != "Z":
                    children[int(parent)].append(int(stat.parent.name))
        self._roots = roots
        self._pids = list(roots)
        for pid in self._pids:
            self._pids.extend(children[pid])

    def cpu_seconds(self) -> float:
        """User and system time of all threads, those that have ended included."""
        # The id is what clock_getcpuclockid(3) returns; /proc counts only in ticks of 10 ms.
        return sum(time.clock_gettime((~pid << 3) | 2) for pid in self._pids)

    def peak_bytes(self) -> int:
        """Peak resident memory. Pages that a worker shares with its parent count once."""
        total = 0
        for pid in self._pids:
            total += _kilobyte_fields(pid, "status").get("VmHWM", 0)
            if pid not in self._roots:
                pages = _kilobyte_fields(pid, "smaps_rollup")
                total -= pages["Shared_Clean"] + pages["Shared_Dirty"]
        return total

"""The report as JSON."""

import dataclasses
import json
import platform
import re
from pathlib import Path

from benchmarks.job import CORES
from benchmarks.results import Result, Verdict


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{CORES} cores of {model[1] if model else platform.machine()}"


def _result(result: Result) -> dict[str, object]:
    entry: dict[str, object] = {
        "workload": result.workload.name,
        "contender": result.contender.name,
        "batch_size": result.workload.batch_size,
        "versions": result.versions,
    }
    if not result.measured:
        return entry | {"failure": result.failure}
    return entry | {
        **dataclasses.asdict(result.summary),
        "spread": result.spread,
        "psnr_against_pillow": result.decibels,
        "same_pixels": result.same_pixels,
        "rounds": [dataclasses.asdict(each) for each in result.rounds],
    }


def _verdict(verdict: Verdict) -> dict[str, object]:
    return {
        "row": verdict.row.name,
        "workload": verdict.row.workload.name,
        "feedline": verdict.row.feedline.name,
        "peer": None if verdict.bar is None else verdict.bar.contender.name,
        "ratio": verdict.ratio,
        "target": verdict.row.target,
        "met": verdict.met,
    }


def render(results: list[Result], verdicts: list[Verdict]) -> str:
    report = {
        "machine": machine(),
        "rows": [_verdict(verdict) for verdict in verdicts],
        "results": [_result(result) for result in results],
    }
    return json.dumps(report, indent=2) + "\n"

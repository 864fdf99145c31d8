"""The report as text."""

import itertools
import math

from benchmarks.job import CROP, Task
from benchmarks.results import Result, Verdict
from benchmarks.roster import Server


def times(ratio: float) -> str:
    """Rounds down, so that a near miss never reads as the target."""
    return f"{math.floor(round(ratio * 100, 6)) / 100:.2f}x"


def _columns(rows: list[list[str]], left: set[int]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if i in left else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def _rate(result: Result | None) -> str:
    return "-" if result is None else f"{result.summary.per_second:,.0f}"


def _note(result: Result) -> str:
    if result.workload.task is Task.READY:
        return f"{result.summary.per_second * 3 * CROP * CROP / 1e9:.2f} GB/s"
    if result.decibels is None:
        return ""
    return f"{'same' if result.same_pixels else 'other'} pixels, {result.decibels:.0f} dB"


def _figures(result: Result) -> list[str]:
    summary = result.summary
    served = result.contender.server is not Server.NONE
    return [
        result.contender.title,
        _rate(result),
        f"{result.spread:.0%}" if len(result.rounds) > 1 else "-",
        f"{summary.trainer_cpu_per_sample * 1e6:,.2f}",
        f"{summary.server_cpu_per_sample * 1e6:,.2f}" if served else "-",
        f"{summary.trainer_peak_bytes / 1e6:,.0f}",
        f"{summary.server_peak_bytes / 1e6:,.0f}" if served else "-",
        _note(result),
    ]


def _workload(results: list[Result]) -> list[str]:
    workload = results[0].workload
    header = [
        "",
        "per second",
        "spread",
        "trainer µs",
        "server µs",
        "trainer MB",
        "server MB",
        "",
    ]
    measured = sorted((r for r in results if r.measured), key=lambda r: -r.summary.per_second)
    return [
        f"{workload.title}, in batches of {workload.batch_size}",
        *_columns([header, *map(_figures, measured)], left={0, 7}),
        *(f"{r.contender.title} didn't run: {r.failure}" for r in results if r.failure),
        "",
    ]


def _verdict(verdict: Verdict) -> list[str]:
    return [
        verdict.row.title,
        _rate(verdict.feedline),
        "-" if verdict.bar is None else verdict.bar.contender.title,
        _rate(verdict.bar),
        "-" if verdict.ratio is None else times(verdict.ratio),
        f"{verdict.row.target:g}x",
        {True: "met", False: "MISSED", None: "not judged"}[verdict.met],
    ]


def render(results: list[Result], verdicts: list[Verdict]) -> str:
    lines = []
    for _, group in itertools.groupby(results, key=lambda r: r.workload):
        lines += _workload(list(group))
    header = ["Samples a second", "Feedline", "Fastest peer", "", "Ratio", "Target", ""]
    lines += _columns([header, *map(_verdict, verdicts)], left={0, 2, 6})
    lines += [
        "",
        "Rates and CPU time a sample (µs) are medians of the rounds. MB is peak resident memory.",
        "Spread is the fastest round less the slowest. dB is PSNR against Pillow's resize.",
        "Peers are always timed warm and steady, also against Feedline's first pass.",
    ]
    return "\n".join(lines)

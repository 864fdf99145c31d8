"""The report as an SVG chart: for each row, Feedline's bar above the fastest peer's."""

from html import escape

from benchmarks.results import Verdict
from benchmarks.table import times

_WIDTH = 860
_TOP = 70
_ROW_HEIGHT = 46
_BAR_LEFT = 290
_LONGEST_BAR = 350
_INK, _FEEDLINE, _PEER = "#1f2328", "#0969da", "#afb8c1"


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def _bar(y: int, length: float, colour: str, label: str) -> str:
    bar = f'<rect x="{_BAR_LEFT}" y="{y}" width="{length:.1f}" height="16" fill="{colour}"/>'
    return bar + _text(_BAR_LEFT + length + 6, y + 12, label, 'font-size="12"')


def render(verdicts: list[Verdict], machine: str) -> str:
    rows = [
        (v.row, v.feedline, v.bar, v.ratio) for v in verdicts if v.feedline and v.bar and v.ratio
    ]
    unit = _LONGEST_BAR / max([1.0, *(ratio for *_, ratio in rows)])
    height = _TOP + len(rows) * _ROW_HEIGHT + 6
    parts = [
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" role="img"'
            f' width="{_WIDTH}" font-family="Helvetica, Arial, sans-serif" font-size="13"'
            f' fill="{_INK}">'
        ),
        "<title>Feedline's speed as a multiple of the fastest peer's</title>",
        f'<rect width="{_WIDTH}" height="{height}" fill="#ffffff"/>',
        _text(
            16,
            28,
            "Feedline against the fastest peer",
            'font-size="17" font-weight="bold"',
        ),
        _text(
            16,
            48,
            f"Samples a second, on {machine}. Each peer's bar has the same length.",
        ),
    ]
    for number, (row, feedline, peer, ratio) in enumerate(rows):
        y = _TOP + number * _ROW_HEIGHT
        ours = f"Feedline: {feedline.summary.per_second:,.0f} ({times(ratio)})"
        parts += [
            _text(_BAR_LEFT - 12, y + 21, row.title, 'text-anchor="end"'),
            _bar(y, unit * ratio, _FEEDLINE, ours),
            _bar(
                y + 18,
                unit,
                _PEER,
                f"{peer.contender.title}: {peer.summary.per_second:,.0f}",
            ),
        ]
    return "\n".join([*parts, "</svg>", ""])

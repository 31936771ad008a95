"""The ratios as an SVG bar chart: a panel for each thread count, on a logarithmic scale."""

from __future__ import annotations

import math
from collections.abc import Iterator
from html import escape

from phi_kernels.benchmarks.report import threads_label
from phi_kernels.benchmarks.results import Results, Row, Run
from phi_kernels.benchmarks.targets import TARGETS

_LABELS, _PANEL, _MARGIN, _TOP, _LINE = 340, 300, 40, 76, 16  # pixels
_TICKS = (0.25, 0.5, 1, 2, 4, 8)  # A longer bar is cut off.
_FASTER, _SLOWER = "#2a7ab9", "#d9662b"


def as_svg(results: Results) -> str:
    names = list(dict.fromkeys(row.name for run in results.runs for row in run.rows if row.ratio))
    tops = {name: _TOP + index * _LINE for index, name in enumerate(names)}
    width = _LABELS + max(len(results.runs), 2) * (_PANEL + _MARGIN)
    height = _TOP + (len(names) + 1) * _LINE
    title = f"The fastest peer's time over ours, on {results.cpu}. A black mark is the target."
    shapes = [f'<rect width="{width}" height="{height}" fill="white"/>', _text(10, 22, title)]
    shapes += [_text(_LABELS - 10, top + 11, name, "end") for name, top in tops.items()]
    for index, run in enumerate(results.runs):
        left = _LABELS + index * (_PANEL + _MARGIN)
        shapes += [f'<g transform="translate({left})">', *_panel(run, tops), "</g>"]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="11">\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def _panel(run: Run, tops: dict[str, int]) -> Iterator[str]:
    yield _text(_x(1), _TOP - 26, threads_label(run), "middle")
    for tick in _TICKS:
        yield _text(_x(tick), _TOP - 8, f"{tick:g}", "middle")
        yield _upright(_x(tick), _TOP - 4, len(tops) * _LINE + 4, "#888" if tick == 1 else "#ddd")
    for row in run.rows:
        if row.ratio:
            yield from _bar(row, row.ratio, tops[row.name])


def _bar(row: Row, ratio: float, top: int) -> Iterator[str]:
    left, right = sorted((_x(1), _x(ratio)))
    colour = _FASTER if ratio >= 1 else _SLOWER
    yield f'<rect x="{left}" y="{top + 2}" width="{right - left:.1f}" height="11" fill="{colour}"/>'
    if row.target and (at_least := TARGETS[row.target].at_least):
        yield _upright(_x(at_least), top, _LINE - 1, "black")
    yield _text(left - 4, top + 11, f"{ratio:.2f}", "end")


def _x(ratio: float) -> float:
    position = math.log(ratio / _TICKS[0]) / math.log(_TICKS[-1] / _TICKS[0])
    return round(_PANEL * min(max(position, 0), 1), 1)


def _upright(x: float, top: int, length: int, colour: str) -> str:
    return f'<path d="M{x} {top}v{length}" stroke="{colour}"/>'


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'

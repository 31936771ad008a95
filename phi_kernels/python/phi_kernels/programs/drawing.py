"""Draws a plan as SVG: one row a step, data flow on the left, and the arena on the right."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from xml.sax.saxutils import escape

from phi_kernels.programs.plan_parts import Buffer, PlannedStep

_ROW, _TOP = 26, 64
_STEPS_LEFT, _STEPS_WIDTH = 90, 600
_ARENA_LEFT, _ARENA_WIDTH = 710, 240
_LONGEST_LABEL = 80
_STYLE = (
    "text{font:12px monospace;fill:#1f2328}path{fill:none;stroke:#6e7781}"
    ".step{fill:#f6f8fa;stroke:#d0d7de}.fused{fill:#dafbe1;stroke:#4ac26b}"
    ".buffer{fill:#b6e3ff;stroke:#218bff;stroke-width:.5}"
)


def draw(
    summary: str,
    inputs: Sequence[str],
    steps: Sequence[PlannedStep],
    buffers: Sequence[Buffer],
    arena_bytes: int,
) -> str:
    width, height = _ARENA_LEFT + _ARENA_WIDTH + 20, _TOP + _ROW * len(steps) + 16
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}">',
            f'<style>{_STYLE}</style><rect width="{width}" height="{height}" fill="white"/>',
            _text(16, 24, summary),
            _text(_STEPS_LEFT, _TOP - 10, _shortened("; ".join(inputs))),
            _text(_ARENA_LEFT, _TOP - 10, "arena, by offset"),
            *_steps(steps),
            *_buffers(buffers, arena_bytes),
            "</svg>",
        ]
    )


def _steps(steps: Sequence[PlannedStep]) -> Iterator[str]:
    for number, step in enumerate(steps):
        top, is_fused = _TOP + _ROW * number, len(step.fused) > 1
        for source in set(step.sources):
            start, end = _TOP + _ROW * source + _ROW // 2, top + _ROW // 3
            bend = _STEPS_LEFT - min(14 * (number - source), 110)
            curve = f"M{_STEPS_LEFT} {start}C{bend} {start} {bend} {end} {_STEPS_LEFT} {end}"
            yield f'<path d="{curve}"/>'
        tip = "; ".join([step.origin, step.kernel, *step.extras, *step.notes])
        label = f"%{number} {step.op} {step.outputs}  " + ("+".join(step.fused) if is_fused else "")
        yield (
            f'<g><title>{_as_text(tip)}</title><rect class="{"fused" if is_fused else "step"}" '
            f'x="{_STEPS_LEFT}" y="{top}" width="{_STEPS_WIDTH}" height="{_ROW - 4}" rx="4"/>'
            f"{_text(_STEPS_LEFT + 8, top + 15, _shortened(label))}</g>"
        )


def _buffers(buffers: Sequence[Buffer], arena_bytes: int) -> Iterator[str]:
    scale = _ARENA_WIDTH / max(arena_bytes, 1)
    for buffer in buffers:
        rows = buffer.last_step - buffer.first_step + 1
        yield (
            f'<rect class="buffer" x="{_ARENA_LEFT + buffer.offset * scale:.1f}" '
            f'y="{_TOP + _ROW * buffer.first_step}" width="{max(buffer.size * scale, 1):.1f}" '
            f'height="{_ROW * rows - 4}"/>'
        )


def _shortened(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"


def _text(x: int, y: int, words: str) -> str:
    return f'<text x="{x}" y="{y}">{_as_text(words)}</text>'


def _as_text(words: str) -> str:
    """Names come from model files, and XML has no way to hold control characters."""
    return escape("".join(c if c.isprintable() else "\ufffd" for c in words))

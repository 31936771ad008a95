"""Text in aligned columns."""

from __future__ import annotations

from collections.abc import Sequence

Row = Sequence[str]


def table(rows: Sequence[Row], left_aligned: int | None = None) -> str:
    """The columns after the first `left_aligned` are aligned to the right."""
    widths = column_widths(rows)
    return "\n".join(table_row(row, widths, left_aligned) for row in rows)


def markdown_table(header: Row, rows: Sequence[Row]) -> str:
    """Nothing if there are no rows."""
    widths = column_widths([header, ["---"] * len(header), *rows])
    lines = [header, ["-" * width for width in widths], *rows] if rows else []
    return "\n".join(f"| {' | '.join(_padded(line, widths, None))} |" for line in lines)


def column_widths(rows: Sequence[Row]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def table_row(row: Row, widths: Sequence[int], left_aligned: int | None = None) -> str:
    return "  ".join(_padded(row, widths, left_aligned)).rstrip()


def _padded(row: Row, widths: Sequence[int], left_aligned: int | None) -> list[str]:
    return [
        cell.ljust(width) if left_aligned is None or column < left_aligned else cell.rjust(width)
        for column, (cell, width) in enumerate(zip(row, widths, strict=True))
    ]

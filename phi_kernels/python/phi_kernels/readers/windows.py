"""What the pools of all formats share."""

from __future__ import annotations


def window_count(room: int, stride: int) -> int:
    """How many windows there are, if the padded input is longer than one by `room`.

    Paddle and ONNX Runtime divide as C does, towards 0. So a window that is less than a stride too
    long still counts, and real models rely on that for their last few rows.
    """
    return (room // stride if room >= 0 else -(-room // stride)) + 1

"""Finds the line of the user's code that is running."""

from __future__ import annotations

import os
import sys
import sysconfig
from types import FrameType

import numpy as np

# These never hold the line to change. Other installed packages may: a model can be installed too.
_OURS = tuple(os.path.dirname(path) + os.sep for path in (os.path.dirname(__file__), np.__file__))
_STANDARD = (sysconfig.get_path("stdlib") + os.sep, "<frozen ")
_INSTALLED = tuple(f"{os.sep}{folder}{os.sep}" for folder in ("site-packages", "dist-packages"))


def user_line(thread: int | None = None, outermost: FrameType | None = None) -> str:
    """Such as "net.py:12": the innermost line outside libraries, of the calls made by `outermost`.

    A pool's worker may be running no such line. Then `thread`, which waits for it, is.
    """
    found = _user_frame(sys._getframe(), outermost)
    if found is None and thread is not None:
        found = _user_frame(sys._current_frames().get(thread), outermost)
    return f"{found.f_code.co_filename}:{found.f_lineno}" if found else "an unknown line"


def _user_frame(frame: FrameType | None, outermost: FrameType | None) -> FrameType | None:
    installed = None
    while frame and not (frame is outermost and installed):
        path = frame.f_code.co_filename
        if not path.startswith(_OURS):
            if any(folder in path for folder in _INSTALLED):
                installed = installed or frame
            elif not path.startswith(_STANDARD):
                return frame
        frame = frame.f_back
    return installed

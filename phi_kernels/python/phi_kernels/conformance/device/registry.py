"""The kernels that Paddle has for a device, and whether the device survives a fork."""

from __future__ import annotations

import functools
import os
import re
import signal
import stat
import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from phi_kernels.conformance import in_paddle

_KEY = re.compile(r"\((\w+), (.*), (\w+)\)")
_FURTHER_BACKENDS = {"gpudnn": "gpu", "kps": "xpu"}
_HARMLESS_FILES = re.compile(r"/dev/(null|zero|u?random|tty\w*|pts/\d+|console)")
_PROBE_SECONDS = 10


def device_type(backend: str) -> str:
    """paddle:npu:1 is an npu."""
    return backend.removeprefix(in_paddle.PREFIX).partition(":")[0]


@functools.cache
def kernels_of(backend: str, *, strided: bool = True) -> dict[str, frozenset[str]]:
    """The dtypes by kernel name, without the stand-ins that Paddle gives to every custom device."""
    core, wanted = in_paddle.open_paddle(backend).base.core, device_type(backend).lower()
    found: dict[str, set[str]] = {}
    for name, keys in core._get_registered_phi_kernels("all").items():
        for key in filter(None, map(_KEY.fullmatch, keys)):
            if _FURTHER_BACKENDS.get(key[1].lower(), key[1].lower()) == wanted and (
                strided or key[2] != "STRIDED"
            ):
                found.setdefault(name, set()).add(key[3])
    return {name: frozenset(found[name]) for name in sorted(found)}


def on_cpu(kernel: str, dtype: str) -> bool:
    return dtype in kernels_of(in_paddle.CPU, strided=False).get(kernel, ())


@functools.cache
def survives_fork(backend: str) -> bool:
    """A fork saves the seconds of importing Paddle again after each crash.

    A driver that has opened its device file does not survive one. Any other is tried.
    """
    paddle = in_paddle.open_paddle(backend)
    if _holds_a_device_file():
        return False
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Of BLAS's idle threads.
        if pid := os.fork():
            return os.waitpid(pid, 0)[1] == 0
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_PROBE_SECONDS)
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        os._exit(not _copies_both_ways(paddle, in_paddle.place_of(backend)))
    finally:
        os._exit(1)


def _holds_a_device_file() -> bool:
    for name in os.listdir("/proc/self/fd"):
        with suppress(OSError):  # The listing's own descriptor is closed by now.
            is_device = stat.S_ISCHR(os.fstat(int(name)).st_mode)
            if is_device and not _HARMLESS_FILES.fullmatch(os.readlink(f"/proc/self/fd/{name}")):
                return True
    return False


def _copies_both_ways(paddle: Any, place: Any) -> bool:
    values = np.arange(8, dtype=np.float32)
    return np.array_equal(paddle.to_tensor(values)._copy_to(place, True).numpy(), values)

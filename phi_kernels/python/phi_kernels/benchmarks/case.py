"""One row of the benchmark: the same work, spelled once for each library.

A group is a function that yields cases. It runs in every library's process, so it must be cheap:
imports, inputs and weights belong in the makers, each of which runs in its own library's process.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Returns a tensor, or a tuple or list of them. The first call's result is compared with ours.
Job = Callable[[], Any]
# Returns a job, or one for each form, such as a memory layout. A library's fastest form counts.
Maker = Callable[[], Job | Mapping[str, Job]]

TRAINED_TOLERANCE = 1e-3


@dataclass(frozen=True)
class FreshJob:
    """Work that would be easier the second time, so each round starts it anew."""

    # It is not timed. What it returns does the work as it yields the results.
    start: Callable[[], Iterable[Any]]

    def __call__(self) -> list[Any]:
        return [np.array(result) for result in self.start()]


@dataclass(frozen=True)
class Case:
    name: str
    ours: Maker
    peers: Mapping[str, Maker]  # by the keys of libraries.LIBRARIES
    target: str | None = None  # a key of targets.TARGETS
    flops: int = 0  # of the direct algorithm, for the share of the FMA limit
    traffic: int = 0  # bytes read and written, for the share of the copy limit
    gradients: bool = False  # Otherwise the peers run in inference mode.
    # Of each result's largest magnitude. None is for a peer that is known to be wrong.
    tolerance: float | None = 1e-4
    # Rounding to 8 bits turns a last-bit difference into a whole step, and each later layer spreads
    # that. So the tolerance is for the root mean square of the errors, over that of the result.
    is_quantized: bool = False
    skipped: str = ""  # why it cannot run here
    rounds: int | None = None  # unless --rounds is given; by default as many as are cheap
    model: str = ""  # the file that it needs, for --download


def random(*shape: int, seed: int = 0) -> NDArray[np.float32]:
    """The same values in every process."""
    return np.random.default_rng((seed, *shape)).standard_normal(shape, np.float32)

"""The cost of eager code."""

from __future__ import annotations

import os
from types import TracebackType

from phi_kernels import _native
from phi_kernels.errors import ArgumentValueError
from phi_kernels.programs.cost import CostInfo, OpCost


class Profile:
    """Measures the operators and programs that this thread runs inside a `with` block."""

    def __init__(self, trace: str | os.PathLike[str] | None = None) -> None:
        self._trace = trace
        self._profiler: _native.Profiler | None = None
        self._cost: CostInfo | None = None

    def __enter__(self) -> Profile:
        if self._profiler is not None:
            raise ArgumentValueError("profile: it is open already")
        self._profiler = _native.Profiler()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        assert self._profiler is not None
        profiler, self._profiler = self._profiler, None
        peak_bytes, measured = profiler.stop()
        rows = tuple(OpCost(*row) for row in measured)
        self._cost = CostInfo(sum(row.time_ms for row in rows), peak_bytes, rows)
        if self._trace is not None and error is None:
            self._cost.write_chrome_trace(self._trace)

    @property
    def cost(self) -> CostInfo:
        """`time_ms` is the time inside operators."""
        if self._cost is None:
            raise ArgumentValueError("profile: the cost is known once the `with` block has ended")
        return self._cost

    @property
    def time_ms(self) -> float:
        return self.cost.time_ms

    @property
    def peak_bytes(self) -> int:
        return self.cost.peak_bytes

    @property
    def rows(self) -> tuple[OpCost, ...]:
        return self.cost.rows

    def write_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        self.cost.write_chrome_trace(path)

    def __repr__(self) -> str:
        return "Profile(unfinished)" if self._cost is None else str(self._cost)


def profile(trace: str | os.PathLike[str] | None = None) -> Profile:
    """`with phi.profile() as p:` measures the block. `trace` names a Chrome trace to write."""
    return Profile(trace)

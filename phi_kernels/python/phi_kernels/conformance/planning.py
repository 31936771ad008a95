"""What a run is to check, from its settings and the registry."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import phi_kernels as phi
from phi_kernels import _native
from phi_kernels.conformance import catalog, in_paddle, paddle_plugins
from phi_kernels.conformance.device.registry import kernels_of, survives_fork
from phi_kernels.conformance.device.subjects import Subject, subject_of
from phi_kernels.conformance.draw import FLOATS
from phi_kernels.conformance.findings import Result, Verdict
from phi_kernels.conformance.shrinking import Choices

CASES_OF_ALL, CASES_OF_NAMED = 30, 100
DEFAULT_TIMEOUT = 30


@dataclass(frozen=True)
class Settings:
    ops: Sequence[str] = ()  # Empty is all.
    backends: Sequence[str] = ()  # Empty is every backend on the host.
    dtypes: Sequence[str] = ()  # Empty is all.
    plugins: Sequence[str] = ()
    cases: int | None = None
    seed: int = 0
    only: int | None = None  # the number of the one case to run
    choices: Choices | None = None  # for that case
    jobs: int | None = None
    timeout: float = DEFAULT_TIMEOUT
    yaml: Path | None = None  # Paddle's specs, for a device's kernels

    @property
    def count(self) -> int:
        return self.cases or (CASES_OF_NAMED if self.ops else CASES_OF_ALL)


@dataclass
class Cell:
    """One operator, or a Paddle device's kernel, on one backend in one dtype."""

    op: str
    backend: str
    dtype: str
    results: list[Result] = field(default_factory=list)
    unvaried: list[str] = field(default_factory=list)
    smallest: Result | None = None  # a failure, shrunk if that was possible
    command: str = ""  # which reproduces it

    def count(self, verdict: Verdict) -> int:
        return sum(result.verdict is verdict for result in self.results)

    @property
    def verdict(self) -> Verdict:
        order = (
            Verdict.FAILED,
            Verdict.UNCHECKED,
            Verdict.PASSED,
            Verdict.FELL_BACK,
            Verdict.DIFFERS,
        )
        return next(filter(self.count, order), Verdict.SKIPPED)

    @property
    def report(self) -> str:
        """What a reader needs to know of a cell that did not pass."""
        if self.smallest:
            return f"{self.smallest.problem}\n  {self.command}"
        return "; ".join(dict.fromkeys(result.problem for result in self.results if result.problem))


def describe_backends(settings: Settings) -> dict[str, str]:
    """Loads the plug-ins and the backends, and says what each backend is."""
    for plugin in settings.plugins:
        paddle_plugins.load(plugin, list(settings.backends))
    if not settings.backends:
        on_host = (name for name in phi.backends() if _native.describe_backend(name)["on_host"])
        return {name: phi.backends()[name] for name in on_host}
    descriptions = {}
    for name in settings.backends:
        if name.startswith(in_paddle.PREFIX):
            in_paddle.place_of(name)  # Refuses an unknown device.
            descriptions[name] = f"Paddle {in_paddle.open_paddle(name).__version__}"
        else:
            phi.backend(name)  # Refuses an unknown name, and loads a backend that loads late.
            descriptions[name] = phi.backends()[name]
    return descriptions


def plan(settings: Settings) -> list[Cell]:
    """A cell for each registered kernel key. paddle:cpu is asked for those that cpu has."""
    cells, backends = [], describe_backends(settings)
    devices = list(filter(in_paddle.is_device, backends))
    known = {*phi.operators(), *(name for device in devices for name in kernels_of(device))}
    for device in devices:
        for name in settings.ops or kernels_of(device):
            if name in kernels_of(device):
                selected = _selected(kernels_of(device)[name], settings)
            else:
                selected = list(settings.dtypes or FLOATS)[:1]  # To name it as missing.
            cells += [Cell(name, device, dtype) for dtype in selected]
    named = settings.ops
    if settings.plugins and paddle_plugins.BACKEND in backends:
        named = paddle_plugins.to_check(named)
    for op in named or phi.operators():
        kernels = phi.kernels(op) if op in phi.operators() or op not in known else []
        for backend in (name for name in backends if name not in devices):
            is_paddle = backend.startswith(in_paddle.PREFIX)
            owners = {"cpu"} if is_paddle else {backend}
            dtypes = {kernel.dtype for kernel in kernels if kernel.backend in owners}
            if backend == paddle_plugins.BACKEND and op in paddle_plugins.OPERATORS:
                dtypes = set(paddle_plugins.OPERATORS[op].dtypes())
            elif is_paddle:
                dtypes = {t for t in dtypes if catalog.references_for(op, t, variants=False)}
            elif settings.ops and settings.backends and not dtypes:
                falls_back = _native.describe_backend(backend)["falls_back"]
                dtypes = {k.dtype for k in kernels if falls_back and k.backend == "cpu"}
            cells += [Cell(op, backend, dtype) for dtype in _selected(dtypes, settings)]
    return cells


def _selected(dtypes: Collection[str], settings: Settings) -> list[str]:
    ordered = [t for t in FLOATS if t in dtypes] + sorted(set(dtypes) - set(FLOATS))
    return [dtype for dtype in ordered if dtype in (settings.dtypes or ordered)]


def subject_in(cell: Cell, settings: Settings) -> Subject | None:
    """For a cell of a Paddle device. Raises Unreachable."""
    if not in_paddle.is_device(cell.backend):
        return None
    return subject_of(cell.backend, cell.op, cell.dtype, settings.yaml)


def afresh_for(backend: str, settings: Settings) -> tuple[str, ...]:
    """What a Worker needs to start a new interpreter; empty where a fork will do."""
    if backend.startswith(in_paddle.PREFIX):
        on_device = in_paddle.is_device(backend) and not survives_fork(backend)
    else:
        on_device = not _native.describe_backend(backend)["on_host"]
    return (backend, *settings.plugins) if on_device else ()

"""Conformance as pytest tests, one for each operator, backend and dtype.

    @pytest.mark.conformance(ops=["my_op", "my_op_grad"], load=["."])
    def test_conforms(conformance):
        conformance.check()

pytest imports phi_kernels_cli.pytest_hooks, which imports this module only for such a test.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pytest

import phi_kernels as phi
from phi_kernels.conformance import reports
from phi_kernels.conformance.findings import Verdict
from phi_kernels.conformance.planning import Cell, Settings, plan
from phi_kernels.conformance.runner import run


@dataclass(frozen=True)
class Conformance:
    op: str
    backend: str
    dtype: str
    settings: Settings

    def check(self) -> None:
        """Fails the test with a reproducer, or skips it if the backend took no case."""
        cell = Cell(self.op, self.backend, self.dtype)
        run([cell], self.settings)
        message = f"{reports.summary([cell])}\n{cell.report}".strip()
        if cell.verdict in (Verdict.FAILED, Verdict.UNCHECKED):
            pytest.fail(message, pytrace=False)
        if cell.verdict is not Verdict.PASSED:
            pytest.skip(message)


def _names(value: Any) -> Sequence[str]:
    return [os.fspath(v) for v in ([value] if isinstance(value, str | os.PathLike) else value)]


def _settings(
    folder: str,
    *,
    ops: Any = (),
    backend: Any = (),
    dtypes: Any = (),
    load: Any = (),
    yaml: Any = None,
    **numbers: Any,
) -> Settings:
    paths = {name: os.path.normpath(os.path.join(folder, name)) for name in _names(load)}
    # A bare name with nothing beside the test is that of an installed plug-in.
    plugins = [n if n.isidentifier() and not os.path.exists(p) else p for n, p in paths.items()]
    specs = Path(folder, yaml) if yaml else None
    return Settings(_names(ops), _names(backend), _names(dtypes), plugins, yaml=specs, **numbers)


def parametrize(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("conformance")
    if marker and marker.args:
        pytest.fail("the conformance mark takes keywords, such as ops=[...]", pytrace=False)
    settings = _settings(str(metafunc.definition.path.parent), **(marker.kwargs if marker else {}))
    given = {name: metafunc.config.getoption(f"conform_{name}") for name in ("cases", "seed")}
    settings = replace(settings, **{k: v for k, v in given.items() if v is not None})
    if (settings.cases is not None and settings.cases < 1) or settings.seed < 0:
        pytest.fail("conformance needs at least one case, and a seed from 0 up", pytrace=False)
    try:
        cells = plan(settings)
    except phi.Error as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    if not cells:
        pytest.fail("no registered kernel matches the conformance mark", pytrace=False)
    metafunc.parametrize(
        "conformance",
        [Conformance(cell.op, cell.backend, cell.dtype, settings) for cell in cells],
        ids=[f"{cell.op}-{cell.backend}-{cell.dtype}" for cell in cells],
    )

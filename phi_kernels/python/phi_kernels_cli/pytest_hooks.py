"""What pytest loads at its start. It stands outside phi_kernels, so it loads nothing compiled."""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("phi-kernels")
    group.addoption(
        "--conform-cases", type=int, metavar="N", help="cases for each conformance test"
    )
    group.addoption("--conform-seed", type=int, metavar="N", help="their seed")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "conformance(ops, backend, dtypes, load, cases, seed, timeout): "
        "the kernels that the test's `conformance` argument runs through",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marked = metafunc.definition.get_closest_marker("conformance")
    if marked and "conformance" in metafunc.fixturenames:
        from phi_kernels.conformance.pytest_plugin import parametrize

        parametrize(metafunc)

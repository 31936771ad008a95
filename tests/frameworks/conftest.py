import pytest


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def ops(torch):
    import phi_kernels.torch

    return phi_kernels.torch

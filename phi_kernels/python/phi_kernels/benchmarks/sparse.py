"""A million Zipf-distributed keys pushed to an embedding table."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from phi_kernels.benchmarks.case import Case, Job, random

KEYS, ROWS, WIDTH = 1_000_000, 1_000_000, 16
RATE, EPSILON, FIRST_MOMENT = 0.01, 1e-6, 0.1
Optimizer = Literal["sgd", "adagrad"]


def _batch(padding: float) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """As in a click model, a hash spreads the hot keys over the table, and 0 is padding."""
    rng = np.random.default_rng(0)
    keys = 1 + rng.permutation(ROWS - 1)[rng.zipf(1.1, KEYS) % (ROWS - 1)]
    keys[rng.random(KEYS) < padding] = 0
    return keys, random(KEYS, WIDTH, seed=1)


def _ours(optimizer: Optimizer, padding: float) -> Job:
    from phi_kernels.sparse import push_sparse

    table, (keys, grads) = random(ROWS, WIDTH), _batch(padding)
    moment = np.full_like(table, FIRST_MOMENT) if optimizer == "adagrad" else None

    def step() -> Any:
        push_sparse(table, keys, grads, RATE, optimizer=optimizer, moment=moment, padding_idx=0)
        return table

    return step


def _torch(optimizer: Optimizer, padding: float) -> Job:
    """The optimiser's step alone. Its backward pass has dropped the padding already."""
    import torch

    table = torch.from_numpy(random(ROWS, WIDTH)).requires_grad_()
    keys, grads = map(torch.from_numpy, _batch(padding))
    torch.nn.functional.embedding(keys, table, 0, sparse=True).backward(grads)  # type: ignore[no-untyped-call]
    stepper: torch.optim.Optimizer = torch.optim.SGD([table], RATE)
    if optimizer == "adagrad":
        stepper = torch.optim.Adagrad(
            [table], RATE, initial_accumulator_value=FIRST_MOMENT, eps=EPSILON
        )

    def step() -> Any:
        stepper.step()
        return table.detach()

    return step


def cases() -> Iterator[Case]:
    workloads: list[tuple[Optimizer, float]] = [("sgd", 0), ("sgd", 0.9), ("adagrad", 0)]
    for optimizer, padding in workloads:
        yield Case(
            f"push_sparse {optimizer}, 1M keys x {WIDTH}, {padding:.0%} padding",
            ours=partial(_ours, optimizer, padding),
            peers={"torch": partial(_torch, optimizer, padding)},
            target=None if padding else "push",
            gradients=True,
        )

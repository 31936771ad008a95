"""sgd, momentum, adam and the sparse optimisers."""

from __future__ import annotations

from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference


def step_cases(draw: Draw) -> Arguments:
    shape = draw.shape()
    return {
        "param": draw.tensor(shape),
        "grad": draw.tensor(shape, non_finite=True),
        "learning_rate": draw.tensor(draw.pick(([1], [])), 0.01, 1),
    }


reference(
    "sgd",
    step_cases,
    paddle=lambda paddle, call: paddle._C_ops.sgd_(
        call["param"].clone(), call["learning_rate"], call["grad"], None, False
    )[0],
)(lambda param, learning_rate, grad: param - learning_rate.reshape(()) * grad)


def _state_dtype(draw: Draw) -> Any:
    return "float32" if draw.dtype.itemsize == 2 and draw.chance(0.5) else draw.dtype


def momentum_cases(draw: Draw) -> Arguments:
    call, decays = step_cases(draw), draw.chance(0.5)
    return call | {
        "velocity": draw.tensor(call["param"].shape, dtype=_state_dtype(draw)),
        "mu": draw.pick((0.9, 0.5, 0.0)),
        "use_nesterov": draw.chance(0.5),
        "regularization_method": "l2_decay" if decays else "",
        "regularization_coeff": draw.real(0, 0.5) if decays else 0.0,
        "rescale_grad": draw.pick((1.0, 0.25)),
    }


def _paddle_momentum(paddle: Any, call: Arguments) -> Any:
    param, grad, velocity, rate, *attributes, rescale_grad = (
        call[name]
        for name in (
            *("param", "grad", "velocity", "learning_rate", "mu", "use_nesterov"),
            *("regularization_method", "regularization_coeff", "rescale_grad"),
        )
    )
    # Its CPU kernel passes over rescale_grad.
    return paddle._C_ops.momentum_(
        param.clone(), grad * rescale_grad, velocity.clone(), rate, None, *attributes, False, 1.0
    )[:2]


@reference("momentum", momentum_cases, paddle=_paddle_momentum)
def momentum(
    param: Array,
    grad: Array,
    velocity: Array,
    learning_rate: Array,
    mu: float,
    use_nesterov: bool,
    regularization_method: str,
    regularization_coeff: float,
    rescale_grad: float,
) -> tuple[Array, Array]:
    slope = rescale_grad * grad + (regularization_coeff * param if regularization_method else 0)
    velocity = mu * velocity + slope
    step = slope + mu * velocity if use_nesterov else velocity
    return param - learning_rate.reshape(()) * step, velocity


def adam_cases(draw: Draw) -> Arguments:
    call, dtype = step_cases(draw), _state_dtype(draw)
    shape, step = call["param"].shape, draw.pick((1, 2, 50))
    beta1, beta2 = draw.pick((0.9, 0.5, 0.0)), draw.pick((0.999, 0.75))
    power_dtype = "float64" if draw.dtype == np.float64 else "float32"
    return call | {
        "moment1": draw.tensor(shape, dtype=dtype),
        "moment2": draw.tensor(shape, 0.1, 2, dtype=dtype),
        "beta1_pow": np.array([beta1**step], power_dtype),
        "beta2_pow": np.array([beta2**step], power_dtype),
        "beta1": beta1,
        "beta2": beta2,
        "epsilon": draw.pick((1e-8, 0.1)),
    }


def _paddle_adam(paddle: Any, call: Arguments) -> Any:
    param, first, second, *powers = (
        call[name].clone() for name in ("param", "moment1", "moment2", "beta1_pow", "beta2_pow")
    )
    paddle._C_ops.adam_(
        *(param, call["grad"], call["learning_rate"], first, second, None, *powers, None, None),
        *(call["beta1"], call["beta2"], call["epsilon"], False, 1000, False, False, False),
    )
    return param, first, second, *powers


@reference("adam", adam_cases, paddle=_paddle_adam)
def adam(
    param: Array,
    grad: Array,
    learning_rate: Array,
    moment1: Array,
    moment2: Array,
    beta1_pow: Array,
    beta2_pow: Array,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> tuple[Array, ...]:
    moment1 = beta1 * moment1 + (1 - beta1) * grad
    moment2 = beta2 * moment2 + (1 - beta2) * grad**2
    mean, square = moment1 / (1 - beta1_pow.item()), moment2 / (1 - beta2_pow.item())
    param = param - learning_rate.item() * mean / (np.sqrt(square) + epsilon)
    return param, moment1, moment2, beta1_pow * beta1, beta2_pow * beta2


def _sparse_cases(draw: Draw) -> Arguments:
    rows, width = draw.pick((1, 3, 40, 300, 2100)), draw.size()
    # The long batch spans several of the chunks in which keys are merged.
    shape = [2500] if draw.chance(0.15) else draw.shape(0, 2)
    keys = draw.indices(shape, rows)
    if draw.chance(0.5):
        keys[draw.rng.random(shape) < 0.9] = draw.pick((0, rows - 1))
    return {
        "table": draw.tensor([rows, width]),
        "keys": keys,
        "grads": draw.tensor([*shape, width], scale=0.25, non_finite=True),
        "learning_rate": draw.pick((0.5, 0.01)),
        "padding_idx": draw.pick((-1, 0, rows - 1)),
    }


def _adagrad_cases(draw: Draw) -> Arguments:
    call = _sparse_cases(draw)
    moment = draw.tensor(call["table"].shape, 0.1, 2, dtype=_state_dtype(draw))
    return call | {"moment": moment, "epsilon": draw.pick((1e-6, 0.1))}


def _merged(table: Array, keys: Array, grads: Array, padding_idx: int) -> Array:
    sums, kept = np.zeros_like(table), keys != padding_idx
    np.add.at(sums, keys[kept], grads[kept])
    return sums


def _stepped(table: Array, keys: Array, padding_idx: int, steps: Array) -> Array:
    """A row that no key names stays as it is, even if its step would be NaN."""
    is_named = np.isin(np.arange(len(table)), keys[keys != padding_idx])
    return np.where(is_named[:, None], table - steps, table)


def _paddle_merged(paddle: Any, call: Arguments) -> Any:
    """The gradient of Paddle's embedding."""
    table = call["table"].detach()
    table.stop_gradient = False
    rows = paddle._C_ops.embedding(call["keys"].reshape([-1]), table, call["padding_idx"], False)
    return paddle.grad(rows, table, call["grads"].reshape(rows.shape))[0]


def _paddle_adagrad(paddle: Any, call: Arguments) -> Any:
    table, moment = call["table"].clone(), call["moment"].clone()
    rate, grad = paddle.full([1], call["learning_rate"], table.dtype), _paddle_merged(paddle, call)
    return paddle._C_ops.adagrad_(table, grad, moment, rate, None, call["epsilon"], False)[:2]


def _most_repeats(call: Arguments) -> int:
    return int(np.bincount(call["keys"].ravel()).max(initial=1))


@reference(
    "sparse_sgd",
    _sparse_cases,
    terms=_most_repeats,
    paddle=lambda paddle, call: (
        call["table"] - call["learning_rate"] * _paddle_merged(paddle, call)
    ),
)
def sparse_sgd(
    table: Array, keys: Array, grads: Array, learning_rate: float, padding_idx: int
) -> Array:
    steps = learning_rate * _merged(table, keys, grads, padding_idx)
    return _stepped(table, keys, padding_idx, steps)


@reference("sparse_adagrad", _adagrad_cases, terms=_most_repeats, paddle=_paddle_adagrad)
def sparse_adagrad(
    table: Array,
    keys: Array,
    grads: Array,
    moment: Array,
    learning_rate: float,
    epsilon: float,
    padding_idx: int,
) -> tuple[Array, Array]:
    sums = _merged(table, keys, grads, padding_idx)
    moment = moment + sums**2
    steps = learning_rate * sums / (np.sqrt(moment) + epsilon)
    return _stepped(table, keys, padding_idx, steps), moment

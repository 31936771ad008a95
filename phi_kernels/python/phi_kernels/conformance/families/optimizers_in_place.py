"""sgd_, momentum_, adam_ and adamw_. `conform` runs them on copies of what they overwrite."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.families import optimizers
from phi_kernels.registry import schema

Step = Callable[..., dict[str, Any]]


def _with_master(draw: Draw, call: Arguments) -> Arguments:
    if not draw.chance(0.4):
        return call
    dtype = "float32" if draw.dtype.itemsize == 2 else draw.dtype
    master = draw.tensor(call["param"].shape, dtype=dtype)
    return call | {"master_param": master, "multi_precision": draw.chance(0.8)}


def _weights(call: Arguments) -> Array:
    return np.asarray(call["master_param" if call["multi_precision"] else "param"])


def _stepped(call: Arguments, weights: Array) -> dict[str, Any]:
    master = weights if call["multi_precision"] else call["master_param"]
    return {"param_out": weights, "master_param_out": master}


def _in_paddle(op: str) -> Callable[[Any, Arguments], Any]:
    def call_paddle(paddle: Any, call: Arguments) -> Any:
        written = schema(op).overwrites
        copies = {n: call[n].clone() for n in written.values() if call[n] is not None}
        getattr(paddle._C_ops, op)(*(call | copies).values())
        return {output: copies.get(name) for output, name in written.items()}

    return call_paddle


def _differs(call: Arguments) -> str | None:
    if call.get("multi_precision"):
        return "its CPU kernel passes over master_param"
    if call.get("rescale_grad", 1) != 1:
        return "its CPU kernel passes over rescale_grad"
    if call.get("lr_ratio", 1) != 1:
        return "its CPU kernel applies lr_ratio to the decay alone"
    return None


def _register(op: str, cases: Callable[[Draw], Arguments]) -> Callable[[Step], Step]:
    def with_master(draw: Draw) -> Arguments:
        return _with_master(draw, cases(draw))

    return reference(op, with_master, paddle=_in_paddle(op), differs=_differs)


@_register("sgd_", optimizers.step_cases)
def sgd_(**call: Any) -> dict[str, Any]:
    return _stepped(call, _weights(call) - call["learning_rate"].item() * call["grad"])


@_register("momentum_", optimizers.momentum_cases)
def momentum_(**call: Any) -> dict[str, Any]:
    plain = {k: v for k, v in call.items() if k not in ("master_param", "multi_precision")}
    plain["param"] = _weights(call)
    weights, velocity = optimizers.momentum(**plain)
    return _stepped(call, weights) | {"velocity_out": velocity}


def _adam_cases(draw: Draw) -> Arguments:
    call = optimizers.adam_cases(draw)
    if draw.chance(0.4):
        largest = draw.tensor(call["param"].shape, 0.1, 2, dtype=call["moment2"].dtype)
        call |= {"moment2_max": largest, "amsgrad": draw.chance(0.8)}
    if draw.chance(0.2):
        call["skip_update"] = np.array([draw.chance(0.5)])
    return call | {
        "lazy_mode": draw.chance(0.3),
        "min_row_size_to_use_multithread": draw.pick((1000, 0)),
        "use_global_beta_pow": draw.chance(0.3),
    }


def _adamw_cases(draw: Draw) -> Arguments:
    return _adam_cases(draw) | {
        "lr_ratio": draw.pick((1.0, 0.5)),
        "coeff": draw.pick((0.01, 0.25)),
        "with_decay": draw.chance(0.7),
    }


@_register("adam_", _adam_cases)
@_register("adamw_", _adamw_cases)
def adamw_(
    lr_ratio: float = 1, coeff: float = 0, with_decay: bool = False, **call: Any
) -> dict[str, Any]:
    state = {output: call[name] for output, name in schema("adamw_").overwrites.items()}
    if call["skip_update"] is not None and call["skip_update"].item():
        return state
    beta1, beta2, grad = call["beta1"], call["beta2"], call["grad"]
    first = state["moment1_out"] = beta1 * call["moment1"] + (1 - beta1) * grad
    second = state["moment2_out"] = beta2 * call["moment2"] + (1 - beta2) * grad**2
    if call["amsgrad"]:
        second = state["moment2_max_out"] = np.maximum(second, call["moment2_max"])
    if not call["use_global_beta_pow"]:
        state["beta1_pow_out"] = call["beta1_pow"] * beta1
        state["beta2_pow_out"] = call["beta2_pow"] * beta2
    mean, square = first / (1 - call["beta1_pow"].item()), second / (1 - call["beta2_pow"].item())
    rate = call["learning_rate"].item() * lr_ratio
    decayed = _weights(call) * (1 - rate * coeff if with_decay else 1)
    return state | _stepped(call, decayed - rate * mean / (np.sqrt(square) + call["epsilon"]))

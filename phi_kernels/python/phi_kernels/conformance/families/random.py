"""Random operators, whose results are judged by their statistics."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.comparison import epsilon, tolerance
from phi_kernels.conformance.draw import as_dtype
from phi_kernels.conformance.families.creation import stored

_SHAPES: tuple[list[int], ...] = ([4001], [50, 80], [3, 7, 99], [], [2, 0])
_SEEDS = (1, 0, 77, -5)
_COARSEST_FIRST = ("bfloat16", "float16", "float32")


def _unlikely(statistics: dict[str, tuple[float, float, float]], count: int) -> str | None:
    """Each is a mean of `count` terms, its expectation, and the deviation of one term.

    Each bound is six standard errors wide, so a right kernel fails once in 10^8 cases.
    """
    for name, (found, expected, spread) in statistics.items():
        if abs(found - expected) > 6 * spread / math.sqrt(count):
            return f"the {name} is {found:.3g}; expected {expected}"
    return None


def _gaussian_cases(draw: Draw) -> Arguments:
    return {
        "shape": draw.pick(_SHAPES),
        "mean": draw.pick((0.0, 3.0, -0.5)),
        "std": draw.pick((1.0, 0.25, 10.0, 0.0)),
        "seed": draw.pick(_SEEDS),
        "dtype": draw.dtype.name,
    }


def _judge_gaussian(call: Arguments, outputs: dict[str, Any]) -> str | None:
    out = np.asarray(outputs["out"], float).ravel()
    if call["std"] == 0 or out.size == 0:
        return None if (out == call["mean"]).all() else "with std 0, an element is not the mean"
    z = (out - call["mean"]) / call["std"]
    if not (np.abs(z) < 9).all():
        return f"an element is {np.abs(z).max():.3g} deviations from the mean"
    if z.size < 1000:
        return None
    statistics = {
        "mean": (z.mean(), 0, 1),
        "variance": ((z**2).mean(), 1, math.sqrt(2)),
        "fourth moment": ((z**4).mean(), 3, math.sqrt(96) * 1.5),  # Its tail is heavy.
        "correlation of neighbours": ((z[1:] * z[:-1]).mean(), 0, 1),
    }
    return _unlikely({f"standardised {k}": v for k, v in statistics.items()}, z.size)


@reference(
    "gaussian",
    _gaussian_cases,
    judge=_judge_gaussian,
    random=True,
    fixed=["dtype"],
)
def gaussian(shape: list[int], mean: float, std: float, dtype: Any) -> Array:
    return stored(np.random.default_rng(0).normal(mean, std, shape), dtype)


def _uniform_cases(draw: Draw) -> Arguments:
    low, high = draw.pick(((-1.0, 1.0), (0.0, 0.5), (-3, 5), (2.0, 2.0)))
    shape, seed = draw.pick(_SHAPES), draw.pick(_SEEDS)
    return {"shape": shape, "dtype": draw.dtype.name, "min": low, "max": high, "seed": seed}


def _judge_uniform(call: Arguments, outputs: dict[str, Any]) -> str | None:
    out, dtype = outputs["out"].ravel(), as_dtype(call["dtype"])
    low, high = (float(stored(float(call[end]), dtype)) for end in ("min", "max"))
    if not ((out >= low) & (out <= high)).all():
        return f"the elements span {out.min():.7g} to {out.max():.7g}"
    is_coarse = high - low <= 100 * epsilon(dtype) * max(abs(low), abs(high))
    if out.size < 1000 or is_coarse:
        return None
    u = (out - low) / (high - low) - 0.5
    statistics = {
        "standardised mean": (u.mean(), 0.0, math.sqrt(1 / 12)),
        "standardised variance": ((u**2).mean(), 1 / 12, math.sqrt(1 / 180)),
        "correlation of neighbours": ((u[1:] * u[:-1]).mean(), 0.0, 1 / 12),
    }
    return _unlikely(statistics, u.size)


@reference("uniform", _uniform_cases, judge=_judge_uniform, random=True, fixed=["dtype"])
def uniform(shape: list[int], dtype: Any, min: float, max: float) -> Array:
    return stored(min + (max - min) * np.random.default_rng(0).random(shape), dtype)


def _dropout_cases(draw: Draw) -> Arguments:
    """A gradient is that of one mask, so its cases fix the seed."""
    seeds = (1, 77, -5) if draw.gradient else _SEEDS
    shape = draw.shape() if draw.gradient or draw.chance(0.5) else [50, 80]
    return {
        "x": draw.tensor(shape, non_finite=True),
        "seed_tensor": np.array([draw.pick(seeds)], np.int32) if draw.chance(0.2) else None,
        "p": draw.pick((0.5, 0.25, 0.0, 1.0)),
        "is_test": draw.chance(0.25),
        "mode": draw.pick(("upscale_in_train", "downgrade_in_infer")),
        "seed": draw.pick(seeds),
        "fix_seed": draw.gradient or draw.chance(0.7),
    }


def _dropped(call: Arguments, mask: Array) -> Array:
    kept, upscales = 1 - call["p"], call["mode"] == "upscale_in_train"
    if call["is_test"]:
        return np.asarray(call["x"] * (1 if upscales else kept))
    return np.where(mask, call["x"] / (kept if upscales and kept else 1), 0)


def _judge_dropout(call: Arguments, outputs: dict[str, Any]) -> str | None:
    out, p = outputs["out"], call["p"]
    mask = outputs["mask"] != 0 if "mask" in outputs else out != 0
    want = _dropped(call, mask)
    # `out` was widened, so only its values tell how finely it was computed.
    holding = (d for d in _COARSEST_FIRST if np.array_equal(stored(out, d), out, equal_nan=True))
    share = tolerance(next(holding, "float64"))
    fits = np.isclose(out, want, share, 1e-7, equal_nan=True) | (np.isinf(out) & (abs(want) > 6e4))
    if not fits.all():
        return f"an element is {out[~fits][0]:.7g}; by its mask, expected {want[~fits][0]:.7g}"
    if call["is_test"] or (0 < p < 1 and out.size * p * (1 - p) < 200) or not out.size:
        return None
    kept = mask.ravel() - (1 - p)
    statistics = {"share of kept elements": (mask.mean(), 1 - p, math.sqrt(p * (1 - p)))}
    if out.size > 1:
        statistics["correlation of neighbours"] = ((kept[1:] * kept[:-1]).mean(), 0, p * (1 - p))
    return _unlikely(statistics, out.size)


def _paddle_dropout(paddle: Any, call: Arguments) -> Any:
    return {"out": paddle._C_ops.dropout(*call.values())}


def _paddle_dropout_differs(call: Arguments) -> str | None:
    if call["is_test"]:
        return "it refuses some tensors of fewer than two axes" if call["x"].ndim < 2 else None
    return "it has another generator, and so another mask" if "out_grad" in call else None


@reference(
    "dropout",
    _dropout_cases,
    judge=_judge_dropout,
    random=True,
    paddle=_paddle_dropout,
    differs=_paddle_dropout_differs,
)
def dropout(**call: Any) -> tuple[Array, Array]:
    is_kept = np.random.default_rng(0).random(call["x"].shape) >= call["p"]
    mask = np.asarray(is_kept | call["is_test"])
    return _dropped(call, mask), mask.astype(np.uint8)

"""Gradients against float64 finite differences.

With L = sum(out * out_grad), a gradient g must give g . v = dL/dv for every direction v. Each input
is moved along one direction that holds all its elements, and along a few single ones.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from phi_kernels.conformance.calls import Outputs, map_tensors, tensors_in
from phi_kernels.conformance.comparison import check_shape, magnitudes, position, tolerance
from phi_kernels.conformance.draw import Array, Discarded, is_float
from phi_kernels.conformance.findings import Fault, Finding
from phi_kernels.conformance.references import Arguments

_STEP = 1e-6
# What a central difference is off by where the curvature jumps, as that of softsign does at 0.
_RESOLUTION = 2e-6
# An output that moves by this share in one step has jumped.
_JUMP = 1e-3
# A gradient kernel also starts from a rounded result of the forward one.
_GRADIENT_FACTOR = 4
_ALL_ELEMENTS_UP_TO = 6


@dataclass(frozen=True)
class _Probe:
    direction: Array
    slope: float
    play: float  # half the distance between the one-sided slopes, which a kink opens


@dataclass(frozen=True)
class _Gradient:
    input: Array
    terms: float
    probes: list[_Probe]


@dataclass(frozen=True)
class Slopes:
    """What finite differences expect of a gradient operator's outputs, by label."""

    gradients: dict[str, _Gradient]
    dtypes: dict[str, np.dtype[Any]]  # from InferMeta
    precision: np.dtype[Any]

    def judge(self, outputs: Outputs) -> float:
        """The largest error as a multiple of the tolerance. Raises Finding if that is above 1."""
        got, worst = dict(tensors_in(outputs)), 0.0
        for label, gradient in self.gradients.items():
            values = check_shape(label, got.get(label), gradient.input.shape)
            if values.dtype != self.dtypes[label]:
                detail = f"{label} is {values.dtype}; expected {self.dtypes[label]}"
                raise Finding(Fault.META, detail)
            share = max(tolerance(t, gradient.terms) for t in (values.dtype, self.precision))
            share = _GRADIENT_FACTOR * share + _RESOLUTION * math.sqrt(max(gradient.terms, 1))
            values = values.astype(np.float64)
            bounds = share * magnitudes(np.nan_to_num(values, posinf=0, neginf=0), gradient.terms)
            for probe in gradient.probes:
                worst = max(worst, _compare(label, values, bounds, probe))
        return worst


def _compare(label: str, values: Array, bounds: Array, probe: _Probe) -> float:
    moved = np.flatnonzero(probe.direction)
    weights = probe.direction.ravel()[moved]
    slope = float(np.sum(values.ravel()[moved] * weights))
    # The elements' rounding errors are independent of the direction, so they add as squares.
    bound = math.sqrt(np.sum((bounds.ravel()[moved] * weights) ** 2))
    error = max(abs(slope - probe.slope) - probe.play, 0) / bound
    if error <= 1:
        return error
    if len(moved) == 1:
        what = f"{label}{position(int(moved[0]), values.shape)} is {slope / weights[0]:.7g}"
        raise Finding(Fault.GRADIENT, f"{what}; expected {probe.slope / weights[0]:.7g}")
    what = f"{label} gives the slope {slope:.7g} along a random direction"
    raise Finding(Fault.GRADIENT, f"{what}; expected {probe.slope:.7g}")


def _directions(movable: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Single elements come first, because they make the plainer report."""
    elements = np.flatnonzero(movable)
    few = len(elements) <= _ALL_ELEMENTS_UP_TO
    for element in elements if few else (elements[rng.integers(len(elements))], elements[-1]):
        direction = np.zeros(movable.shape)
        direction.flat[element] = 1
        yield direction
    if not few:
        draws = rng.uniform(-0.5, 0.5, movable.shape)
        yield np.asarray((draws + np.copysign(0.5, draws)) * movable)


def measure_slopes(
    forward: Callable[[Arguments], Outputs],
    call: Arguments,
    at_call: Outputs,
    out_grads: Outputs,
    gradients: Mapping[str, str],
    kinks: Mapping[str, Array],
    terms: float,
    rng: np.random.Generator,
) -> dict[str, _Gradient]:
    """`gradients` names the input of each output; `out_grads` is by the forward output's name."""
    weights = {label: w.astype(np.float64).ravel() for label, w in tensors_in(out_grads)}
    weight = np.concatenate([np.zeros(0), *weights.values()])

    def flattened(outputs: Outputs) -> Array:
        found = dict(tensors_in(outputs))
        return np.concatenate([np.zeros(0), *(found[label].ravel() for label in weights)])

    def moved(label: str, step: Array) -> Array:
        shifted = map_tensors(call, lambda name, x: np.asarray(x + step) if name == label else x)
        return flattened(forward(shifted))

    middle, measured = flattened(at_call), {}
    for output, name in gradients.items():
        for label, x in tensors_in({name: call[name]}):
            if not is_float(x.dtype):
                continue
            mask = kinks.get(label, kinks.get(name, False))
            movable, probes = ~np.broadcast_to(np.asarray(mask, bool), x.shape), []
            for direction in _directions(movable, rng):
                ahead = moved(label, _STEP * direction) - middle
                behind = middle - moved(label, -_STEP * direction)
                if np.all(np.abs(ahead) + np.abs(behind) <= _JUMP * (1 + np.abs(middle))):
                    slope = np.sum(weight * (ahead + behind)) / (2 * _STEP)
                    play = np.sum(np.abs(weight * (ahead - behind))) / (2 * _STEP)
                    probes.append(_Probe(direction, float(slope), float(play)))
            if movable.any() and not probes:
                raise Discarded
            # Each of the forward terms adds one to some element of the gradient.
            sums = max(terms, terms * weight.size / max(x.size, 1))
            measured[output + label.removeprefix(name)] = _Gradient(x, sums, probes)
    return measured

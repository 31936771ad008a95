"""Joins a pointwise convolution with the depthwise one after it, where that is faster."""

from __future__ import annotations

from phi_kernels.ir.sizes import is_size
from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.passes.matching import as_list
from phi_kernels.programs.schedule import Schedule

_FUSED = "pointwise_depthwise_conv2d"
_CONVOLUTIONS = ("conv2d", "depthwise_conv2d")
# The gain is that the image between the two stays in the second-level cache. A smaller image does
# so anyway, and a larger pointwise filter would not.
_SMALLEST_IMAGE, _LARGEST_FILTER = 1 << 17, 1 << 15
# Any other extra asks for something that the fused operator lacks.
_CARRIED = {"Bias", "fuse_activation", "fuse_alpha", "fuse_beta", "is_test"}
_ACTIVATIONS: dict[tuple[str, float | None, float | None], str] = {
    **{(name, None, None): name for name in ("", "relu", "relu6", "hard_swish", "swish", "gelu")},
    ("gelu_erf", None, None): "gelu",
    ("clip", 0, 6): "relu6",
}


def fuse_with_pointwise(schedule: Schedule, step: Step) -> Value | None:
    if step.op not in _CONVOLUTIONS or step.out.dtype != "float32":
        return None
    first = schedule.sole_producer(step[0], "conv2d")
    if not (first and _is_pointwise(first) and _is_depthwise(step, first[1].shape[0])):
        return None
    activations = [_activation(first), _activation(step)]
    if None in activations or first["data_format"] != step["data_format"]:
        return None
    # Fusing a small image costs next to nothing, so one plan serves all sizes.
    is_small = not is_size(first.out.size) and first.out.size < _SMALLEST_IMAGE
    if is_small or first[1].size > _LARGEST_FILTER:
        return None
    if schedule.target.backend != "onednn" or not schedule.target.runs(_FUSED, step.out):
        return None
    return schedule.emit(
        _FUSED,
        *(first[0], first[1], first["Bias"], step[1], step["Bias"]),
        *(step[name] for name in ("strides", "paddings", "padding_algorithm", "data_format")),
        *activations,
        replaces=[first, step],
    )


def _is_pointwise(conv: Step) -> bool:
    sizes = {conv["groups"], *conv[1].shape[2:], *as_list(conv["strides"])}
    return sizes == {1} and not any(as_list(conv["paddings"]))


def _is_depthwise(conv: Step, channels: int) -> bool:
    is_dense = set(as_list(conv["dilations"])) == {1}
    return is_dense and conv["groups"] == conv[1].shape[0] == channels > 1


def _activation(conv: Step) -> str | None:
    """Its name in the fused operator, or None if that cannot stand for this convolution."""
    extras = conv.extras
    bias = extras.get("Bias")
    if not _CARRIED.issuperset(extras) or (bias and bias.ndim != 1):
        return None
    name = extras.get("fuse_activation", "")
    return _ACTIVATIONS.get((name, extras.get("fuse_alpha"), extras.get("fuse_beta")))

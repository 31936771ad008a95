"""yolo_box, the two roi_align operators, and non-maximum suppression."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference

_NO_COUNTERPART = "it is ONNX's operator"


def _yolo_cases(draw: Draw) -> Arguments:
    batch, anchors, classes = draw.integer(1, 3), draw.integer(1, 3), draw.pick((1, 3, 20))
    iou_aware = draw.chance(0.4)
    shape = [batch, anchors * (5 + classes + iou_aware), *draw.integers(2, 1, 5)]
    return {
        "x": draw.tensor(shape),
        "img_size": draw.tensor([batch, 2], 20, 90, dtype="int32"),
        "anchors": draw.integers(2 * anchors, 5, 40),
        "class_num": classes,
        "conf_thresh": draw.pick((0.01, 0.4)),
        "downsample_ratio": draw.pick((32, 8)),
        "clip_bbox": not draw.chance(0.5),
        "scale_x_y": draw.pick((1.0, 1.25)),
        "iou_aware": iou_aware,
        "iou_aware_factor": draw.pick((0.5, 0.25)),
    }


@reference("yolo_box", _yolo_cases, terms=lambda call: 4)
def yolo_box(x: Array, img_size: Array, anchors: Sequence[int], **call: Any) -> tuple[Array, Array]:
    (batch, _, height, width), count = x.shape, len(anchors) // 2
    skipped = count * call["iou_aware"]
    # As [image, anchor, row, column, entry].
    raw = np.moveaxis(
        x[:, skipped:].reshape(batch, count, 5 + call["class_num"], height, width), 2, -1
    )
    squashed = 1 / (1 + np.exp(-raw))
    confidence = squashed[..., 4:5]
    if skipped:
        overlap, share = 1 / (1 + np.exp(-x[:, :count, ..., None])), call["iou_aware_factor"]
        confidence = confidence ** (1 - share) * overlap**share
    pixels = img_size[:, None, None, None, ::-1]
    cells, cell_size = np.indices((width, height)).T, pixels / [width, height]
    centres = (cells + (squashed[..., :2] - 0.5) * call["scale_x_y"] + 0.5) * cell_size
    sizes = np.exp(raw[..., 2:4]) * np.reshape(anchors, (count, 1, 1, 2))
    reach = sizes * cell_size / call["downsample_ratio"] / 2
    low, high = centres - reach, centres + reach
    if call["clip_bbox"]:
        low, high = np.maximum(low, 0), np.minimum(high, pixels - 1)
    boxes, scores = (
        np.where(confidence < call["conf_thresh"], 0, each).reshape(
            batch, count * height * width, each.shape[-1]
        )
        for each in (np.concatenate([low, high], -1), confidence * squashed[..., 5:])
    )
    return boxes, scores


def _boxes(draw: Draw, shape: Sequence[int], least_side: int = 0) -> Array:
    """On a grid of quarters, where every dtype computes their sides and areas exactly."""
    low = draw.rng.integers(-8, 32, (*shape, 2))
    high = low + draw.rng.integers(least_side, 32, low.shape)
    return draw.cast(np.concatenate([low, high], -1) / 4)


def _region_cases(draw: Draw) -> Arguments:
    batch, count = draw.integer(1, 3), draw.pick((1, 2, 5, 0))
    return {
        "x": draw.tensor([batch, *draw.integers(1, 1, 3), *draw.integers(2, 1, 9)]),
        "boxes": _boxes(draw, [count], least_side=-2),
        "batch_indices": draw.indices([count], batch),
        "pooled_height": draw.integer(1, 4),
        "pooled_width": draw.integer(1, 4),
        "spatial_scale": draw.pick((1.0, 0.5)),
        "sampling_ratio": draw.pick((-1, 0, 1, 2, 3)),
        "aligned": draw.chance(0.5),
    }


def _counted_region_cases(draw: Draw) -> Arguments:
    call = _region_cases(draw)
    counts = np.bincount(call.pop("batch_indices"), minlength=len(call["x"])).astype(np.int32)
    return call | {"boxes_num": None if len(counts) == 1 and draw.chance(0.3) else counts}


def _taps(low: float, high: float, bins: int, pixels: int, call: Arguments) -> tuple[Array, Array]:
    """Two pixels and their weights for each sample, as [bin, sample * 2]."""
    start = low * call["spatial_scale"] - call["aligned"] / 2
    side = (high - low) * call["spatial_scale"]
    side = side if call["aligned"] else max(side, 1)
    samples = call["sampling_ratio"] if call["sampling_ratio"] > 0 else math.ceil(side / bins)
    at = start + side * (2 * np.arange(bins * samples) + 1) / (2 * bins * samples)
    is_inside, at = (at >= -1) & (at <= pixels), at.clip(0, pixels - 1)
    first = at.astype(int)
    places = np.stack([first, np.minimum(first + 1, pixels - 1)], -1)
    weights = np.stack([1 - (at - first), at - first], -1) * is_inside[:, None]
    return places.reshape(bins, places.size // bins), weights.reshape(bins, places.size // bins)


@reference(
    "indexed_roi_align",
    lambda draw: _region_cases(draw) | {"mode": draw.pick(("avg", "max"))},
    paddle=_NO_COUNTERPART,
)
def indexed_roi_align(
    x: Array, boxes: Array, batch_indices: Array, mode: str, **call: Any
) -> Array:
    out = np.zeros((len(boxes), x.shape[1], call["pooled_height"], call["pooled_width"]))
    if not (out.size and x.size):
        return out
    for result, (x1, y1, x2, y2), image in zip(out, boxes, batch_indices, strict=True):
        rows, row_weights = _taps(y1, y2, out.shape[2], x.shape[2], call)
        columns, column_weights = _taps(x1, x2, out.shape[3], x.shape[3], call)
        terms = x[image][:, rows][..., columns] * np.multiply.outer(row_weights, column_weights)
        if terms.size:
            result[:] = terms.max((2, 4)) if mode == "max" else 4 * terms.mean((2, 4))
    return out


def _regions_differ(call: Arguments) -> str | None:
    if call["boxes_num"] is None:
        return "one image needs no boxes_num"
    is_empty = call["aligned"] and (call["boxes"][:, 2:] <= call["boxes"][:, :2]).any()
    return "a box without samples gives 0, not NaN" if is_empty else None


@reference("roi_align", _counted_region_cases, differs=_regions_differ)
def roi_align(boxes_num: Array | None, **call: Any) -> Array:
    counts = len(call["boxes"]) if boxes_num is None else boxes_num
    images = np.cumsum(counts).searchsorted(np.arange(len(call["boxes"])), "right")
    return indexed_roi_align(batch_indices=images, mode="avg", **call)


def _overlap(a: Array, b: Array, extra: int = 0) -> float:
    sides = np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])
    shared = (sides + extra).prod()
    union = (a[2:] - a[:2] + extra).prod() + (b[2:] - b[:2] + extra).prod() - shared
    return float(shared / union) if sides.min() >= 0 else 0


def _greedy(
    scores: Array, lowest: float, tried: int | None, hides: Callable[[int, int, int], bool]
) -> list[int]:
    """`hides` takes a kept box, a candidate, and how many are kept so far."""
    kept: list[int] = []
    for index in [i for i in np.argsort(-scores, kind="stable") if scores[i] > lowest][:tried]:
        if not any(hides(better, index, len(kept)) for better in kept):
            kept.append(index)
    return kept


def _suppression_cases(draw: Draw) -> Arguments:
    batch, classes, count = draw.batch(), draw.integer(1, 3), draw.pick((1, 5, 17, 40, 0))
    boxes, is_centred = _boxes(draw, [batch, count]), draw.chance(0.4)
    if is_centred:
        boxes[..., 2:] = abs(boxes[..., 2:])
    elif draw.chance(0.3):
        boxes = boxes[..., [2, 1, 0, 3]]
    return {
        "boxes": boxes,
        "scores": draw.tensor([batch, classes, count], ties=True),
        "max_per_class": np.array([draw.pick((100, 3, 1, 0))]),
        "iou_threshold": draw.cast([draw.pick((0.5, 0.125, 0, 1))]),
        "score_threshold": draw.cast(draw.pick((0, -1))) if draw.chance(0.6) else None,
        "center_point_box": is_centred,
    }


@reference("non_max_suppression", _suppression_cases, exact=True, paddle=_NO_COUNTERPART)
def non_max_suppression(boxes: Array, scores: Array, **call: Any) -> Array:
    first, second = boxes[..., :2], boxes[..., 2:]
    if call["center_point_box"]:
        corners = np.concatenate([first - second / 2, first + second / 2], -1)
    else:
        corners = np.concatenate([np.minimum(first, second), np.maximum(first, second)], -1)
    lowest = -np.inf if call["score_threshold"] is None else call["score_threshold"].item()

    def kept(own: Array, scores: Array) -> list[int]:
        most = call["iou_threshold"].item()
        return _greedy(scores, lowest, None, lambda a, b, _: _overlap(own[a], own[b]) > most)

    rows = [
        (image, label, index)
        for image, label in np.ndindex(scores.shape[:2])
        for index in kept(corners[image], scores[image, label])[: call["max_per_class"].item()]
    ]
    return np.array(rows, np.int64).reshape(-1, 3)


def _multiclass_cases(draw: Draw) -> Arguments:
    batch, classes, count = draw.integer(1, 3), draw.integer(1, 4), draw.pick((1, 5, 17, 40))
    is_per_class = draw.chance(0.4)
    counts = np.bincount(draw.indices([count], batch), minlength=batch).astype(np.int32)
    return {
        "bboxes": _boxes(draw, [count, classes] if is_per_class else [batch, count], least_side=1),
        "scores": draw.tensor(
            [count, classes] if is_per_class else [batch, classes, count], ties=True
        ),
        "rois_num": counts if is_per_class else None,
        "score_threshold": draw.pick((0.0, -1.0, 9.0)),
        "nms_top_k": draw.pick((-1, 8, 2)),
        "keep_top_k": draw.pick((-1, 10, 3)),
        "nms_threshold": draw.pick((0.25, 0.75)),
        "normalized": not draw.chance(0.5),
        "nms_eta": draw.pick((1.0, 0.75)),
        "background_label": draw.pick((0, -1, 1)),
    }


@reference("multiclass_nms3", _multiclass_cases, exact=True)
def multiclass_nms3(bboxes: Array, scores: Array, **call: Any) -> tuple[Array, Array, Array]:
    boxes, is_per_class = bboxes.reshape(-1, 4), scores.ndim == 2
    rows = np.arange(len(boxes)).reshape(bboxes.shape[:2])
    if is_per_class:
        cuts = np.cumsum(call["rois_num"])[:-1]
        images = list(zip(np.split(rows.T, cuts, 1), np.split(scores.T, cuts, 1), strict=True))
    else:
        images = list(zip(np.broadcast_to(rows[:, None], scores.shape), scores, strict=True))
    limits = [call["nms_threshold"]]
    for _ in boxes:
        limits.append(limits[-1] * (call["nms_eta"] if limits[-1] > 0.5 else 1))

    def kept(own: Array, scores: Array) -> list[int]:
        def hides(a: int, b: int, count: int) -> bool:
            return not _overlap(own[a], own[b], not call["normalized"]) <= limits[count]

        tried = None if call["nms_top_k"] < 0 else call["nms_top_k"]
        found = _greedy(scores, call["score_threshold"], tried, hides)
        return sorted(found) if is_per_class else found

    results: list[tuple[int, float, int]] = []
    counts: list[int] = []
    for own_rows, own_scores in images:
        found = [
            (label, own[index], places[index])
            for label, (places, own) in enumerate(zip(own_rows, own_scores, strict=True))
            if label != call["background_label"]
            for index in kept(boxes[places], own)
        ]
        best = sorted(found, key=lambda each: -each[1])[: call["keep_top_k"]]
        results += [each for each in found if call["keep_top_k"] < 0 or each in best]
        counts.append(len(results) - sum(counts))
    out = np.array([[label, score, *boxes[row]] for label, score, row in results]).reshape(-1, 6)
    index = np.array([row for _, _, row in results], np.int32).reshape(-1, 1)
    return out, index, np.array(counts, np.int32)

"""Models that no hub has as ONNX, written in PyTorch and exported by it, as their users do.

Each function writes one file, with seeded weights.
"""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

_DETECTOR_CLASSES, _DETECTOR_STRIDE = 20, 16
# The most boxes of one class, the overlap that suppresses a box, and the least score.
_NMS_SETTINGS = (100, 0.45, 0.25)


def bilstm(path: str) -> None:
    """A tagger: an embedding, two bidirectional layers of 256 units, and 17 tags."""
    torch.manual_seed(0)
    embed, head = nn.Embedding(10_000, 128), nn.Linear(512, 17)
    layers = nn.LSTM(128, 256, num_layers=2, bidirectional=True, batch_first=True)
    axes = {0: "batch", 1: "length"}
    _export(
        path,
        lambda tokens: head(layers(embed(tokens))[0]),
        [embed, layers, head],
        {"tokens": (torch.ones(1, 5, dtype=torch.long), axes)},
        {"tags": axes},
    )


def detector(path: str) -> None:
    """One stage and no anchors, as YOLO: a box and class scores for each cell, and then NMS."""
    torch.manual_seed(0)
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise((3, 16, 32, 64, 128)):
        layers += [nn.Conv2d(inputs, outputs, 3, 2, 1), nn.SiLU()]
        layers += [nn.Conv2d(outputs, outputs, 3, 1, 1), nn.SiLU()]
    head = nn.Conv2d(128, 4 + _DETECTOR_CLASSES, 1)
    body = nn.Sequential(*layers)
    with torch.no_grad():
        # Calibrated on noise, so that about a hundredth of the scores pass, as on a photo.
        x = torch.randn(1, 3, 128, 128)
        for layer in [*layers, head]:
            if isinstance(layer, nn.Conv2d) and layer.bias is not None:
                spread, mean = torch.std_mean(layer(x), (0, 2, 3))
                layer.weight /= spread.view(-1, 1, 1, 1)
                layer.bias.copy_((layer.bias - mean) / spread)
            x = layer(x)
        assert head.bias is not None
        head.bias[4:] -= 3.5

    def detect(image: Tensor) -> tuple[Tensor, ...]:
        cells = head(body(image))[0]
        rows, columns = (torch.arange(size).float() for size in cells.shape[1:])
        centres = torch.stack(torch.meshgrid(rows, columns, indexing="ij")) + 0.5
        reach = 1 + 3 * cells[:4].sigmoid()
        corners = torch.cat([centres - reach[:2], centres + reach[2:]]) * _DETECTOR_STRIDE
        boxes, scores = corners.flatten(1).t(), cells[4:].sigmoid().flatten(1)
        chosen = _NonMaxSuppression.apply(boxes[None], scores[None])  # type: ignore[no-untyped-call]
        labels, places = chosen[:, 1], chosen[:, 2]
        return boxes[places], scores[labels, places], labels

    found = {0: "detections"}
    _export(
        path,
        detect,
        [body, head],
        {"image": (torch.randn(1, 3, 64, 96), {2: "height", 3: "width"})},
        {"boxes": found, "scores": found, "labels": found},
    )


class _NonMaxSuppression(torch.autograd.Function):
    """Stands for ONNX's node in a trace, which needs only the rank and dtype of its result."""

    @staticmethod
    def forward(context: Any, boxes: Tensor, scores: Tensor) -> Tensor:
        return torch.zeros(2, 3, dtype=torch.long)

    @staticmethod
    def symbolic(graph: Any, boxes: Any, scores: Any) -> Any:
        settings = (graph.op("Constant", value_t=torch.tensor([each])) for each in _NMS_SETTINGS)
        return graph.op("NonMaxSuppression", boxes, scores, *settings)


class _Model(nn.Module):
    def __init__(self, function: Callable[..., Any], parts: Sequence[nn.Module]) -> None:
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


def _export(
    path: str,
    function: Callable[..., Any],
    parts: Sequence[nn.Module],
    inputs: Mapping[str, tuple[Tensor, dict[int, str]]],
    outputs: Mapping[str, dict[int, str]],
) -> None:
    """Each input has an example, and each input and output the names of the axes that vary."""
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Model(function, parts).eval(),
            tuple(example for example, _ in inputs.values()),
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={name: axes for name, (_, axes) in inputs.items()} | dict(outputs),
            opset_version=17,
            dynamo=False,
        )

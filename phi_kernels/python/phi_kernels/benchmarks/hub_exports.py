"""Hugging Face's models, through `transformers` and the defaults of PyTorch's exporter.

Each function writes one model, whose weights the exporter puts in a file beside it.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

_transformers = importlib.import_module("transformers")
# An example for each input, with the names of its axes that vary.
_Inputs = Mapping[str, tuple[Tensor, dict[int, str]]]
_BATCH = {0: "batch_size"}
_TOKENS = _BATCH | {1: "sequence_length"}


def text_encoder(path: str, repository: str) -> None:
    model = _load("AutoModel", repository)
    names = ["input_ids", "attention_mask"]
    names += ["token_type_ids"] * hasattr(model.config, "type_vocab_size")
    _export(
        path,
        model,
        lambda *inputs: model(**dict(zip(names, inputs, strict=True))).last_hidden_state,
        {name: (torch.ones(2, 8, dtype=torch.long), _TOKENS) for name in names},
        ["last_hidden_state"],
    )


def classifier(path: str, repository: str) -> None:
    model = _load("AutoModelForImageClassification", repository)
    inputs = {"pixel_values": (torch.zeros(2, 3, 224, 224), _BATCH)}
    _export(path, model, lambda images: model(images).logits, inputs, ["logits"])


def speech_encoder(path: str, repository: str) -> None:
    model = _load("AutoModel", repository).get_encoder()
    inputs = {"input_features": (torch.zeros(2, model.config.num_mel_bins, 3000), _BATCH)}
    _export(path, model, lambda mels: model(mels).last_hidden_state, inputs, ["last_hidden_state"])


def decoder(path: str, repository: str) -> None:
    """With its KV cache, under Optimum's names."""
    model = _load("AutoModelForCausalLM", repository)
    config = model.config

    def step(ids: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        cache = _transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        given = dict(attention_mask=mask, position_ids=positions, past_key_values=cache)
        logits = model(ids, use_cache=True, **given).logits
        return logits, *(each for layer in cache.layers for each in (layer.keys, layer.values))

    inputs = {
        "input_ids": (torch.ones(2, 3, dtype=torch.long), _TOKENS),
        "attention_mask": (
            torch.ones(2, 8, dtype=torch.long),
            _BATCH | {1: "total_sequence_length"},
        ),
        "position_ids": (torch.arange(5, 8).repeat(2, 1), _TOKENS),
    }
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    caches = [f"{i}.{kind}" for i in range(config.num_hidden_layers) for kind in ("key", "value")]
    for name in caches:
        example = torch.zeros(2, heads, 5, config.hidden_size // config.num_attention_heads)
        inputs[f"past_key_values.{name}"] = example, _BATCH | {2: "past_sequence_length"}
    _export(path, model, step, inputs, ["logits", *(f"present.{name}" for name in caches)])


def _load(kind: str, repository: str) -> Any:
    return getattr(_transformers, kind).from_pretrained(repository, dtype=torch.float32)


class _Flat(nn.Module):
    """A model that takes and returns plain tensors."""

    def __init__(self, model: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.function = model, function

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


def _export(
    path: str,
    model: nn.Module,
    function: Callable[..., Any],
    inputs: _Inputs,
    outputs: Sequence[str],
) -> None:
    examples, axes = zip(*inputs.values(), strict=True)
    torch.onnx.export(
        _Flat(model, function).eval(),
        examples,
        path,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_shapes=(axes,),
    )

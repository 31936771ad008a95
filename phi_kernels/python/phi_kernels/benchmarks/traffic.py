"""Requests to models, of shapes that keep changing. It imports none of the timed libraries."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Feeds = dict[str, NDArray[Any]]
Size = tuple[int, ...]
Run = Callable[[Feeds], Sequence[NDArray[Any]]]


@dataclass(frozen=True)
class Traffic:
    title: str
    feeds: Callable[..., Feeds]  # of a size's numbers
    first: Size  # what a session answers before it is timed; it is not among `sizes`
    sizes: Sequence[Size]
    carries: Sequence[str] = ()  # inputs that take the later outputs of the request before

    def requests(self) -> list[Feeds]:
        """A carried input is given only for the first."""
        made = (self.feeds(*size) for size in self.sizes)
        return [
            {name: array for name, array in feeds.items() if not index or name not in self.carries}
            for index, feeds in enumerate(made)
        ]

    def answers(self, run: Run, requests: Sequence[Feeds]) -> Iterator[Sequence[NDArray[Any]]]:
        carried: Feeds = {}
        for feeds in requests:
            results = run(feeds | carried)
            kept = len(results) - len(self.carries)
            carried = dict(zip(self.carries, results[kept:], strict=True))
            yield results[:kept]


def _ids(low: int, high: int, *shape: int) -> NDArray[np.int64]:
    return np.random.default_rng(shape).integers(low, high, shape)


def _noise(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def sentences(batch: int, length: int) -> Feeds:
    ids = _ids(1000, 20000, batch, length)
    return dict(input_ids=ids, attention_mask=np.ones_like(ids), token_type_ids=np.zeros_like(ids))


def untyped_sentences(batch: int, length: int) -> Feeds:
    feeds = sentences(batch, length)
    del feeds["token_type_ids"]
    return feeds


@dataclass(frozen=True)
class Decoder:
    """The shape of a language model's KV cache."""

    layers: int
    heads: int
    head_size: int = 64

    @property
    def caches(self) -> list[str]:
        kinds = "key", "value"
        return [f"past_key_values.{layer}.{kind}" for layer in range(self.layers) for kind in kinds]

    def step(self, batch: int, new: int, past: int) -> Feeds:
        """The tokens are given, not sampled, so that every library does the same work."""
        past_values = _noise(2 * self.layers, batch, self.heads, past, self.head_size)
        return {
            "input_ids": _ids(1000, 20000, batch, past + new)[:, past:].copy(),
            "attention_mask": np.ones((batch, past + new), np.int64),
            "position_ids": np.tile(np.arange(past, past + new), (batch, 1)),
            **dict(zip(self.caches, past_values, strict=True)),
        }


DISTILGPT2, SMOLLM2 = Decoder(layers=6, heads=12), Decoder(layers=30, heads=3)


def pictures(batch: int) -> Feeds:
    """Patches of several sizes. Plain noise would leave the ranges that photos calibrate."""
    scales = (
        _noise(batch, 3, 224 // side, 224 // side).repeat(side, 2).repeat(side, 3) * side**0.5
        for side in (2, 8, 32)
    )
    return {"pixel_values": np.sum(list(scales), 0) / 8}


def mels(batch: int) -> Feeds:
    """Whisper's 30 seconds."""
    return {"input_features": _noise(batch, 80, 3000) / 2}


def printed_lines(batch: int, height: int, width: int) -> Feeds:
    """Rows of dark marks on white. On plain noise a detector's whole result would be near 0."""
    marks = (_noise(batch, 1, height, width)[..., ::2, ::2] > 0.3).repeat(2, 2).repeat(2, 3)
    in_letter = (abs(np.arange(height) % 48 - 24) < 10)[:, None] & (np.arange(width) % 14 < 10)
    is_dark = marks[..., :height, :width] & in_letter
    return {"x": np.where(is_dark, -1, 1).astype(np.float32).repeat(3, 1)}


def _phonemes(count: int) -> Feeds:
    """With the voice's two noises scaled to 0, so that results can be compared."""
    ids = _ids(14, 60, 1, count)
    ids[:, 1::2] = 0  # piper puts a blank after each
    return dict(input=ids, input_lengths=np.array([count]), scales=np.array([0, 1, 0], np.float32))


def _shuffled(sizes: Sequence[Size]) -> list[Size]:
    return [sizes[index] for index in np.random.default_rng(0).permutation(len(sizes))]


# The tokens of English sentences are about log-normal, with a median near 20.
_NATURAL = np.random.default_rng(0).lognormal(np.log(20), 0.5, 200).astype(int).clip(5, 128)

TRAFFIC = {
    "MiniLM": Traffic(
        "MiniLM, 200 sentences of natural lengths",
        sentences,
        (1, 4),
        [(1, int(length)) for length in _NATURAL],
    ),
    "distilgpt2": Traffic(
        "distilgpt2 with its KV cache, 64 tokens",
        DISTILGPT2.step,
        (1, 4, 0),
        [(1, 8, 0), *((1, 1, past) for past in range(8, 71))],
        DISTILGPT2.caches,
    ),
    "recognition": Traffic(
        "PP-OCR recognition, lines of 20 widths",
        printed_lines,
        (1, 48, 320),
        _shuffled([(1, 48, width) for width in range(100, 660, 28)]),
    ),
    "BiLSTM": Traffic(
        "a BiLSTM at 50 lengths",
        lambda *shape: {"tokens": _ids(0, 10_000, *shape)},
        (1, 8),
        _shuffled([(1, length) for length in range(10, 110, 2)]),
    ),
    "piper": Traffic(
        "a piper voice, 6 phrases",
        _phonemes,
        (11,),
        _shuffled([(count,) for count in range(21, 81, 10)]),
    ),
    "detector": Traffic(
        "a detector with NMS, 20 image sizes",
        lambda height, width: {"image": _noise(1, 3, height, width)},
        (256, 256),
        _shuffled([(h, w) for h in range(288, 544, 64) for w in range(320, 640, 64)]),
    ),
}

"""Whole models on shapes that their session has never seen."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from phi_kernels.benchmarks import libraries, model_files
from phi_kernels.benchmarks.case import TRAINED_TOLERANCE, Case, FreshJob
from phi_kernels.benchmarks.traffic import TRAFFIC, Feeds, Run

_ROUNDS = 3  # Each loads the model again.
_FILES = {
    "MiniLM": model_files.MINILM,
    "distilgpt2": model_files.GPT2,
    "recognition": "*_rec*.onnx",
    "piper": model_files.PIPER,
}
_SEEDED = {"BiLSTM": "bilstm", "detector": "detector"}


def cases() -> Iterator[Case]:
    for name, traffic in TRAFFIC.items():
        yield Case(
            traffic.title,
            partial(_job, name, _ours),
            {
                "onnxruntime": partial(_job, name, _onnxruntime),
                "openvino": partial(_job, name, _openvino),
            },
            f"shapes: {name}",
            tolerance=TRAINED_TOLERANCE,
            skipped=why_absent(name),
            rounds=_ROUNDS,
            model=_FILES.get(name, ""),
        )


def why_absent(name: str) -> str:
    if name in _SEEDED:
        return "" if libraries.LIBRARIES["torch"].is_installed else "PyTorch exports its model"
    return model_files.why_absent(_FILES[name])


def model_of(name: str) -> Path:
    path = model_files.seeded(_SEEDED[name]) if name in _SEEDED else model_files.find(_FILES[name])
    assert path, why_absent(name)
    return path


def _job(name: str, open_session: Callable[[Path], Run]) -> FreshJob:
    traffic, path = TRAFFIC[name], model_of(name)
    requests = traffic.requests()

    def start() -> Iterator[Any]:
        run = open_session(path)
        run(traffic.feeds(*traffic.first))
        return itertools.chain.from_iterable(traffic.answers(run, requests))

    return FreshJob(start)


def _ours(path: Path) -> Run:
    library = libraries.load(libraries.OURS)
    library.clear_cache()
    options = SimpleNamespace(intra_op_num_threads=libraries.thread_count())
    return partial(library.InferenceSession(path, options).run, None)


def _onnxruntime(path: Path) -> Run:
    runtime = libraries.load("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = libraries.thread_count()
    return partial(runtime.InferenceSession(path, options, ["CPUExecutionProvider"]).run, None)


def _openvino(path: Path) -> Run:
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": libraries.thread_count(),
        "PERFORMANCE_HINT": "LATENCY",
    }
    compiled = libraries.load("openvino").Core().compile_model(path, "CPU", settings)
    # Two take turns, so that one's results can be the other's inputs without a copy.
    requests = itertools.cycle([compiled.create_infer_request() for _ in range(2)])

    def run(feeds: Feeds) -> tuple[np.ndarray[Any, Any], ...]:
        results = next(requests).infer(feeds, share_inputs=True, share_outputs=True)
        return tuple(results.to_tuple())

    return run

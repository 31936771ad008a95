"""Finds the models. Nothing is downloaded unless `download` is called."""

from __future__ import annotations

import importlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from phi_kernels.benchmarks import libraries
from phi_kernels.benchmarks.process import Failure, describe_exit


class _Copied(NamedTuple):
    repository: str
    file: str


class _Exported(NamedTuple):
    function: str  # of hub_exports.py
    repository: str


class _Quantized(NamedTuple):
    function: str  # of quantizers.py
    source: str  # a key of HUB


FOLDER_VARIABLE = "PHI_BENCH_MODELS"
MINILM, PIPER, GPT2 = "all-MiniLM-L6-v2.onnx", "en_US-ljspeech-medium.onnx", "distilgpt2-kv.onnx"
HUB: dict[str, _Copied | _Exported | _Quantized] = {
    MINILM: _Copied("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    PIPER: _Copied("rhasspy/piper-voices", f"en/en_US/ljspeech/medium/{PIPER}"),
    "minilm.onnx": _Exported("text_encoder", "sentence-transformers/all-MiniLM-L6-v2"),
    "distilbert.onnx": _Exported("text_encoder", "distilbert/distilbert-base-uncased"),
    "vit-b.onnx": _Exported("classifier", "google/vit-base-patch16-224"),
    "resnet50.onnx": _Exported("classifier", "microsoft/resnet-50"),
    "whisper-tiny-encoder.onnx": _Exported("speech_encoder", "openai/whisper-tiny"),
    GPT2: _Exported("decoder", "distilbert/distilgpt2"),
    "smollm2-kv.onnx": _Exported("decoder", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "resnet50-int8.onnx": _Quantized("static", "resnet50.onnx"),
    "resnet50-int7.onnx": _Quantized("static_7_bits", "resnet50.onnx"),
    "resnet50-int8-signed.onnx": _Quantized("static_defaults", "resnet50.onnx"),
    "minilm-int8.onnx": _Quantized("dynamic", "minilm.onnx"),
    "distilbert-int8.onnx": _Quantized("dynamic", "distilbert.onnx"),
    "minilm-xenova-int8.onnx": _Copied("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
}
_WRITE = """\
import importlib
module = importlib.import_module("phi_kernels.benchmarks." + sys.argv[1])
getattr(module, sys.argv[2])(*sys.argv[3:])
"""


def folder() -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or _cache() / "models")


def find(pattern: str) -> Path | None:
    return min(folder().glob(pattern), default=None)


def why_absent(pattern: str) -> str:
    if find(pattern):
        return ""
    return "no model file; " + (
        "pass --download" if pattern in HUB else f"--models has no {pattern}"
    )


def download(name: str) -> Path:
    """Unless the folder has it."""
    path = folder() / name
    if not path.exists():
        with _draft_of(path) as draft:
            match HUB[name]:
                case _Copied(repository, file):
                    hub = importlib.import_module("huggingface_hub")
                    shutil.copyfile(hub.hf_hub_download(repository, file), draft)
                case _Exported(function, repository):
                    _write("hub_exports", function, draft, repository)
                case _Quantized(function, source):
                    _write("quantizers", function, draft, download(source))
    return path


def seeded(name: str) -> Path:
    """What that function of torch_exports.py writes. It is kept for later runs."""
    path = _cache() / "seeded" / f"{name}.onnx"
    if not path.exists():
        with _draft_of(path) as draft:
            _write("torch_exports", name, draft)
    return path


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "phi-kernels"


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    """The model takes its place last, so one that is there has its file of weights too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as drafts:
        draft = Path(drafts, path.name)
        yield draft
        for file in sorted(draft.parent.iterdir(), key=draft.__eq__):
            file.replace(path.with_name(file.name))


def _write(module: str, function: str, *arguments: Path | str) -> None:
    """In a process of its own, since the exporters must not meet the library that is timed."""
    command = [*libraries.python_command(_WRITE), module, function, *arguments]
    environment = libraries.environment(1) | {"HF_HUB_DISABLE_TELEMETRY": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise Failure(f"the export {describe_exit(done.returncode, done.stderr)}")

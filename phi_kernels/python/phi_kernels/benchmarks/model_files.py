"""Finds the models. Nothing is downloaded unless `download` is called."""

from __future__ import annotations

import importlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from phi_kernels.benchmarks import libraries
from phi_kernels.benchmarks.process import Failure, describe_exit

FOLDER_VARIABLE = "PHI_BENCH_MODELS"
MINILM, PIPER, GPT2 = "all-MiniLM-L6-v2.onnx", "en_US-ljspeech-medium.onnx", "distilgpt2.onnx"
# The repository and the file. The hub has distilgpt2's weights alone, which we export.
HUB = {
    MINILM: ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    PIPER: ("rhasspy/piper-voices", f"en/en_US/ljspeech/medium/{PIPER}"),
    GPT2: ("distilbert/distilgpt2", "model.safetensors"),
}
_EXPORT = """\
from phi_kernels.benchmarks import torch_exports
getattr(torch_exports, sys.argv[1])(*sys.argv[2:])
"""


def folder() -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or _cache() / "models")


def find(pattern: str) -> Path | None:
    return min(folder().glob(pattern), default=None)


def download(name: str) -> Path:
    """Unless the folder has it."""
    path = folder() / name
    if not path.exists():
        source = importlib.import_module("huggingface_hub").hf_hub_download(*HUB[name])
        with _draft_of(path) as draft:
            _export("gpt2", draft, source) if name == GPT2 else shutil.copyfile(source, draft)
    return path


def seeded(name: str) -> Path:
    """What that function of torch_exports.py writes. It is kept for later runs."""
    path = _cache() / "seeded" / f"{name}.onnx"
    if not path.exists():
        with _draft_of(path) as draft:
            _export(name, draft)
    return path


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "phi-kernels"


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}.part")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _export(function: str, *arguments: Path | str) -> None:
    """In a process of its own, since PyTorch must not meet the library that is timed."""
    command = [*libraries.python_command(_EXPORT), function, *arguments]
    done = subprocess.run(command, env=libraries.environment(1), capture_output=True, text=True)
    if done.returncode:
        raise Failure(f"the export {describe_exit(done.returncode, done.stderr)}")

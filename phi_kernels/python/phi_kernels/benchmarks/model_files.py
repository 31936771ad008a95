"""Finds the trained models. Nothing is downloaded unless `download` is called."""

from __future__ import annotations

import importlib
import os
import shutil
from pathlib import Path

FOLDER_VARIABLE = "PHI_BENCH_MODELS"
MINILM = "all-MiniLM-L6-v2.onnx"


def folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get(FOLDER_VARIABLE) or cache / "phi-kernels" / "models")


def find(pattern: str) -> Path | None:
    return min(folder().glob(pattern), default=None)


def download() -> None:
    if find(MINILM):
        return
    hub = importlib.import_module("huggingface_hub")
    source = hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    folder().mkdir(parents=True, exist_ok=True)
    draft = folder() / f".{os.getpid()}.part"
    try:
        shutil.copyfile(source, draft)
        draft.replace(folder() / MINILM)
    finally:
        draft.unlink(missing_ok=True)

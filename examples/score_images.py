"""Classify a folder of images on a Dask cluster, with one pickled program on every worker.

    python examples/score_images.py resnet.onnx photos/ > scores.csv
    python examples/score_images.py resnet.onnx /shared/photos --scheduler tcp://host:8786

The model takes ImageNet-normalised NCHW images and gives logits. Without --scheduler, a local
cluster has one single-threaded worker for each core. Remote workers need phi-kernels, Pillow and
the folder, but not the model's file. Needs this package's `examples` extra.
"""

# Dask's client has no annotations.
# mypy: allow-untyped-calls

from __future__ import annotations

import argparse
import csv
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from dask.distributed import Client
from numpy.typing import NDArray
from PIL import Image, ImageOps

import phi_kernels as phi

USUAL_SIZE = 224  # where the model leaves it open
USUAL_BATCH = 16


class Score(NamedTuple):
    file: str
    label: int | None = None
    probability: float | None = None
    error: str = ""


def load_photo(path: str, height: int, width: int) -> NDArray[np.float32]:
    with Image.open(path) as photo:
        upright = ImageOps.exif_transpose(photo).convert("RGB")
    fitted = ImageOps.fit(upright, (width, height), Image.Resampling.BICUBIC)
    pixels = (np.asarray(fitted) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.asarray(pixels.transpose(2, 0, 1), np.float32)


def input_shape(program: phi.Program) -> list[int]:
    (declared,) = (spec.shape for spec in program.inputs)
    usual = (USUAL_BATCH, 3, USUAL_SIZE, USUAL_SIZE)
    return [d if isinstance(d, int) else u for d, u in zip(declared or usual, usual, strict=True)]


def score_batch(paths: Sequence[str], program: phi.Program) -> list[Score]:
    """Runs on a worker. Every batch has the same shape, so the worker builds one plan."""
    images = np.zeros(input_shape(program), np.float32)
    errors = {}
    for index, path in enumerate(paths):
        try:
            images[index] = load_photo(path, *images.shape[2:])
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            errors[path] = str(error)
    logits = program.run({program.inputs[0].name: images})[program.outputs[0].name]
    rows = phi.softmax(phi.reshape(logits, [len(images), -1])).numpy()
    return [
        Score(path, error=errors[path])
        if path in errors
        else Score(path, int(row.argmax()), float(row.max()))
        for path, row in zip(paths, rows, strict=False)
    ]


def score_folder(client: Client, program: phi.Program, folder: Path) -> list[Score]:
    suffixes = Image.registered_extensions()
    paths = sorted(str(p) for p in folder.resolve().rglob("*") if p.suffix.lower() in suffixes)
    size = input_shape(program)[0]
    batches = [paths[start : start + size] for start in range(0, len(paths), size)]
    # Sent once to each worker, which keeps it, and with it the packed weights, for all its tasks.
    client.wait_for_workers(1)
    shared = client.scatter(program, broadcast=True)
    results = client.gather(client.map(score_batch, batches, program=shared))
    return [score for batch in results for score in batch]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="of a running cluster")
    parser.add_argument("--workers", type=int, help="of the local cluster")
    args = parser.parse_args()
    if not args.folder.is_dir():
        parser.error(f"{args.folder} is not a folder")
    try:
        program = phi.load(args.model)
    except (phi.Error, OSError) as error:
        parser.error(str(error))
    if [len(spec.shape or "NCHW") for spec in program.inputs] != [4]:
        parser.error(f"the model takes {', '.join(map(str, program.inputs))}; expected one image")

    local = dict(n_workers=args.workers, threads_per_worker=1, dashboard_address=None)
    with Client(args.scheduler) if args.scheduler else Client(**local) as client:
        scores = score_folder(client, program, args.folder)
    csv.writer(sys.stdout, lineterminator="\n").writerows([Score._fields, *scores])
    return 1 if any(score.error for score in scores) else 0


if __name__ == "__main__":
    sys.exit(main())

"""Run a model on .npy inputs.

MODEL is an .onnx file, a Paddle .json or .pdmodel with its .pdiparams, or a saved program. Each
output's name, dtype, shape and range is printed. --output writes them, by name, to one .npz file.

  phi-kernels run resnet.onnx --input x=photo.npy --output logits.npz
  phi-kernels run bert.onnx --input input_ids=ids.npy --input attention_mask=mask.npy
"""

from __future__ import annotations

import argparse
import contextlib
import os
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import phi_kernels as phi
from phi_codegen import progress
from phi_codegen.cli import EXIT_FINE, CommandError
from phi_codegen.diagnostics import printable, quote
from phi_kernels.commands.options import add_backend_options, errors_as_wrong_calls
from phi_kernels.ir.graph import TensorSpec
from phi_kernels.whole_files import replacing

_LONGEST_NAME = 0xFFFF - len(".npy")  # bytes, in a ZIP file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model = parser.add_argument(
        "model", type=Path, metavar="MODEL", help="its file, folder or prefix"
    )
    model.required = False  # If it comes last, --input has taken it.
    parser.add_argument(
        "--input",
        action="extend",
        nargs="+",
        default=[],
        metavar="[NAME=]FILE.npy",
        help="one for each input; a model with one input needs no NAME",
    )
    parser.add_argument("--output", type=Path, metavar="FILE.npz", help="write the outputs")
    add_backend_options(parser)


@errors_as_wrong_calls()
def run(args: argparse.Namespace) -> int:
    if args.model is None:
        if len(args.input) < 2 or args.input[-1].endswith(".npy"):
            raise CommandError("MODEL is missing, as in `phi-kernels run model.onnx --input x.npy`")
        args.model = Path(args.input.pop())
    if args.output:
        _check_output(args.output, [args.model, *map(_file_of, args.input)])
    for plugin in args.load:
        phi.load_plugin(plugin)
    with phi.backend(args.backend) if args.backend else contextlib.nullcontext():
        with progress.step(f"reading {args.model}"):
            program = phi.load(args.model)
        if args.output:
            _check_names([spec.name for spec in program.outputs])
        with progress.step(f"running {args.model}"):
            results = program.run(_feeds(args.input, program.inputs))
    outputs = {name: tensor.numpy() for name, tensor in results.items()}
    if args.output:
        _write(args.output, outputs)
    for name, array in outputs.items():
        span = f", {array.min():.6g} to {array.max():.6g}" if array.size else ""
        print(printable(f"{TensorSpec(name, array.shape, array.dtype)}{span}"))
    return EXIT_FINE


def _file_of(word: str) -> Path:
    return Path(os.path.expanduser(word if os.path.exists(word) else word.partition("=")[2]))


def _check_output(output: Path, read: Sequence[Path]) -> None:
    if output.is_dir() or not output.parent.is_dir():
        raise CommandError(f"--output {output} is not a file in a folder that exists")
    if output.exists() and any(path.exists() and path.samefile(output) for path in read):
        raise CommandError(f"--output {output} would replace a file that this run reads")


def _check_names(names: Sequence[str]) -> None:
    """Those that numpy.load would not give back."""
    taken = set(names)
    for name in names:
        if f"{name}.npy" in taken:
            problem = f"numpy.load would take {quote(f'{name}.npy')} for {quote(name)}"
        elif "\0" in name or len(name.encode()) > _LONGEST_NAME:
            problem = f"a .npz file cannot hold the name {quote(name)}"
        else:
            continue
        raise CommandError(f"--output: {problem}; rename that output, or use phi.load in Python")


def _feeds(words: Sequence[str], inputs: Sequence[TensorSpec]) -> dict[str, NDArray[Any]]:
    feeds = {}
    for word in words:
        # Both a name and a path may hold "=".
        name = max((s.name for s in inputs if word.startswith(f"{s.name}=")), key=len, default=None)
        if name is not None:
            file = word[len(name) + 1 :]
        elif len(inputs) == 1 and ("=" not in word or os.path.exists(word)):
            name, file = inputs[0].name, word
        else:
            listed = "".join(f"\n  {printable(str(spec))}" for spec in inputs)
            raise CommandError(f"--input {word} is not NAME=FILE.npy for any input:{listed}")
        if name in feeds:
            raise CommandError(f"the input {name} is given twice")
        feeds[name] = _read(os.path.expanduser(file))
    return feeds


def _read(file: str) -> NDArray[Any]:
    with open(file, "rb") as stream:
        if stream.peek(2).startswith(b"PK"):
            raise CommandError(f"{file} is a .npz archive; give each input as a .npy file")
        try:
            array: NDArray[Any] = np.lib.format.read_array(stream, allow_pickle=False)
        except (ValueError, MemoryError) as error:
            raise CommandError(f"{file} is not a whole .npy file of numbers: {error}") from error
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _write(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Not by numpy.savez, which could not take an output named "file"."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            # .npy has no bfloat16, and float32 holds it exactly.
            portable = array.astype(np.float32) if array.dtype.kind == "V" else array
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, portable, allow_pickle=False)

"""`bench --op`: a plug-in's kernel beside the built-in one, its reference or a PyTorch function."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import importlib.util
import itertools
import json
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

import phi_kernels as phi
from phi_codegen import progress
from phi_codegen.cli import EXIT_FINDINGS, EXIT_FINE, CommandError
from phi_codegen.tables import table
from phi_kernels import _native, registry
from phi_kernels.benchmarks import author
from phi_kernels.commands.call_words import parse_call
from phi_kernels.conformance import catalog
from phi_kernels.conformance.agreement import Agreement
from phi_kernels.conformance.calls import describe, evaluate, with_defaults
from phi_kernels.conformance.cases import quietly
from phi_kernels.conformance.draw import is_float

_ROUNDS = 7
_OWN_OPTIONS = ("op", "load", "values", "shape", "dtype", "torch", "backend")
_OTHER_OPTIONS = ("only", "match", "peer", "output", "models", "download")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("to time a plug-in's kernel").add_argument
    add("--load", action="append", metavar="PLUGIN", help="its folder, library or name")
    add("--op", metavar="NAME", help="the operator")
    add("values", nargs="*", default=[], metavar="[NAME=]VALUE", help="as for `explain`")
    add("--shape", action="append", help="of each tensor that is not given; may be repeated")
    add("--dtype", action="append", help="of each tensor that names none; may be repeated")
    add("--torch", metavar="CODE", help="an expression of the arguments, or a function's name")
    add("--backend", help="the default is that of the plug-in's kernel")


def is_wanted(args: argparse.Namespace) -> bool:
    return any(getattr(args, name) for name in _OWN_OPTIONS)


def run(args: argparse.Namespace) -> int:
    if not (args.op and args.load):
        raise CommandError("timing a plug-in's kernel needs both --load PLUGIN and --op NAME")
    if other := [name for name in _OTHER_OPTIONS if getattr(args, name)]:
        raise CommandError(f"--{other[0]} does not go with --op")
    if args.torch and not importlib.util.find_spec("torch"):
        raise CommandError("--torch needs PyTorch, which is not installed")
    built_in = phi.kernels(args.op) if args.op in phi.operators() else []
    backends = phi.backends()
    for plugin in args.load:
        catalog.load(plugin)
    own = phi.kernels(args.op)
    for kernel in built_in:
        own.remove(kernel)
    if not own:
        raise CommandError(f"{' and '.join(args.load)} registers no kernel for {args.op}")

    rows = []
    counts = args.threads or [phi.get_num_threads()]
    with author.process_without_plugins() if built_in else contextlib.nullcontext() as process:
        for shape, dtype in itertools.product(args.shape or [None], args.dtype or ["float32"]):
            arguments = _arguments(args.op, args.values, shape, dtype)
            backend, kernel_dtype = _backend_of(args, arguments, own)
            for threads in counts:
                call = describe(args.op, arguments)
                progress.show(call)
                ours = author.kernel(args.op, arguments, backend, threads)
                agreement = Agreement(args.op, arguments, kernel_dtype, ours.result)
                chosen = args.backend if args.backend in backends else None
                peers = _peers(args, arguments, threads, process, chosen)
                row = _compare(ours, peers, agreement, args.rounds or _ROUNDS)
                rows.append({"call": call, "threads": threads, **row})
                if not args.json:
                    _print(rows[-1])
    if args.json:
        progress.show("")
        print(json.dumps({"op": args.op, "rows": rows}, indent=2))
    return EXIT_FINDINGS if any(row["disagreements"] for row in rows) else EXIT_FINE


def _arguments(op: str, words: Sequence[str], shape: str | None, dtype: str) -> dict[str, Any]:
    rng = np.random.default_rng(0)

    def fill(sizes: list[int], named: str | None) -> Any:
        like = phi.cast(np.float32(0), named or dtype).dtype
        # 0 and 1 are valid as indices, labels and masks.
        values = rng.standard_normal(sizes) if is_float(like) else rng.integers(0, 2, sizes)
        return np.asarray(values).astype(like)

    args = registry.schema(op).args
    positional, keywords = parse_call(op, words, fill)
    given = {arg.name: value for arg, value in zip(args, positional, strict=False)}
    if len(given) < len(positional) or given.keys() & keywords.keys():
        raise CommandError(f"{op}: too many arguments, or one is given twice")
    given |= keywords
    left = [a for a in args if "Tensor" in a.type and not a.optional and a.name not in given]
    if left and shape is None:
        raise CommandError(f"give the shape of {left[0].name}, as in --shape 64x512")
    if shape is not None and not left:
        raise CommandError("--shape is for tensors that are not given, and all are")
    given |= parse_call(op, [f"{arg.name}={shape}" for arg in left], fill)[1]
    return {arg.name: given[arg.name] for arg in args if arg.name in given} | given


def _backend_of(
    args: argparse.Namespace, arguments: dict[str, Any], own: Sequence[phi.KernelInfo]
) -> tuple[str, str]:
    """One on which the plug-in's kernel takes this call, and the kernel's dtype."""
    reasons = []
    for backend in dict.fromkeys([args.backend] if args.backend else (k.backend for k in own)):
        if not _native.describe_backend(backend)["on_host"]:
            reasons.append(f"{backend} is not on the host, and only such kernels can be timed")
            continue
        try:
            with phi.backend(backend):
                explanation = phi.explain(args.op, **arguments)
        except phi.UnsupportedError as error:
            reasons.append(str(error))
            continue
        if explanation.kernel in own:
            return backend, explanation.kernel.dtype
        reasons.append(str(explanation))
    raise CommandError("\n".join(["no kernel of the plug-in takes this call", *reasons]))


def _peers(
    args: argparse.Namespace,
    arguments: dict[str, Any],
    threads: int,
    process: Executor | None,
    backend: str | None,
) -> list[author.Contender]:
    peers = []
    if process:
        with contextlib.suppress(phi.UnsupportedError):  # The plug-in may add a dtype.
            peers.append(author.built_in(process, args.op, arguments, backend, threads))
    if args.torch:
        try:
            peers.append(author.in_torch(args.torch, with_defaults(args.op, arguments), threads))
        except Exception as error:
            raise CommandError(f"--torch: {type(error).__name__}: {error}") from error
    return peers


def _compare(
    ours: author.Contender, peers: list[author.Contender], agreement: Agreement, rounds: int
) -> dict[str, Any]:
    """Nothing is timed unless all agree."""
    if not (peers or agreement.reference):
        raise CommandError("nothing else computes it; give --torch, or write a reference.py")
    try:
        problems = {peer.name: agreement.problem_of(peer.result) for peer in peers}
    except ValueError as error:
        raise CommandError(f"--torch: {error}") from error
    problems["NumPy reference"] = agreement.problem
    disagreements = {name: problem for name, problem in problems.items() if problem}
    if disagreements:
        return {"disagreements": disagreements, "times": []}
    with quietly():
        if agreement.reference:
            job = partial(evaluate, agreement.reference, agreement.call)
            peers = [*peers, author.function("NumPy reference, in float64", job)]
        times = author.measure([ours, *peers], rounds)
    rows = [{**dataclasses.asdict(time), "ratio": time.ms / times[0].ms} for time in times]
    return {"disagreements": {}, "times": rows}


def _print(row: dict[str, Any]) -> None:
    progress.show("")
    print(f"{row['call']}, threads: {row['threads']}")
    for name, problem in row["disagreements"].items():
        print(f"  the kernel and {name} disagree: {problem}")
    if row["times"]:
        cells = [
            [
                f"  {time['name']}",
                f"{time['ms']:.4g}",
                f"{time['fastest_ms']:.4g} to {time['slowest_ms']:.4g}",
                f"{time['ratio']:.2f}",
            ]
            for time in row["times"]
        ]
        print(table([["", "ms", "range", "over the kernel's"], *cells], left_aligned=1))
    print(flush=True)

"""Saved programs: the entries of the archive, or under the name `whole` the archive itself."""

import io
import re
import zipfile
from pathlib import Path

import numpy as np

import phi_kernels as phi
from parser_fuzzing import running
from parser_fuzzing.mutations import mutated_bytes, mutated_json
from phi_kernels import registry
from phi_kernels.ir.graph import Graph, Node, Ref, TensorSpec, leaves, map_leaves
from phi_kernels.programs import archive
from phi_kernels.programs.passes import PASSES
from phi_kernels.readers.onnx.rules import RULES
from phi_kernels.readers.paddle import signatures
from phi_kernels.readers.paddle.assembly import specs

_FIXTURES = Path(__file__).parents[2] / "programs/saved"
_SETTINGS = {"optimize": True, "extras": {}, "cache_limit": [4, 1 << 20]}
_LARGEST_SEED = 8000  # bytes
_WORDS = [*registry.operators(), *PASSES, *(extra.name for extra in specs().extras)]
_WORDS += [f"onnx.{op}" for op in RULES] + [f"paddle.{op}" for op in signatures._RULES]
_WORDS += ["ref", "float", "bytes", "dtype", "array", "dict", "nan", "inf"] * 10


def seeds():
    """A call of each operator, as conformance draws it; and the stored programs of the tests."""
    for op in registry.operators():
        calls = (_saved_call(op, number) for number in range(3))
        if saved := next((each for each in calls if 0 < len(each) < _LARGEST_SEED), None):
            yield _entries(saved)
    for file in sorted(_FIXTURES.glob("*.phi")):
        yield _entries(file.read_bytes())
        yield {"whole": file.read_bytes()}


def _saved_call(op, number):
    from phi_kernels.conformance.cases import make_case

    graph, file = Graph(), io.BytesIO()

    def refer(array):
        name = f"t{len(graph.inputs) + len(graph.constants)}"
        if not graph.inputs:
            graph.inputs.append(TensorSpec(name, array.shape, array.dtype))
        else:
            graph.constants[name] = np.array(array, order="C")
        return Ref(name)

    dtypes = sorted({kernel.dtype for kernel in registry.kernels(op)})
    try:
        dtype = "float32" if "float32" in dtypes else dtypes[0]
        arguments = make_case(op, 0, number, dtype).arguments
        count = len(list(leaves(getattr(phi, op)(**arguments), phi.Tensor)))
    except (phi.Error, AttributeError, IndexError):  # It has no kernel, case or function.
        return b""
    graph.outputs = [TensorSpec(f"y{index}") for index in range(count)]
    names = tuple(spec.name for spec in graph.outputs)
    graph.nodes = [Node(op, (), map_leaves(arguments, np.ndarray, refer), names)]
    archive.write(file, graph, _SETTINGS)
    return file.getvalue()


def _entries(saved):
    with zipfile.ZipFile(io.BytesIO(saved)) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def _zipped(entries):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as opened:
        for name, data in entries.items():
            opened.writestr(zipfile.ZipInfo(name), data)
    return file.getvalue()


def mutate(files, rng):
    choice = rng.random()
    if "whole" in files:
        # Elsewhere a change only fails the checksum.
        data = files["whole"]
        start = rng.choice([match.start() for match in re.finditer(b"PK", data)] or [0])
        header = mutated_bytes(data[start : start + 46], rng)
        files["whole"] = data[:start] + header + data[start + 46 :]
    elif choice < 0.02:
        whole = _zipped(files)
        files.clear()
        files["whole"] = whole
    elif choice < 0.12 or "program.json" not in files:
        name = rng.choice(list(files))
        files[name] = mutated_bytes(files[name], rng)
    else:
        files["program.json"] = mutated_json(files["program.json"], _WORDS, rng)


def check(files, folder):
    (folder / "m.phi").write_bytes(files["whole"] if "whole" in files else _zipped(files))
    return running.load_and_run(folder / "m.phi")

"""Paddle's parameter files, beside a model that gives each weight as an output."""

import math
import struct

import numpy as np

from parser_fuzzing import running
from parser_fuzzing.mutations import INTEGERS, mutated_bytes, mutated_message
from phi_kernels.readers.paddle import messages

_CODES = {dtype: code for code, dtype in messages.DTYPES.items()}
_SHAPES = [(), (0,), (3,), (2, 0, 5), (2, 3), (1, 2, 1, 2)]


def record(code, shape, data, levels=()):
    """One weight. `levels` are the bytes of its sequence offsets."""
    header = messages.Tensor(dtype=code, dims=shape).SerializeToString()
    sequences = b"".join(struct.pack("<Q", len(level)) + level for level in levels)
    start = struct.pack("<IQ", 0, len(levels)) + sequences + struct.pack("<Ii", 0, len(header))
    return start + header + data


def weights_file(arrays):
    return b"".join(
        record(_CODES[a.dtype], a.shape, a.tobytes()) for _, a in sorted(arrays.items())
    )


def _files(weights, levels=()):
    """A model and its parameters, which agree on each (dtype code, shape) however odd it is."""
    program, records = messages.Program(), []
    block = program.blocks.add()
    for column, (code, shape) in enumerate(weights):
        kind = {"kind": messages.DENSE_TENSOR, "dense": {"tensor": {"dtype": code, "dims": shape}}}
        block.variables.add(name=f"w{column}", persistable=True, type=kind)
        slot = {"name": "X", "variables": [f"w{column}"]}
        block.ops.add(type="fetch", inputs=[slot], attributes=[{"name": "col", "int": column}])
        size = math.prod(shape) * messages.DTYPES.get(code, np.dtype("f4")).itemsize
        data = bytes(n % 2 for n in range(min(size, 512)))
        records.append(record(code, shape, data, levels))
    return {"m.pdmodel": program.SerializeToString(), "m.pdiparams": b"".join(records)}


def seeds():
    for code in messages.DTYPES:
        yield _files([(code, shape) for shape in _SHAPES[code % 3 :: 2]])
    yield _files([(5, (4, 2))], levels=[struct.pack("<3Q", 0, 1, 4), b""])


def _odd_weight(rng):
    sizes = [rng.choice([0, 1, 1, 2, rng.choice(INTEGERS)]) for _ in range(rng.randrange(4))]
    ones = [1] * rng.choice([0, 0, 0, 8, 32, 70])
    return rng.choice([*messages.DTYPES, rng.randrange(-1, 30)]), sizes + ones


def mutate(files, rng):
    choice = rng.random()
    if choice < 0.2:
        levels = [bytes(rng.choice([0, 3, 8]))] * rng.choice([0, 0, 1, 500])
        files.update(_files([_odd_weight(rng) for _ in range(rng.randint(1, 2))], levels))
    elif choice < 0.3:
        files["m.pdmodel"] = mutated_message(files.get("m.pdmodel", b""), messages.Program, [], rng)
    else:
        files["m.pdiparams"] = mutated_bytes(files.get("m.pdiparams", b""), rng)


def check(files, folder):
    running.write({"m.pdmodel": b""} | files, folder, ["m.pdmodel", "m.pdiparams"])
    program = running.load(folder / "m.pdmodel")
    if program is None:
        return False
    constants = program.graph.constants
    if constants:
        assert [a.tobytes() for _, a in sorted(constants.items())] == _data_in(files["m.pdiparams"])
    for name, array in (running.run(program) or {}).items():
        if name in constants:
            assert array.tobytes() == constants[name].tobytes()
            assert array.dtype != bool or array.view(np.uint8).max(initial=0) <= 1
    return True


def _data_in(file):
    """A second reader, which knows nothing of the model."""
    at, found = 0, []
    while at < len(file):
        (levels,) = struct.unpack_from("<Q", file, at + 4)
        at += 12
        for _ in range(levels):
            at += 8 + struct.unpack_from("<Q", file, at)[0]
        version, length = struct.unpack_from("<Ii", file, at)
        assert version == 0
        header = messages.Tensor.FromString(file[at + 8 : at + 8 + length])
        start = at + 8 + length
        at = start + math.prod(header.dims) * messages.DTYPES[header.dtype].itemsize
        found.append(bytes(map(bool, file[start:at])) if header.dtype == 0 else file[start:at])
    return found

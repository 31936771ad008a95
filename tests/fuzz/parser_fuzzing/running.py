"""What must hold for any file that is given to `phi.load`."""

import json
import math
import pickle

import numpy as np

import phi_kernels as phi
import phi_kernels.readers.onnx.model  # Imported here, the readers are instrumented.
import phi_kernels.readers.paddle.legacy
import phi_kernels.readers.paddle.pir
from parser_fuzzing.guards import READING_BYTES, memory_cap
from phi_kernels.readers.paddle.assembly import specs

_LARGEST_FEED, _LONGEST_AXIS = 1 << 16, 256  # elements; more may rightly take long
_LONGEST_MESSAGE = 20_000

specs()  # Read once, and not within some input's time.


def write(files, folder, names):
    for name in names:
        if name in files:
            (folder / name).write_bytes(files[name])


def load(path):
    """The program, or None if an error of ours names the file."""
    try:
        with memory_cap(READING_BYTES):
            program = phi.load(path)
    except (phi.ModelError, phi.UnsupportedError) as error:
        assert path.name in str(error) and len(str(error)) < _LONGEST_MESSAGE, error
        return None
    # As `phi-kernels inspect` shows them.
    json.dumps([[s.name, s.shape] for s in program.inputs + program.outputs])
    json.dumps(program.metadata)
    repr(program)
    pickle.dumps(program)
    return program


def run(program):
    """The outputs, or None if an error of ours refuses the run."""
    feeds = {}
    for spec in program.inputs:
        declared = (2, 4) if spec.shape is None else spec.shape
        shape = [int(size) if isinstance(size, int) else 4 for size in declared]
        if len(shape) > 32 or not all(0 <= size <= _LONGEST_AXIS for size in shape):
            return None
        if math.prod(filter(None, shape)) > _LARGEST_FEED:
            return None
        feeds[spec.name] = np.ones(shape, spec.dtype or np.float32)
    try:
        return {name: tensor.numpy() for name, tensor in program.run(feeds).items()}
    except phi.Error:
        return None


def load_and_run(path):
    program = load(path)
    return program is not None and run(program) is not None

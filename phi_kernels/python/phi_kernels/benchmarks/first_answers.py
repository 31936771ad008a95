"""What a model costs beside its warm runs: the first answer, a new shape, and memory."""

from __future__ import annotations

import statistics
import tempfile
from collections.abc import Iterator
from functools import partial

from phi_kernels.benchmarks import libraries, shapes, traffic
from phi_kernels.benchmarks.footprint import Measured, numbers_from, row_of
from phi_kernels.benchmarks.process import Failure
from phi_kernels.benchmarks.results import Footprint
from phi_kernels.benchmarks.targets import FIRST_ANSWER_RATIO, NEW_SHAPE_MS, TRANSFORMER_PEAK_RATIO

_ROUNDS = 3
_TRANSFORMERS = ("MiniLM", "distilgpt2")
# Takes the model's file, its name, and a folder for bytecode, which an installed package has.
# The traffic is read by its path, since importing it by name would import us first.
_START = f"""\
import runpy
traffic = runpy.run_path({traffic.__file__!r})["TRAFFIC"][sys.argv[2]]
feeds = traffic.feeds(*traffic.first)
sys.dont_write_bytecode, sys.pycache_prefix = False, sys.argv[3]
start = time.perf_counter()
"""
_SESSIONS = (
    "import phi_kernels\nsession = phi_kernels.InferenceSession(sys.argv[1])\n"
    "run = lambda feeds: session.run(None, feeds)\n",
    libraries.LOAD_MODEL["onnxruntime"],
)
_FIRST_ANSWER = "run(feeds)\nprint((time.perf_counter() - start) * 1000)\n"
_PEAK = """\
for _ in traffic.answers(run, traffic.requests()):
    pass
print(megabytes("VmHWM"))
"""
_NEW_SHAPES = """\
def milliseconds(feeds):
    start = time.perf_counter()
    run(feeds)
    return (time.perf_counter() - start) * 1000
run(feeds)
requests = [traffic.feeds(*size) for size in dict.fromkeys(traffic.sizes)]
times = [[milliseconds(feeds) for _ in range(3)] for feeds in requests]
print(len(times), *numpy.mean(times, 0))
"""


def measure(has_onnxruntime: bool, rounds: int | None) -> Iterator[Footprint]:
    no_peer = "" if has_onnxruntime else "it needs ONNX Runtime"
    present = [name for name in traffic.TRAFFIC if not shapes.why_absent(name)]
    with tempfile.TemporaryDirectory() as bytecode:
        yield row_of(
            "from import to the first answer, over ONNX Runtime's, geometric mean",
            FIRST_ANSWER_RATIO,
            no_peer or ("" if present else "no model is here"),
            partial(_first_answers, present, rounds or _ROUNDS, bytecode),
        )
        yield row_of(
            "MiniLM: a new shape beyond a repeated one, ms",
            NEW_SHAPE_MS,
            shapes.why_absent("MiniLM"),
            partial(_new_shapes, bytecode),
        )
        for name in _TRANSFORMERS:
            yield row_of(
                f"{name}'s peak memory over ONNX Runtime's",
                TRANSFORMER_PEAK_RATIO,
                no_peer or shapes.why_absent(name),
                partial(_peaks, name, bytecode),
            )


def _numbers(session: str, script: str, name: str, bytecode: str) -> list[float]:
    try:
        return numbers_from(_START + session + script, str(shapes.model_of(name)), name, bytecode)
    except Failure as failure:
        raise Failure(f"{name}: {failure}") from None


def _first_answers(names: list[str], rounds: int, bytecode: str) -> Measured:
    """The import is timed too, since either library may leave part of it until a model needs it."""

    def both(name: str) -> list[float]:
        return [_numbers(session, _FIRST_ANSWER, name, bytecode)[0] for session in _SESSIONS]

    both(names[0])  # It leaves the bytecode.
    times = {
        name: list(map(statistics.median, zip(*(both(name) for _ in range(rounds)), strict=True)))
        for name in names
    }
    parts = [f"{name} {ours:.0f} against {theirs:.0f} ms" for name, (ours, theirs) in times.items()]
    parts += [f"{name} is absent" for name in traffic.TRAFFIC if name not in names]
    ratios = (ours / theirs for ours, theirs in times.values())
    return statistics.geometric_mean(ratios), "; ".join(parts)


def _new_shapes(bytecode: str) -> Measured:
    count, new, _, repeated = _numbers(_SESSIONS[0], _NEW_SHAPES, "MiniLM", bytecode)
    return new - repeated, f"{new:.2f} against {repeated:.2f} ms, the means of {count:.0f} lengths"


def _peaks(name: str, bytecode: str) -> Measured:
    ours, theirs = (_numbers(session, _PEAK, name, bytecode)[0] for session in _SESSIONS)
    return ours / theirs, f"{ours:.0f} against {theirs:.0f} MB resident"

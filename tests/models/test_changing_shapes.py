"""Whatever shapes a program has run, it answers the next as a fresh one and ONNX Runtime do."""

import numpy as np
import onnxruntime
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import phi_kernels as phi
from phi_kernels.benchmarks import model_files
from phi_kernels.benchmarks.traffic import TRAFFIC, printed_lines


def up_to(most, least=0):
    """The smallest sizes come often, since rules and passes treat them apart."""
    return st.integers(least, least + 2) | st.integers(least, most)


def sides(most):
    return st.integers(1, most // 32).map(lambda count: 32 * count)


# The sizes to draw, and a sequence that is always tried.
SIZES = {
    "MiniLM": (st.tuples(up_to(3), up_to(70)), [(1, 1), (2, 9), (0, 4), (1, 0), (9, 9), (1, 1)]),
    "distilgpt2": (
        st.tuples(up_to(3, 1), up_to(12, 1), up_to(40)),
        [(1, 1, 0), (1, 1, 1), (2, 5, 0), (1, 1, 2), (2, 2, 2)],
    ),
    "recognition": (
        st.tuples(up_to(3), st.just(48), up_to(400, 8)),
        [(1, 48, 8), (2, 48, 131), (0, 48, 64), (1, 48, 48)],
    ),
    "detection": (st.tuples(up_to(2, 1), sides(192), sides(192)), [(1, 32, 32), (2, 96, 64)]),
    "BiLSTM": (st.tuples(up_to(4, 1), up_to(60, 1)), [(1, 1), (3, 17), (1, 2), (2, 1)]),
    "piper": (st.tuples(up_to(24, 1)), [(1,), (12,), (2,), (5,)]),
    "detector": (st.tuples(up_to(200, 1), up_to(200, 1)), [(1, 1), (160, 97), (16, 64), (1, 1)]),
}
DOWNLOADS = {
    "MiniLM": model_files.MINILM,
    "distilgpt2": model_files.GPT2,
    "piper": model_files.PIPER,
}


def model_file(name, request):
    if name in DOWNLOADS:
        return model_files.download(DOWNLOADS[name])
    if name in ("recognition", "detection"):
        return next(request.getfixturevalue("rapidocr").rglob(f"*_{name[:3]}_*.onnx"))
    return model_files.seeded(name.lower())


def answer(program, feeds):
    """None is a refusal, which only an empty input may get."""
    try:
        return [result.numpy() for result in program.run(feeds).values()]
    except phi.Error:
        if next(iter(feeds.values())).size:
            raise
        return None


def assert_close(got, want, tolerance):
    for mine, expected in zip(got, want, strict=True):
        # A detector's map of a page without text is all near 0.
        bound = tolerance * np.abs(expected).max(initial=0.01)
        np.testing.assert_allclose(mine, expected, rtol=0, atol=bound, strict=True)


@pytest.mark.parametrize("name", SIZES)
def test_any_sequence_of_shapes(name, request):
    path, (sizes, always) = model_file(name, request), SIZES[name]
    graph, peer = phi.load(path).graph, onnxruntime.InferenceSession(path)
    feeds_of = printed_lines if name == "detection" else TRAFFIC[name].feeds

    @settings(max_examples=3, deadline=None, database=None)
    @given(st.lists(sizes, min_size=3, max_size=5))
    @example(always)
    def check(sequence):
        program = phi.Program(graph)
        for size in sequence:
            feeds = feeds_of(*size)
            got, want = answer(program, feeds), answer(phi.Program(graph), feeds)
            assert (got is None) == (want is None)
            assert_close(got or [], want or [], 1e-4)
            if next(iter(feeds.values())).size:
                assert_close(got, peer.run(None, feeds), 1e-3)

    check()

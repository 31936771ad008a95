"""What planning leaves undone: copies of weights, collections and imports."""

import gc

import numpy as np
import onnx
import pytest

import phi_kernels as phi

TIED = """
<ir_version: 8, opset_import: ["" : 17]>
g (int64[n] ids) => (float[n, 512] y {also}) {{
  rows = Gather(table, ids)
  columns = Transpose(table)
  y = MatMul(rows, columns)
  z = Add(columns, y)
}}"""
TABLE = np.random.default_rng(0).standard_normal((512, 64), np.float32)


def tied(also=""):
    model = onnx.parser.parse_model(TIED.format(also=also))
    model.graph.initializer.append(onnx.numpy_helper.from_array(TABLE, "table"))
    return model


@pytest.mark.parametrize(("optimize", "copies"), [(True, 1), (False, 2)])
def test_a_product_reads_a_tied_table_itself(optimize, copies):
    program, ids = phi.load(tied(), optimize), np.array([3, 500])
    with phi.backend("cpu"):  # It packs nothing.
        assert program.cost({"ids": ids}).weight_bytes == copies * TABLE.nbytes
    got = program.run({"ids": ids})["y"]
    np.testing.assert_allclose(got, TABLE[ids] @ TABLE.T, atol=1e-4)


def test_any_other_reader_gets_the_transposed_copy():
    ids = np.array([7])
    got = phi.load(tied(", float[64, 512] z")).run({"ids": ids})["z"]
    np.testing.assert_allclose(got, TABLE.T + TABLE[ids] @ TABLE.T, atol=1e-4)


@pytest.mark.parametrize("is_enabled", [True, False])
def test_the_collector_is_left_as_it_was(is_enabled):
    gc.enable() if is_enabled else gc.disable()
    try:
        program = phi.load(tied(", float[64, 512] z"))
        program.run({"ids": np.array([7])})
        with pytest.raises(phi.Error):
            program.run({"ids": np.array([7, 8])})
        with pytest.raises(phi.ModelError):
            phi.load(b"no model")
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()


def test_a_first_answer_imports_nothing_slow(run_python, tmp_path):
    onnx.save(tied(), tmp_path / "tied.onnx")
    script = """
        import sys, numpy
        before = set(sys.modules)
        import phi_kernels
        phi_kernels.InferenceSession(sys.argv[1]).run(None, {"ids": numpy.array([7])})
        slow = {"onnx", "zipfile", "hashlib", "fractions", "yaml"} & set(sys.modules) - before
        assert not slow, slow
    """
    run_python(script, tmp_path / "tied.onnx", prelude="")

"""`phi.InferenceSession` answers and refuses as ONNX Runtime's does."""

import queue
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

import phi_kernels as phi

pytestmark = pytest.mark.unsanitized

MODEL = """
<ir_version: 8, opset_import: ["" : 13], producer_name: "p", metadata_props: ["labels" : "a b"]>
g (float[n, 2] x, float s, int64[?] k, float[2] w)
  => (float[n, width] y, float[] same, int64[?] kept, float[2, n] turned, float[3] stored)
<float[2] w = {1, 2}, float[3] stored = {4, 5, 6}> {
  scaled = Mul(x, s)
  y = Add(scaled, w)
  same = Identity(x)
  kept = Identity(k)
  turned = Transpose(y)
}"""


@pytest.fixture(scope="module")
def ort():
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    return onnxruntime


@pytest.fixture(scope="module")
def model():
    return onnx.parser.parse_model(MODEL).SerializeToString()


@pytest.fixture(scope="module")
def ours(model):
    return phi.InferenceSession(model)


@pytest.fixture(scope="module")
def theirs(ort, model):
    return ort.InferenceSession(model)


def feeds(rows=3, **changes):
    x = np.arange(2 * rows, dtype=np.float32).reshape(rows, 2)
    return {"x": x, "s": np.array(2, np.float32), "k": np.array([7])} | changes


def assert_same(got, want):
    for mine, expected in zip(got, want, strict=True):
        np.testing.assert_array_equal(mine, expected, strict=True)


def test_it_describes_the_model(ours, theirs):
    for method in ("get_inputs", "get_outputs", "get_overridable_initializers"):
        assert list(map(str, getattr(ours, method)())) == list(map(str, getattr(theirs, method)()))
    assert ours.get_outputs()[0].shape == ["n", 2]
    meta = theirs.get_modelmeta()
    assert vars(ours.get_modelmeta()) == {n: getattr(meta, n) for n in dir(meta) if n[0] != "_"}
    assert ours.get_providers() == theirs.get_providers()
    assert ours.get_provider_options() == theirs.get_provider_options()


@pytest.mark.parametrize(
    ("names", "changes"),
    [
        (None, {}),
        ([], {"rows": 0}),
        (("kept", "y", "y"), {}),
        (None, {"x": [[1, 2]], "k": []}),
        (None, {"x": np.ones((2, 3), np.float32).T}),
        (None, {"s": np.ones(1, np.float32)}),
        (None, {"unknown": None}),
        (None, {"w": np.float32([10, 20])}),
    ],
)
def test_results_are_the_callers_own(ours, theirs, names, changes):
    given = feeds(**changes)
    want = theirs.run(names, given)
    got = ours.run(names, given)
    assert_same(got, want)
    for index, array in enumerate(got):
        assert type(array) is np.ndarray and array.flags.c_contiguous
        assert not any(np.shares_memory(array, other) for other in [*got[:index], given["x"]])
        array[...] = -1
    assert_same(ours.run(names, given), want)
    assert all((array == -1).all() for array in got)


@pytest.mark.parametrize(
    ("names", "given", "message"),
    [
        (None, {"x": feeds()["x"]}, "'s' is missing"),
        (None, feeds(q=np.ones(1)), "'q' is not an input"),
        (None, feeds(k=np.int32([1])), "'k' is int32"),
        (None, feeds(x=np.ones((3, 2))), "'x' is float64"),
        (None, feeds(x=np.ones((3, 1), np.float32)), r"'x' is float32\[3, 1\]"),
        (None, feeds(x=np.ones(2, np.float32)), r"'x' is float32\[2\]"),
        (None, feeds(x=[[1, 2], [3]]), "'x' is not a tensor"),
        (None, feeds(s=2.0), "'s' is float"),
        (["scaled"], feeds(), "'scaled' is not an output"),
        ("y", feeds(), "expected a list"),
    ],
)
def test_both_refuse(ours, theirs, names, given, message):
    ours.run(None, feeds())  # A plan for other sizes excuses nothing.
    with pytest.raises(phi.Error, match=message):
        ours.run(names, given)
    with pytest.raises(Exception):  # noqa: B017  Its errors share no other base.
        theirs.run(names, given)


def test_options_and_providers(ort, model, theirs, tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(model)
    options = ort.SessionOptions()
    options.enable_cpu_mem_arena, options.inter_op_num_threads = False, 4
    providers = [("CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"})]
    session = phi.InferenceSession(path, sess_options=options, providers=providers)
    assert_same(session.run(None, feeds(), ort.RunOptions()), theirs.run(None, feeds()))
    with pytest.warns(match="no CUDAExecutionProvider"):
        phi.InferenceSession(str(path), None, ["CUDAExecutionProvider"], [{"device_id": 0}])
    options.enable_profiling = True
    with pytest.warns(match="ignores enable_profiling"):
        phi.InferenceSession(path, options)
    with pytest.raises(phi.ArgumentTypeError, match="sess_options is list"):
        phi.InferenceSession(path, ["CPUExecutionProvider"])
    with pytest.raises(phi.ArgumentValueError, match="providers holds 3"):
        phi.InferenceSession(path, providers=[3])
    stopped = ort.RunOptions()
    stopped.terminate = True
    with pytest.raises(phi.Error, match="terminate"):
        session.run(None, feeds(), stopped)


def test_the_folder_of_external_data(ort, classifier, tmp_path, normal):
    given = {"image": normal(1, 3, 4, 4)}
    want = phi.InferenceSession(classifier).run(None, given)
    onnx.save(classifier, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    options = ort.SessionOptions()
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(tmp_path))
    session = phi.InferenceSession((tmp_path / "m.onnx").read_bytes(), options)
    assert_same(session.run(None, given), want)


def test_each_session_has_its_own_thread_count(model):
    usual = phi.get_num_threads()

    def seen_by(count):
        session, seen = phi.InferenceSession(model, SimpleNamespace(intra_op_num_threads=count)), []
        run = session.program.run
        session.program = SimpleNamespace(
            run=lambda f: seen.append(phi.get_num_threads()) or run(f)
        )
        session.run(None, feeds())
        with pytest.raises(phi.Error):
            session.run(None, feeds(k=np.int32([1])))
        return seen[0], phi.get_num_threads()

    assert [seen_by(count) for count in (1, 3, 0)] == [(1, usual), (3, usual), (usual, usual)]


def test_threads_share_a_session(ours, theirs):
    sizes = [1 + index % 7 for index in range(60)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda rows: ours.run(None, feeds(rows)), sizes))
    for rows, got in zip(sizes, results, strict=True):
        assert_same(got, theirs.run(None, feeds(rows)))


def test_ort_values_and_bindings(ort, ours, theirs):
    given = feeds()
    want = theirs.run(["y", "turned", "kept"], given)
    values = {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in given.items()}
    (y,) = ours.run_with_ort_values(["y"], values)
    assert_same([y.numpy()], want[:1])
    assert_same(ours.run(["same"], feeds(x=y)), want[:1])

    binding, buffer = ours.io_binding(), np.zeros((3, 2), np.float32)
    turned = ort.OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32)
    binding.bind_input("x", "cpu", 0, np.float32, (3, 2), given["x"].ctypes.data)
    binding.bind_cpu_input("s", given["s"])
    binding.bind_ortvalue_input("k", values["k"])
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, (3, 2), buffer.ctypes.data)
    binding.bind_ortvalue_output("turned", turned)
    binding.bind_output("kept")
    ours.run_with_iobinding(binding)
    assert_same([buffer, turned.numpy(), binding.get_outputs()[2].numpy()], want)
    binding.bind_cpu_input("x", feeds(1)["x"])
    with pytest.raises(phi.ArgumentValueError, match=r"its buffer is float32\[3, 2\]"):
        ours.run_with_iobinding(binding)
    assert_same(binding.copy_outputs_to_cpu(), want)


def test_run_async(ours, theirs):
    answers = queue.Queue()
    ours.run_async(None, feeds(), lambda *answer: answers.put(answer), "mine")
    results, *rest = answers.get(timeout=60)
    assert_same(results, theirs.run(None, feeds()))
    assert rest == ["mine", ""]
    ours.run_async(None, feeds(k=np.int32([1])), lambda *answer: answers.put(answer), None)
    assert "'k' is int32" in answers.get(timeout=60)[2]

"""The node tests of the onnx package. `pytest -s` prints the count that the docs give."""

import dataclasses
import re
import warnings
from collections import defaultdict

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import phi_kernels as phi
from phi_kernels import onnx_backend
from phi_kernels.ir.graph import TensorSpec
from phi_kernels.ir.sizes import COUNT
from phi_kernels.readers.onnx.rules import RULES

MISSED = re.compile(
    # These spell out log(sum(exp(x - max))), yet expect digits that its sum has rounded away.
    r"test_logsoftmax_small_log_probability_.*_expanded"
    # These expect 2e-7, an error of float32, where the exact result is 0.
    r"|test_dft_inverse(_opset19)?$"
    # These expect the very numbers that NumPy's generator draws.
    r"|test_bernoulli.*|test_training_dropout(_default)?(_mask)?$"
)


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return load_model_tests(kind="node")


def arrays(values):
    return [numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values]


def test_every_case_that_loads_passes(cases):
    passed, missed, failures, refused = [], [], [], 0
    for case in cases:
        try:
            model = onnx_backend.prepare(case.model)
        except phi.UnsupportedError:
            refused += 1
            continue
        try:
            for inputs, expected in case.data_sets:
                got = model.run(arrays(inputs))
                Runner.assert_similar_outputs(arrays(expected), got, case.rtol, case.atol)
            passed.append(case.name)
        except (AssertionError, phi.Error) as error:
            if MISSED.match(case.name) and isinstance(error, AssertionError):
                missed.append(case.name)
            else:
                failures.append(f"{case.name}: {' '.join(str(error).split())[:300]}")
    plain = [name for name in passed if "_expanded" not in name]
    print(f"onnx {onnx.__version__}: {len(passed)} of {len(cases)} pass, {len(plain)} unexpanded")
    print(f"{refused} are refused at load, and {len(missed)} miss their tolerance")
    assert not failures, "\n".join(failures)
    assert len(passed) >= 1800


def outcome(program, feeds):
    try:
        return [result.numpy() for result in program.run(feeds).values()]
    except phi.Error as error:
        return type(error)


def test_every_rule_gives_with_symbolic_sizes_what_it_gives_with_numbers(cases):
    by_operator = defaultdict(list)
    for case in cases:
        op_type, *others = (node.op_type for node in case.model.graph.node)
        if not others and not re.search("Random|Bernoulli|Dropout|Multinomial", op_type):
            by_operator[op_type].append(case)
    shared = 0
    for case in (
        each for listed in by_operator.values() for each in listed[:: len(listed) // 2 + 1]
    ):
        if not onnx_backend.is_compatible(case.model):
            continue
        graph = phi.load(case.model).graph

        def program(shapes, graph=graph):
            inputs = [TensorSpec(spec.name, shapes.get(spec.name)) for spec in graph.inputs]
            return phi.Program(dataclasses.replace(graph, inputs=inputs))

        symbolic, given = program({}), list(map(np.asarray, arrays(case.data_sets[0][0])))
        pairs = zip(graph.inputs, given, strict=True)
        counting = program({spec.name: (COUNT,) * x.ndim for spec, x in pairs})
        for grown in [0, *sorted({size for x in given for size in x.shape if size > 1})[:2]]:
            resized = (np.resize(x, [n + (n == grown > 0) for n in x.shape]) for x in given)
            feeds = {spec.name: x for spec, x in zip(graph.inputs, resized, strict=True)}
            wanted = outcome(program({name: x.shape for name, x in feeds.items()}), feeds)
            for found in (outcome(symbolic, feeds), outcome(counting, feeds)):
                if isinstance(wanted, type) or isinstance(found, type):
                    assert found is wanted, case.name
                else:
                    Runner.assert_similar_outputs(wanted, found, case.rtol, max(case.atol, 1e-5))
        shared += symbolic.cache_info().hits > 0
    assert shared > 200


def test_the_backend_interface(classifier, normal):
    image = normal(1, 3, 5, 5)
    (logits,) = onnx_backend.run_model(classifier, [image])
    prepared = onnx_backend.prepare(classifier)
    assert np.array_equal(prepared.run({"image": image})["logits"], logits)
    assert np.array_equal(prepared.run(image)[0], logits)
    with pytest.raises(phi.ArgumentValueError, match="2 inputs"):
        prepared.run([image, image])

    (square,) = onnx_backend.run_node(helper.make_node("Mul", ["x", "x"], ["y"]), [image, image])
    assert np.array_equal(square, image * image)
    assert onnx_backend.supports_device("CPU") and not onnx_backend.supports_device("CUDA")
    assert onnx_backend.is_compatible(classifier)
    classifier.graph.node[1].op_type = "TfIdfVectorizer"
    assert not onnx_backend.is_compatible(classifier)


def test_the_docs_list_every_operator(checkout):
    table = (checkout / "docs/models.md").read_text().partition("| kind | operators |")[2]
    listed = set(re.findall(r"\b[A-Z]\w+", table.partition("\n\n")[0]))
    assert listed == {name.rpartition(".")[2] for name in [*RULES, "Constant"]}

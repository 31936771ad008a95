"""Both Paddle formats give Paddle's results, and stored extras reach the kernels."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import phi_kernels as phi
from phi_kernels.ir.graph import Graph, Node, Ref, TensorSpec
from phi_kernels.readers import read_model, survey
from phi_kernels.readers.paddle import messages
from phi_kernels.readers.paddle.lowering import has_rule

NETWORKS = [
    "convolutional",
    "textual",
    "assorted",
    "recurrent",
    "assigning",
    "resized",
    "branching",
    "detecting",
]
KINDS = {int: "long", float: "float", str: "string", bool: "bool"}


@pytest.fixture(scope="module")
def pir_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pir")
    script = Path(__file__).with_name("export_paddle.py")
    subprocess.run([sys.executable, script, folder], check=True, capture_output=True)
    return folder


def assert_as_paddle(prefix):
    program = phi.load(prefix)
    for case in (0, 1):
        outputs = program.run(dict(np.load(f"{prefix}.{case}.in.npz")))
        expected = np.load(f"{prefix}.{case}.out.npz").values()
        for (name, got), want in zip(outputs.items(), expected, strict=True):
            np.testing.assert_allclose(got.numpy(), want, 1e-4, 1e-5, err_msg=name, strict=True)


@pytest.mark.parametrize("network", NETWORKS)
def test_legacy_models(legacy_models, network, backend):
    assert_as_paddle(legacy_models / network)


@pytest.mark.unsanitized
@pytest.mark.parametrize("network", NETWORKS)
def test_pir_models(pir_models, network, backend):
    assert_as_paddle(pir_models / network)


@pytest.mark.unsanitized
def test_a_damaged_or_unsupported_pir_model(pir_models, tmp_path):
    text = (pir_models / "textual.json").read_text()
    shutil.copy(pir_models / "textual.pdiparams", tmp_path)
    path = tmp_path / "textual.json"

    path.write_text(text.replace('"1.gelu"', '"1.nms"').replace('"1.tanh"', '"1.fft_c2c"'))
    with pytest.raises(phi.UnsupportedError, match=r"fft_c2c \(1x\)\s+nms \(1x\)"):
        phi.load(path)
    path.write_text(text[: len(text) // 2])
    with pytest.raises(phi.ModelError, match="truncated"):
        phi.load(path)
    document = json.loads(text)
    del document["program"]["regions"][0]["blocks"][0]["ops"][0]
    path.write_text(json.dumps(document))
    with pytest.raises(phi.ModelError, match="nothing before it defines"):
        phi.load(path)
    path.write_text('{"model_type": "bert"}')
    with pytest.raises(phi.ModelError, match="not a Paddle program"):
        phi.load(path)


def test_feeds_are_not_held_to_declared_sizes_but_to_the_rank(legacy_models, tmp_path, normal):
    loaded, feeds = phi.load(legacy_models / "resized"), {"x": normal(1, 3, 48, 192)}
    loaded.save(tmp_path / "m.phi")
    for program in (loaded, phi.load(tmp_path / "m.phi"), pickle.loads(pickle.dumps(loaded))):
        assert program.inputs[0].shape == (None, 3, 32, 100)
        assert next(iter(program.run(feeds).values())).shape == (1, 2, 24, 96)
        with pytest.raises(phi.ArgumentValueError, match="the input 'x' is"):
            program.run({"x": normal(3, 48, 192)})


def test_paddle_is_not_imported(legacy_models, run_python):
    script = "import sys; phi.load(sys.argv[1]); print({'paddle', 'onnx'} & sys.modules.keys())"
    assert run_python(script, legacy_models / "textual.pdmodel") == "set()\n"


def test_a_pickled_model_runs_in_a_process_that_read_none(legacy_models, tmp_path, run_python):
    (tmp_path / "program").write_bytes(pickle.dumps(phi.load(legacy_models / "textual")))
    script = """
        import pathlib, pickle, sys
        program = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
        got, *_ = program.run(dict(np.load(sys.argv[2] + ".0.in.npz"))).values()
        print(np.abs(got.numpy() - np.load(sys.argv[2] + ".0.out.npz")["arr_0"]).max())
    """
    assert float(run_python(script, tmp_path / "program", legacy_models / "textual")) < 1e-5


def write_legacy(folder, ops, weights):
    """A model from `x` to `y`. An op is (type, inputs, outputs, attributes)."""
    program = messages.Program()
    block = program.blocks.add()
    for name, shape in {
        "x": [-1] * 4,
        "y": [-1] * 4,
        **{n: w.shape for n, w in weights.items()},
    }.items():
        tensor = {"dtype": 5, "dims": shape}
        kind = {"kind": messages.DENSE_TENSOR, "dense": {"tensor": tensor}}
        block.variables.add(name=name, persistable=name in weights, type=kind)
    feed = ("feed", {}, {"Out": "x"}, {"col": 0})
    for kind, inputs, outputs, attributes in [
        feed,
        *ops,
        ("fetch", {"X": "y"}, {}, {"col": 0}),
    ]:
        op = block.ops.add(type=kind)
        for slots, given in ((op.inputs, inputs), (op.outputs, outputs)):
            for slot, variable in given.items():
                slots.add(name=slot, variables=[variable])
        for name, value in attributes.items():
            is_list = isinstance(value, list)
            field = KINDS[type(next(iter(value), 0))] + "s" if is_list else KINDS[type(value)]
            op.attributes.add(
                name=name, kind=messages.ATTRIBUTE_FIELDS.index(field), **{field: value}
            )
    (folder / "m.pdmodel").write_bytes(program.SerializeToString())
    with (folder / "m.pdiparams").open("wb") as stream:
        for _, array in sorted(weights.items()):
            header = messages.Tensor(dtype=5, dims=array.shape).SerializeToString()
            stream.write(bytes(16) + len(header).to_bytes(4, "little") + header + array.tobytes())


@pytest.fixture
def legacy_model(tmp_path):
    def load(ops, weights):
        write_legacy(tmp_path, ops, weights)
        return phi.load(tmp_path / "m.pdmodel")

    return load


def conv(output, inputs=None, **attributes):
    slots = {"Input": "x", "Filter": "w", **(inputs or {})}
    return "conv2d", slots, {"Output": output}, {"paddings": [1, 1], **attributes}


@pytest.mark.parametrize("with_residual", [False, True])
@pytest.mark.parametrize(
    ("stored", "op", "attributes"),
    [
        ({"fuse_activation": "relu", "fuse_alpha": 0.0, "fuse_beta": 0.0}, "relu", {}),
        ({"fuse_relu": True, "fuse_activation": ""}, "relu", {}),
        ({"fuse_activation": "leaky_relu", "fuse_alpha": 0.25}, "leaky_relu", {"alpha": 0.25}),
        ({"fuse_activation": "relu6", "fuse_alpha": 6.0}, "relu6", {"threshold": 6.0}),
        ({"fuse_activation": "hard_swish", "fuse_alpha": 0.0, "fuse_beta": 0.0}, "hard_swish", {}),
    ],
)
def test_a_fused_conv_matches_its_unfused_form(
    legacy_model, normal, backend, stored, op, attributes, with_residual
):
    weights, feeds = {"w": normal(4, 4, 3, 3), "b": normal(4)}, {"x": normal(2, 4, 5, 6)}
    inputs = {"Bias": "b", "ResidualData": "x"}
    fused = legacy_model(
        [conv("y", inputs, fuse_residual_connection=with_residual, **stored)], weights
    )
    # The unfused form writes one variable again and again, as memory-optimised models do.
    steps = [conv("y"), ("elementwise_add", {"X": "y", "Y": "b"}, {"Out": "y"}, {"axis": 1})]
    steps += [("elementwise_add", {"X": "y", "Y": "x"}, {"Out": "y"}, {})] * with_residual
    unfused = legacy_model([*steps, (op, {"X": "y"}, {"Out": "y"}, attributes)], weights)

    linear = phi.conv2d(feeds["x"], weights["w"], paddings=1).numpy() + weights["b"][:, None, None]
    linear += feeds["x"] * with_residual
    want = {
        "relu": linear.clip(0),
        "leaky_relu": np.maximum(linear, linear / 4),
        "relu6": linear.clip(0, 6),
        "hard_swish": linear * (linear + 3).clip(0, 6) / 6,
    }[op]
    for program in (fused, unfused):
        np.testing.assert_allclose(program.run(feeds)["y"].numpy(), want, atol=1e-4)


def test_extras_that_an_old_exporter_wrote_by_default_change_nothing(legacy_model, normal):
    defaults = {
        "use_mkldnn": False,
        "use_cudnn": True,
        "mkldnn_data_type": "float32",
        "data_format": "AnyLayout",
        "Scale_in": 1.0,
        "fuse_brelu": False,
        "fuse_brelu_threshold": 6.0,
        "fuse_alpha": 0.0,
        "op_role": 256,
    }
    weights = {"w": normal(4, 4, 3, 3)}
    plain = legacy_model([conv("y")], weights).graph.nodes[0].kwargs
    assert legacy_model([conv("y", **defaults)], weights).graph.nodes[0].kwargs == plain
    chosen = legacy_model([conv("y", use_mkldnn=True, mkldnn_data_type="bfloat16")], weights)
    assert chosen.graph.nodes[0].kwargs == {
        **plain,
        "use_onednn": True,
        "onednn_data_type": "bfloat16",
    }


def test_attributes_that_builds_and_tools_left_behind(legacy_model, normal):
    def matmul(**attributes):
        return "matmul", {"X": "x", "Y": "w"}, {"Out": "y"}, attributes

    weights, x = {"w": normal(4, 2)}, normal(1, 1, 3, 4)
    notes = {"head_number": 1, "Scale_x": 1.0, "Out0_threshold": 2.5, "weight_bits": 8}
    softmax = "softmax", {"X": "y"}, {"Out": "y"}, {"data_format": "NCHW"}
    y = legacy_model([matmul(**notes), softmax], weights).run({"x": x})["y"]
    np.testing.assert_allclose(y.numpy(), phi.softmax(x @ weights["w"]).numpy(), atol=1e-6)
    with pytest.raises(phi.UnsupportedError, match="head_number=2"):
        legacy_model([matmul(head_number=2)], weights)


def test_set_value_with_a_new_axis_as_early_releases_stored_it(legacy_model):
    index = {"axes": [0, 3], "starts": [1, 0], "ends": [2, 2], "steps": [1, 1]}
    stored = index | {"decrease_axes": [0], "none_axes": [4], "dtype": 2}
    stored |= {"int64_values": [1, 2], "shape": [2, 1]}
    program = legacy_model([("set_value", {"Input": "x"}, {"Out": "y"}, stored)], {})
    y = program.run({"x": np.zeros((2, 1, 1, 3), np.float32)})["y"]
    assert y.numpy().ravel().tolist() == [0, 0, 0, 1, 2, 0]


@pytest.mark.parametrize(("release", "want"), [(2_006_002, [2, 1, 0]), (3_003_001, [])])
def test_a_backward_slice_to_minus_one_follows_the_files_release(tmp_path, release, want):
    index = {"axes": [3], "starts": [2], "ends": [-1], "strides": [-1]}
    write_legacy(tmp_path, [("strided_slice", {"Input": "x"}, {"Out": "y"}, index)], {})
    path = tmp_path / "m.pdmodel"
    path.write_bytes(
        path.read_bytes() + messages.Program(version={"number": release}).SerializeToString()
    )
    assert phi.load(path).run({"x": [[[[0, 1, 2]]]]})["y"].numpy().ravel().tolist() == want


def test_parts_that_a_declared_size_counted_are_not_dropped(legacy_model, normal):
    program = legacy_model([("unbind", {"X": "x"}, {"Out": "y"}, {"axis": 0})], {})
    with pytest.raises(phi.ArgumentValueError, match="has 2 elements, but the model takes 1"):
        program.run({"x": normal(2, 1, 1, 1)})


@pytest.mark.unsanitized
def test_op_compat_knows_each_of_our_operators_as_paddle_describes_it(run_python, tmp_path):
    """Writes each with all its inputs and attributes, and those at Paddle's defaults."""
    script = """
        import json
        from paddle.base import core, framework
        print(json.dumps([
            (op.type, core._get_phi_kernel_name(op.type), [slot.name for slot in op.inputs],
             [slot.name for slot in op.outputs],
             {each.name: 1 for each in op.attrs} | core.get_op_attrs_default_value(op.type.encode())
             | core.get_op_extra_attrs(op.type))
            for op in framework.get_all_op_protos()
        ]))
    """
    described = json.loads(run_python(script, prelude=""))
    training = {"adam", "momentum", "sgd"}
    ours = [row for row in described if has_rule(row[1]) and row[1] not in training]
    assert len(ours) > 170
    faults = {}
    for legacy, today, inputs, outputs, attributes in ours:
        attributes |= {"is_test": True} if "is_test" in attributes else {}
        slots = dict.fromkeys(inputs, "x"), {slot: f"{slot}_" for slot in outputs}
        write_legacy(
            tmp_path, [(legacy, *slots, attributes), ("assign", {"X": "x"}, {"Out": "y"}, {})], {}
        )
        reading = survey(tmp_path / "m.pdmodel")
        if reading.unsupported or reading.graph.nodes[0].op != f"paddle.{today}":
            faults[legacy] = today, reading.graph.nodes[0].op, list(reading.unsupported)
    assert not faults


def test_the_first_interpolation_operator_takes_one_scale(legacy_model, normal):
    attributes = {"scale": 1.5, "align_corners": False, "interp_method": "nearest", "out_h": -1}
    program = legacy_model([("nearest_interp", {"X": "x"}, {"Out": "y"}, attributes)], {})
    x = normal(1, 1, 3, 2)
    assert np.array_equal(program.run({"x": x})["y"], x[:, :, [0, 0, 1, 2]][..., [0, 0, 1]])


def test_everything_unsupported_is_listed_at_once(legacy_model, normal):
    def unary(op, **attributes):
        return op, {"X": "y"}, {"Out": "y"}, attributes

    ops = [
        conv("y", fuse_brelu=True),
        unary("yolo_loss"),
        unary("yolo_loss"),
        unary("relu6", threshold=4.0),
        unary("expand", expand_times=[1, 2]),  # not today's expand
        unary("relu", fuse_activation="tanh"),
        unary("dropout", is_test=False),
        ("max_pool2d_with_index", {"X": "y"}, {"Out": "z", "Mask": "y"}, {"ksize": [2, 2]}),
    ]
    with pytest.raises(phi.UnsupportedError) as caught:
        legacy_model(ops, {"w": normal(4, 4, 3, 3)})
    assert [line.strip() for line in str(caught.value).splitlines()[1:]] == [
        "conv2d with fuse_brelu=True (1x)",
        "dropout in training mode; call eval() before saving (1x)",
        "expand (1x)",
        "max_pool2d_with_index with its side results (1x)",
        "relu with fuse_activation=tanh (1x)",
        "relu6 with threshold=4.0 (1x)",
        "yolo_loss (2x)",
    ]


def test_a_model_is_found_by_its_prefix_its_weights_or_its_folder(legacy_models, tmp_path):
    for suffix in ("pdmodel", "pdiparams"):
        shutil.copy(legacy_models / f"textual.{suffix}", tmp_path / f"v1.2.{suffix}")
    for path in (tmp_path, tmp_path / "v1.2", tmp_path / "v1.2.pdiparams"):
        assert [spec.name for spec in read_model(path).inputs] == ["ids", "mask"]
    with pytest.raises(phi.ModelError, match=r"convolutional\.pdmodel, .*textual\.pdmodel"):
        read_model(legacy_models)


def one_operator(op, *names, **attributes):
    refs = {name: Ref(name) for name in names}
    if "indices" in refs:
        refs["indices"] = [refs["indices"]]
    node = Node(f"paddle.{op}", (), refs | attributes, ("y",))
    return phi.Program(Graph(list(map(TensorSpec, names)), [TensorSpec("y")], [node]))


@pytest.mark.parametrize(
    ("op", "name", "attributes", "formula"),
    [
        ("clip", "max", {"min": -1.0}, lambda x, n: x.clip(-1, n)),
        ("clip", "min", {}, np.maximum),
        ("scale", "scale", {"bias": 2.0}, lambda x, n: x * n + 2),
        ("scale", "scale", {"bias": 2.0, "bias_after_scale": False}, lambda x, n: (x + 2) * n),
    ],
)
def test_a_computed_bound_or_factor_is_planned_once(op, name, attributes, formula, normal):
    program, x = one_operator(op, "x", name, **attributes), normal(4, 5)
    for number in np.float32([[0.25], [0.5], [1.5]]):
        y = program.run({"x": x, name: number})["y"]
        np.testing.assert_allclose(y.numpy(), formula(x, number), 1e-6, 1e-6, strict=True)
    assert program.cache_info().misses == 1


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("mask_rank", [1, 2, 3])
def test_writing_under_a_mask_is_not_planned_for_each_mask(mask_rank, accumulate, normal):
    program = one_operator("index_put", "x", "indices", "value", accumulate=accumulate)
    x, plans = normal(7, 3, 2), []
    for count in (0, 1, 2, 3, 4, 5, 6):
        order = normal(*x.shape[:mask_rank])
        mask = order < np.sort(order, None)[count]
        row = x.shape[mask_rank:]
        for shape in [(), row, (1, *row), (count, *row), (count, *[1] * len(row))]:
            value, wanted = normal(*shape), x.copy()
            wanted[mask] = wanted[mask] * accumulate + value
            y = program.run({"x": x, "indices": mask, "value": value})["y"]
            np.testing.assert_array_equal(y.numpy(), wanted, strict=True)
        plans.append(program.cache_info().misses)
    assert plans[-1] == plans[-3]
    for wrong in (5, 7):
        with pytest.raises(phi.ArgumentValueError, match="index_put"):
            program.run({"x": x, "indices": mask, "value": normal(wrong, *row)})

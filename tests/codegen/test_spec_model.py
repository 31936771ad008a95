"""What the loader makes of each part of the dialect."""

import pytest

from phi_codegen.spec import TYPES, Namespace, load_specs
from phi_codegen.spec.defaults import UnsafeDefaultError, parse_default, type_mismatch


def signature(kernel):
    return [str(param) for param in kernel.params]


def test_signature_of_optional_inputs_lists_and_sized_outputs(small_specs):
    specs = load_specs(small_specs)
    assert specs.diagnostics == ()
    window = specs.operator("window")
    assert window.kernels[0].function == "WindowKernel"
    assert signature(window.kernels[0]) == [
        "const DenseTensor& x",
        "const paddle::optional<DenseTensor>& mask",
        "const std::vector<int64_t>& strides",
        "int rows",
        "int columns",
        "const std::string& mode",
        "DenseTensor* out",
        "std::vector<DenseTensor*> parts",
    ]
    assert [arg.default.value for arg in window.attrs] == [(1, 1), 1, 2, "a, b"]
    assert window.outputs[1].size == "rows"


def test_an_argument_on_a_folded_line_has_its_own_location(small_specs):
    mode = load_specs(small_specs).operator("window").attrs[-1]
    assert (mode.location.line, mode.location.column) == (13, 15)


def test_param_tags_and_several_kernels(write_tree):
    ops = """
        - op: step_
          args: (Tensor a, Tensor[] b, Tensor c, Scalar(int64_t) n, IntArray shape, Place place={})
          output: Tensor (a_out), Tensor
          kernel:
            func: step {dense, dense ,dense -> dense, dense}
                  step_sr {dense, dense, selected_rows -> selected_rows, dense},
            param: [c, b, shape, n]
            backend: place>
            data_type: c > a
          optional: b, out
          inplace: (a -> a_out, c -> out)
          intermediate: out
    """
    specs = load_specs(write_tree("specs", {"ops.yaml": ops}))
    assert specs.diagnostics == ()
    op = specs.operator("step_")
    assert [kernel.name for kernel in op.kernels] == ["step", "step_sr"]
    assert signature(op.kernels[1]) == [
        "const SelectedRows& c",
        "const paddle::optional<std::vector<const DenseTensor*>>& b",
        "const IntArray& shape",
        "const Scalar& n",
        "SelectedRows* a_out",
        "DenseTensor* out",
    ]
    assert op.inplace == (("a", "a_out"), ("c", "out"))
    assert (op.kernel_key.backend, op.kernel_key.data_type) == (("place",), ("c", "a"))
    assert [(out.optional, out.intermediate) for out in op.outputs] == [
        (False, False),
        (True, True),
    ]


def test_files_are_namespaces_and_the_dynamic_definition_is_preferred(write_tree):
    entry = "- {{op: abs, args: '(Tensor x{})', output: Tensor, kernel: {{func: '{}'}}}}"
    files = {
        "legacy/static_ops.yaml": entry.format(", int axis", "abs_raw"),
        "inconsistent/dygraph_ops.yaml": entry.format("", "abs"),
        "sparse_ops.yaml": entry.format("", "abs_coo{sparse_coo -> sparse_coo}"),
        "strings_ops.yaml": entry.format("", "strings_abs"),
    }
    specs = load_specs(write_tree("checkout/paddle/phi/ops/yaml", files).parents[3])
    assert specs.diagnostics == ()
    assert (len(specs.definitions), len(specs.operators)) == (4, 3)
    assert specs.operator("abs").file == "inconsistent/dygraph_ops.yaml"
    assert (
        specs.operator("abs", Namespace.SPARSE).kernels[0].params[0].type
        == "const SparseCooTensor&"
    )
    assert specs.operator("abs", Namespace.STRINGS).kernels[0].params[1].type == "StringTensor*"


def test_a_keyword_or_a_repeated_name_becomes_a_usable_parameter_name(write_tree):
    ops = (
        "- "
        "{op: f, args: '(Tensor out, int default, int dev_ctx)', output: Tensor, kernel: {func: f}}"
    )
    kernel = load_specs(write_tree("specs", {"ops.yaml": ops})).operator("f").kernels[0]
    assert [param.name for param in kernel.params] == ["out", "default_", "dev_ctx_", "out_"]


def test_compat_version_and_onednn_files(small_specs, write_tree):
    files = {
        "op_compat.yaml": """
            - op : scale (scale_v2)
              backward : scale_grad (scale_v2_grad)
              inputs : {x : X}
              attrs :
                bias : Offset
              scalar :
                scale : {data_type : float, tensor_name : ScaleTensor}
              extra :
                attrs : [bool use_mkldnn = false, 'int[] dims = {1, 2}', int limit = a::Limit()]
        """,
        "op_version.yaml": """
            - op : scale
              version :
                - checkpoint : Add bias.
                  action :
                    - {add_attr : bias, comment : An offset., default : 0.0}
        """,
        "inconsistent/onednn_ops_extra.yaml": """
            - op : scale
              extra_args : float[] scales={1.0f, 2.0f}, bool use_mkldnn=true
              data_format_tensors : x
        """,
    }
    specs = load_specs(write_tree("specs", files))
    assert specs.diagnostics == ()
    (compat,) = specs.compat_of("scale_grad")
    assert (compat.legacy_name, compat.backward) == ("scale_v2", {"scale_grad": "scale_v2_grad"})
    assert (compat.inputs, compat.attrs) == ({"x": "X"}, {"bias": "Offset"})
    assert compat.tensor_attributes[0].tensor_name == "ScaleTensor"
    extras = {extra.name: extra.default.value for extra in specs.extras_of(specs.operator("scale"))}
    assert extras == {"use_mkldnn": False, "dims": (1, 2), "limit": None, "scales": (1.0, 2.0)}
    action = specs.versions[0].checkpoints[0].actions[0]
    assert (action.kind, action.name, action.default) == ("add_attr", "bias", "0.0")


def test_the_projects_own_specs():
    specs = load_specs()
    assert specs.diagnostics == ()
    pool = specs.operator("pool2d")
    assert (pool.spatial_rank, pool.default_from) == (2, (("kernel_size", "strides"),))
    extras = {extra.name: extra for extra in specs.operator("conv2d").extras}
    assert extras["Bias"].type.is_tensor and extras["Bias"].changes_result
    assert extras["use_onednn"].aliases == ("use_mkldnn",)
    assert extras["fuse_activation"].flag_aliases == (("fuse_relu", "relu"),)
    assert extras["Scale_weights"].default.value == (1.0,)


@pytest.mark.parametrize(
    ("type_name", "text", "value"),
    [
        ("float", "1", 1.0),
        ("float", ".5f", 0.5),
        ("double", "-1e-5", -1e-5),
        ("int", "010", 8),
        ("int64_t", "10000L", 10000),
        ("int", "(2 << 12) - 1", None),
        ("float", "1.0f/8", None),
        ("int64_t", "INT64_MAX", None),
        ("double", "-std::numeric_limits<double>::max()", None),
        ("str", r'"a\"b\n"', 'a"b\n'),
        ("str[]", '{"a,b", "}"}', ("a,b", "}")),
        ("double[]", "{}", ()),
        ("bool[]", "{true, false}", (True, False)),
        ("Scalar", "false", False),
        ("DataType", "DataType::FLOAT32", None),
        ("Place", "CPUPlace()", None),
        ("Place", "{}", None),
    ],
)
def test_defaults_that_fit(type_name, text, value):
    default = parse_default(text, TYPES[type_name])
    assert (default.text, default.value, type(default.value)) == (text, value, type(value))
    assert type_mismatch(default, TYPES[type_name]) is None


@pytest.mark.parametrize(
    "case",
    [
        "int 1.5", "int true", 'int "1"', "int {1}", "int 2147483648", "int None", "int[] 1",
        "int[] {1.5}", "bool 1", "bool True", "float 1e39", "str NCHW", "str 1", "Tensor 0",
        "DataType 3", "float DataType::INT32", "IntArray {true}",
    ],
)  # fmt: skip
def test_defaults_of_the_wrong_type(case):
    type_name, text = case.split()
    assert f"no value of type {type_name};" in type_mismatch(
        parse_default(text, TYPES[type_name]), TYPES[type_name]
    )


@pytest.mark.parametrize(
    "text",
    ["1; int y", "1 */ 2", "1 /* 2", "1 // 2", 'system("x")', "exit(1)", "{{7*7}}",
     '"a" "b"', "1\n#x", "1), (2", ""],
)  # fmt: skip
def test_a_default_that_is_code_is_refused(text):
    with pytest.raises(UnsafeDefaultError):
        parse_default(text, TYPES["int"])

"""Legacy names are found through op_compat, argument mappings and OpMakers."""

import pytest

MAKER = """
    class Maker : public framework::OpProtoAndCheckerMaker {{
     public:
      void Make() override {{ {calls} }}
    }};
    REGISTER_OPERATOR({op}, ops::Op, ops::Maker);
"""
BLUR = (
    'return KernelSignature("blur", {"Image", "Stencil"}, '
    '{"window", "strides", %s, "dim", "mode"}, {"Result"});'
)
GAIN_OR_TENSOR = 'if (ctx.HasInput("GainTensor")) ' + BLUR % '"GainTensor"' + BLUR % '"gain"'


def test_names_from_an_argument_mapping(project):
    project.mapping("blur", BLUR % '"gain"')
    project.kernel(
        'Use(ctx.Input<Tensor>("Stencil"), ctx.Attr<int>("dim"), ctx.Output<Tensor>("Result"));'
    )
    assert "{ Use(mask.get_ptr(), axis, out); }" in project.migrated()


def test_names_from_a_mapping_that_a_macro_writes(project):
    project.write(
        "clamp_sig.cc",
        """
        #define MAP(name, attr) KernelSignature name##Map(const ArgumentMappingContext& ctx) { \\
          return KernelSignature("clamp", {"X"}, {attr}, {"Out"}); }
        MAP(Clamp, "top");
        PD_REGISTER_ARG_MAPPING_FN(clamp, phi::ClampMap);
        """,
    )
    project.kernel('Use(ctx.Attr<float>("top"));', ops=["clamp"])
    assert "{ Use(limit); }" in project.migrated()


def test_names_from_the_op_makers_order_reach_the_gradient(project):
    calls = (
        'AddInput("Image", ""); AddInput("Stencil", "").AsDispensable(); AddOutput("Result", "");'
    )
    project.write("blur_op.cc", MAKER.format(op="blur", calls=calls))
    project.kernel(
        'Use(ctx.Input<Tensor>(framework::GradVarName("Result")), '
        'ctx.Output<Tensor>("Image@GRAD"));',
        ops=["blur_grad"],
    )
    assert "{ Use(&out_grad, x_grad); }" in project.migrated()


def test_a_name_without_evidence_is_not_guessed(project):
    project.kernel('Use(ctx.Input<Tensor>("Left"));', ops=["plus"])
    assert "if it is x or y" in project.refused()


def test_name_and_position_that_disagree_are_not_guessed(project):
    project.mapping("plus", 'return KernelSignature("plus", {"Y", "X"}, {}, {"Out"});')
    project.kernel('Use(ctx.Input<Tensor>("X"));', ops=["plus"])
    assert "by name it is 'x', by position 'y'" in project.refused()


def test_an_op_makers_order_does_not_tell_names_of_one_type_apart(project):
    calls = 'AddInput("Right", ""); AddInput("Left", ""); AddOutput("Out", "");'
    project.write("plus_op.cc", MAKER.format(op="plus", calls=calls))
    project.kernel('Use(ctx.Input<Tensor>("Left"));', ops=["plus"])
    assert "'Left' is ambiguous: it could be 'x' or 'y'" in project.refused()
    with (project.specs / "op_compat.yaml").open("a") as compat:
        compat.write("- op : plus\n  inputs : {x : Left, y : Right}\n")
    assert "{ Use(&x); }" in project.migrated()


def test_an_op_makers_order_does_not_outweigh_its_marks(project):
    calls = 'AddInput("Stencil", "").AsDispensable(); AddInput("Image", "");'
    project.write("blur_op.cc", MAKER.format(op="blur", calls=calls))
    project.kernel('Use(ctx.Input<Tensor>("Image"));')
    assert "it could be 'x' or 'mask'" in project.refused()


@pytest.mark.parametrize(
    ("attributes", "name", "reason"),
    [
        ('"the_strides", "window", "gain", "axis", "mode"', "window", "'kernel_size' or 'strides'"),
        ('"window", "steps", "axis", "gain", "mode"', "window", "'kernel_size' or 'strides'"),
        (
            '"kernel_size", "strides", "gain", "workspace_size_MB", "mode"',
            "workspace_size_MB",
            "'axis' or the extra",
        ),
    ],
    ids=["a name points elsewhere", "the order has changed", "an extra"],
)
def test_a_mapping_of_another_year_is_not_trusted(project, attributes, name, reason):
    project.mapping(
        "blur", f'return KernelSignature("blur", {{"X"}}, {{{attributes}}}, {{"Out"}});'
    )
    cpp_type = "std::vector<int>" if name == "window" else "int"
    project.kernel(f'Use(ctx.Attr<{cpp_type}>("{name}"));')
    assert f"it could be {reason}" in project.refused()


def test_an_operator_whose_name_a_later_one_took(project):
    project.kernel('Use(ctx.Output<Tensor>("Out"));', ops=["join"])
    assert "the name join belongs to join_v2" in project.refused()


def test_a_mapping_that_cannot_be_read(project):
    project.mapping("ramp", 'return KernelSignature(Pick(), {"X"}, {}, {"Out"});')
    project.kernel("A();", ops=["ramp"])
    assert "cannot tell which kernels Choose" in project.refused()


def test_every_kernel_that_the_mapping_chooses_is_written(project):
    project.mapping(
        "plus",
        """
        int axis = paddle::any_cast<int>(ctx.Attr("axis"));
        if (ctx.IsSelectedRowsInput("X")) return KernelSignature("plus_sr", {"X"}, {}, {"Out"});
        if (axis == -1) return KernelSignature("plus", {"X", "Y"}, {}, {"Out"});
        return KernelSignature("plus_raw", {"X", "Y"}, {"axis"}, {"Out"});
        """,
    )
    project.kernel('Use(ctx.Attr<int>("axis"));', ops=["plus"])
    text = project.migrated()
    assert "phi::DenseTensor* out) { OldImpl<T>(dev_ctx, -1); }" in text
    assert "int axis, phi::DenseTensor* out) { OldImpl<T>(dev_ctx, axis); }" in text
    assert text.count("PD_REGISTER_KERNEL(") == 2
    assert "PD_REGISTER_KERNEL(plus_raw," in text


def test_two_classes_that_would_share_a_kernel(project):
    project.mapping("old_ramp", 'return KernelSignature("ramp", {"X"}, {}, {"Out"});')
    project.kernel("A();", ops=["ramp"])
    project.kernel("B();", ops=["old_ramp"], name="older.cc")
    assert "old_ramp and ramp would share the kernel ramp" in project.refused()


LOAD = """
    float level = ctx.Attr<float>("gain");{between}
    if (ctx.HasInput("GainTensor")) {{
      auto* tensor = ctx.Input<Tensor>("GainTensor");
      {load}
    }}
    Use(level);
"""


@pytest.mark.parametrize(
    ("load", "kept"),
    [
        ("level = GetDataFromTensor<float>(tensor)[0];", ""),
        ("level = tensor->data<float>()[0]; Resize();", "if (gain.FromTensor()) { Resize(); } "),
    ],
)
def test_an_attribute_that_was_loaded_from_a_tensor(project, load, kept):
    project.mapping("blur", GAIN_OR_TENSOR)
    project.kernel(LOAD.format(between="", load=load))
    assert f"{{ float level = gain.to<float>(); {kept}Use(level); }}" in project.migrated()


@pytest.mark.parametrize(
    ("between", "load"),
    [
        ("", "level = 2 * GetDataFromTensor<float>(tensor)[0];"),
        ("", "level = GetDataFromTensor<float>(tensor)[1];"),
        ("", "level = Mean(tensor);"),
        ("", "level = tensor->data<float>()[0]; Use(tensor);"),
        (" level += 1;", "level = tensor->data<float>()[0];"),
    ],
)
def test_a_load_that_does_more_is_left(project, between, load):
    project.mapping("blur", GAIN_OR_TENSOR)
    project.kernel(LOAD.format(between=between, load=load))
    assert "'GainTensor' now arrives as the value of 'gain'" in project.refused()


@pytest.mark.parametrize(
    ("value", "is_copy"), [("t->data<float>()[0]", True), ("-t->data<float>()[0]", False)]
)
def test_a_getter_of_either_form(project, value, is_copy):
    project.mapping("blur", GAIN_OR_TENSOR)
    getter = f"""
        float Gain(const ExecutionContext& ctx) {{
          if (ctx.HasInput("GainTensor")) {{
            auto* t = ctx.Input<Tensor>("GainTensor");
            return {value};
          }}
          return ctx.Attr<float>("gain");
        }}
    """
    project.kernel("Use(Gain(ctx));", before=getter)
    if is_copy:
        assert "float gain) { return gain; }" in project.migrated()
    else:
        assert "'GainTensor' now arrives" in project.refused()


LATER_VERSION = """
- op : rank
  args : (Tensor x)
  output : Tensor(out)
  kernel :
    func : rank_dense
"""


def test_an_entry_of_the_same_name_with_another_kernel_is_another_operator(project):
    with (project.specs / "ops.yaml").open("a") as spec:
        spec.write(LATER_VERSION)
    project.kernel('Use(ctx.Input<Tensor>("X"));', ops=["rank"])
    assert "their entry rank names none of that name" in project.refused()


def test_only_the_later_version_gets_the_kernel(project):
    project.mapping("join_v2", 'return KernelSignature("join", {"X"}, {}, {"Out", "Pieces"});')
    project.kernel("First();", ops=["join"], name="first.cc")
    project.kernel("Second();", ops=["join_v2"])
    before = project.snapshot()["first.cc"]
    rows = project.migrate("--write", "--json").rows
    assert [(row["op"], row["kernel"], row["status"]) for row in rows] == [
        ("join", None, "skipped"),
        ("join_v2", "join", "migrated"),
    ]
    assert project.snapshot()["first.cc"] == before


def test_a_base_kernel_name_also_claims_the_name(project):
    project.write("ramp_sig.cc", "PD_REGISTER_BASE_KERNEL_NAME(ramp_v2, ramp);\n")
    project.kernel("A();", ops=["ramp"])
    assert "the name ramp belongs to ramp_v2" in project.refused()


@pytest.mark.parametrize(
    ("guarded", "is_copy"),
    [
        ("TensorCopySync(*t, CPUPlace(), &host);", True),
        ("else if (is_npu_place(t->place())) { TensorCopySync(*t, CPUPlace(), &host); }", True),
        ("else { Negate(t); }", False),
        ("#define A", False),
    ],
)
def test_a_getter_with_an_ifdef(project, guarded, is_copy):
    project.mapping("blur", GAIN_OR_TENSOR)
    getter = f"""
        float Gain(const ExecutionContext& ctx) {{
          if (ctx.HasInput("GainTensor")) {{
            auto* t = ctx.Input<Tensor>("GainTensor");
            Tensor host = *t;
            if (is_gpu_place(t->place())) {{ TensorCopySync(*t, CPUPlace(), &host); }}
        #ifdef WITH_DEVICE
            {guarded}
        #endif
            return host.data<float>()[0];
          }}
          return ctx.Attr<float>("gain");
        }}
    """
    project.kernel("Use(Gain(ctx));", before=getter)
    if is_copy:
        assert "float gain) { return gain; }" in project.migrated()
    else:
        assert "'GainTensor' now arrives" in project.refused()

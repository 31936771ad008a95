"""An operator that the specs lack is drafted from its registration, and migrated with the draft."""

import json

import pytest
import yaml

from phi_codegen import cli
from phi_codegen.spec import load_specs

OPERATOR = """
    class FoldOp : public framework::OperatorWithKernel {{ {members} }};
    template <typename Real>
    class FoldMaker : public framework::OpProtoAndCheckerMaker {{
      void Make() override {{
        AddInput("X", ""); AddInput("RowWeights", "").AsDispensable();
        AddOutput("Out", "");
        {calls}
      }}
    }};
    template <typename T>
    class FoldGradMaker : public framework::SingleGradOpMaker<T> {{
      void Apply(GradOpPtr<T> op) const override {{ {apply} }}
    }};
    DECLARE_INPLACE_OP_INFERER(Reuses, {{"X", "Out"}});
    DECLARE_NO_NEED_BUFFER_VARS_INFERER(ShapeOnly, "X");
    REGISTER_OPERATOR({op}, ops::FoldOp, ops::FoldMaker<float>{listed});
"""
APPLY = """
    op->SetType(this->ForwardOpType() + "_grad");
    op->SetInput("Result", this->Output("Out"));
    if (wanted) { op->SetInput("X", this->Input("X")); }
    op->SetInput(framework::GradVarName("Out"), this->OutputGrad("Out"));
    op->SetOutput(framework::GradVarName("X"), this->InputGrad("X"));
    op->SetAttr("rate", this->GetAttr("rate"));
"""
CHOOSER = "OpKernelType GetExpectedKernelType(const ExecutionContext& ctx) const { %s }"
TRANSFORMER = """
    OpKernelType GetKernelTypeForVar(const std::string& name, const Tensor& tensor,
                                     const OpKernelType& expected) const { %s
      return OpKernelType(expected.data_type_, tensor.place(), tensor.layout());
    }"""
READ = 'Use(ctx.Input<Tensor>("X"));'
OP_UTILS = "paddle/phi/core/compat/op_utils.h"


def operator(project, op="fold", calls="", members="", listed="", apply=APPLY):
    text = OPERATOR.format(op=op, calls=calls, members=members, listed=listed, apply=apply)
    return project.write("fold_op.cc", text)


def entry(project, file="ops.yaml"):
    return yaml.safe_load((project.specs / file).read_bytes())[-1]


def test_the_entries_are_part_of_the_diff(project):
    operator(project)
    project.kernel(READ, ops=["fold"], library="CPU")
    before = (project.specs / "ops.yaml").read_text()
    run = project.migrate()
    assert run.status == 0 and (project.specs / "ops.yaml").read_text() == before
    assert f"+++ {project.specs / 'ops.yaml'}\n" in run.out and "\n+- op: fold\n" in run.out
    assert "InferMeta functions that they name are not written" in run.err


def test_what_an_op_maker_gives(project):
    calls = """
        AddInput("Bias", "").AsDispensable().AsExtra();
        AddOutput("Parts", "").AsDuplicable().AsIntermediate();
        AddAttr<std::vector<int>>("ksize", "").SetDefault(std::vector<int>{1, 2});
        AddAttr<std::string>("Mode", "").SetDefault("a: #b");
        AddAttr<Real>("rate", "");
        AddAttr<bool>("fast", "").SetDefault(true).AsExtra();
    """
    operator(project, calls=calls)
    project.kernel('Use(ctx.Input<Tensor>("RowWeights"), ctx.Attr<bool>("fast"));', ops=["fold"])
    assert 'dev_ctx.HasDnnAttr("fast")' in project.migrated()
    drafted, compat = entry(project), entry(project, "op_compat.yaml")
    assert drafted["args"] == (
        '(Tensor x, Tensor row_weights, int[] ksize={1, 2}, str mode="a: #b", float rate)'
    )
    assert (drafted["optional"], drafted["intermediate"]) == ("row_weights", "parts")
    assert compat["inputs"] == {"x": "X", "row_weights": "RowWeights"}
    assert compat["extra"] == {"inputs": ["Bias"], "attrs": ["bool fast = true"]}
    assert (
        '"fold", {"X", "RowWeights"}, {"ksize", "Mode", "rate"}, {"Out", "Parts"});'
        in project.text("fold_op.cc")
    )


def test_a_gradient_takes_what_its_maker_hands_over(project):
    calls = 'AddAttr<float>("rate", ""); AddAttr<int>("seed", "");'
    path = operator(project, calls=calls, listed=", ops::FoldGradMaker<OpDesc>")
    path.write_text(path.read_text() + "REGISTER_OPERATOR(fold_grad, ops::GradOp, ops::ShapeOnly);")
    body = 'Use(ctx.Input<Tensor>("Result"), ctx.Input<Tensor>("RowWeights"));'
    project.kernel(body, ops=["fold_grad"], library="CPU")
    assert "Use(&out, row_weights.get_ptr());" in project.migrated()
    drafted = entry(project, "backward.yaml")
    assert drafted["args"] == (
        "(Tensor out, Tensor x, Tensor out_grad, Tensor row_weights, float rate)"
    )
    assert (drafted["optional"], drafted["no_need_buffer"]) == ("x, row_weights", "x")
    assert entry(project)["backward"] == "fold_grad"
    assert '{"Result", "X", "Out@GRAD", "RowWeights"}, {"rate"}, {"X@GRAD"}' in project.text(
        "fold_op.cc"
    )


def test_a_later_run_goes_by_the_written_entry(project):
    operator(project, calls='AddAttr<float>("rate", "");', listed=", ops::FoldGradMaker<OpDesc>")
    project.kernel(READ, ops=["fold"], library="CPU")
    project.migrated()
    specs = {path: path.read_bytes() for path in project.specs.iterdir()}
    project.kernel('Use(ctx.Input<Tensor>("Result"));', ops=["fold_grad"], name="grad.cc")
    assert "Use(&out);" in project.migrated("grad.cc")
    assert {path: path.read_bytes() for path in project.specs.iterdir()} == specs
    assert project.text("fold_op.cc").count("PD_REGISTER_ARG_MAPPING_FN") == 2


def test_an_extra_that_a_cpu_kernel_reads_is_a_parameter(project):
    operator(project, calls='AddAttr<int>("rounding", "").SetDefault(1).AsExtra();')
    project.kernel('Use(ctx.Attr<int>("rounding"));', ops=["fold"], library="CPU")
    assert "int rounding, phi::DenseTensor* out) { Use(rounding); }" in project.migrated()


@pytest.mark.parametrize(
    ("calls", "listed", "pairs"),
    [
        ('AddInput("Step", ""); AddOutput("StepOut", "");', "", "(step -> step_out)"),
        ('AddInput("Step", ""); AddOutput("StepOut", "").AsIntermediate();', "", None),
        ("", ", ops::Reuses", "(x -> out)"),
    ],
)
def test_in_place_pairs(project, calls, listed, pairs):
    operator(project, calls=calls, listed=listed)
    project.kernel(READ, ops=["fold"])
    project.migrated()
    assert entry(project).get("inplace") == pairs


@pytest.mark.parametrize(
    ("body", "data_type"),
    [
        (
            'auto type = OperatorWithKernel::IndicateVarDataType(ctx, "RowWeights");'
            "return framework::OpKernelType(type, ctx.GetPlace());",
            "row_weights",
        ),
        ("return OpKernelType(proto::VarType::FP32, platform::CPUPlace());", "DataType::FLOAT32"),
        (
            'return OpKernelType(proto::VarType::Type(ctx.Attr<int>("dtype")), ctx.GetPlace());',
            "dtype",
        ),
    ],
)
def test_the_choice_of_kernel_becomes_data_type(project, body, data_type):
    operator(project, calls='AddAttr<int>("dtype", "");', members=CHOOSER % body)
    project.kernel(READ, ops=["fold"], library="CPU")
    project.migrated()
    assert entry(project)["kernel"]["data_type"] == data_type


@pytest.mark.parametrize(
    ("members", "reason"),
    [
        (
            CHOOSER % 'auto type = IndicateVarDataType(ctx, "X"); if (wide) type = Widen(type);'
            "return OpKernelType(type, ctx.GetPlace());",
            "`data_type` cannot say",
        ),
        (
            CHOOSER % 'return OpKernelType(IndicateVarDataType(ctx, "X"), platform::CPUPlace());',
            "always chooses the CPU",
        ),
        (TRANSFORMER % "if (tensor.numel() < 9) return expected;", "treats 'X' in a way"),
    ],
)
def test_an_override_that_cannot_be_carried_is_a_todo(project, members, reason):
    operator(project, members=members)
    project.kernel(READ, ops=["fold"], library="CUDA")
    assert reason in project.refused()
    assert entry(project)["op"] == "ramp"


def test_an_input_that_stays_where_it_is(project):
    rules = """
        if (name == "RowWeights" || name == "Other") return expected;
        if (name == "X") {
          return OpKernelType(TransToProtoVarType(tensor.dtype()), tensor.place(), tensor.layout());
        }"""
    operator(project, members=TRANSFORMER % rules)
    project.kernel(READ, ops=["fold"], library="CUDA")
    assert ") { kernel->InputAt(1).SetBackend(phi::Backend::ALL_BACKEND); }" in project.migrated()
    wanted = {"skip_transform": "row_weights", "support_trans_dtype": "x"}
    assert entry(project)["data_transform"] == wanted


def test_an_operator_with_a_spec_also_keeps_its_inputs_in_place(project):
    rules = '\n#ifndef PADDLE_WITH_XPU\nif (name == "X") return expected;\n#endif\n'
    operator(project, op="ramp", members=TRANSFORMER % rules)
    project.kernel(READ, ops=["ramp"], library="NPU")
    assert "kernel->InputAt(0).SetBackend(" in project.migrated()


def test_an_old_version_gets_a_name_of_its_own(project):
    operator(project, op="join")
    project.kernel(READ, ops=["join"], library="CPU")
    listing = project.write(OP_UTILS, 'Set deprecated_op_names({"diag", "join", "top_k"});')
    given = [project.sources / "fold_op.cc", project.sources / "old.cc"]
    assert f"give {OP_UTILS} too" in project.migrate("--json", sources=given).row["todo"][0]
    assert "PD_REGISTER_KERNEL(legacy_join, CPU," in project.migrated()
    assert "PD_REGISTER_BASE_KERNEL_NAME(join, legacy_join);" in project.text("fold_op.cc")
    assert listing.read_text() == 'Set deprecated_op_names({"diag", "top_k"});'


def test_an_operator_with_a_mapping_is_not_given_a_second(project):
    operator(project)
    project.mapping("fold", 'return KernelSignature("pleat", {"X"}, {}, {"Out"});')
    project.kernel(READ, ops=["fold"])
    assert "already has a PHI kernel or an argument mapping" in project.refused()


def test_a_draft_settles_no_todo_in_a_second_run(project):
    (project.specs / "op_version.yaml").write_text("[]\n")
    on_cpu = 'return OpKernelType(IndicateVarDataType(ctx, "X"), platform::CPUPlace());'
    operator(project, members=CHOOSER % on_cpu)
    project.kernel(READ, ops=["fold"], library="CPU")
    project.kernel(READ, ops=["fold"], library="CUDA", name="old.cu")
    project.migrate("--write")
    assert "PD_REGISTER_KERNEL(fold, CPU" in project.text()
    assert "always chooses the CPU" in project.refused()


def test_paddles_own_files_stay_as_they_are(project):
    (project.specs / "op_version.yaml").write_text("[]\n")
    before = {path: path.read_bytes() for path in project.specs.iterdir()}
    operator(project)
    project.kernel(READ, ops=["fold"])
    assert f"--- /dev/null\n+++ {project.specs / 'ops/drafted.yaml'}\n" in project.migrate().out
    project.migrated()
    assert {path: path.read_bytes() for path in before} == before
    assert load_specs(project.specs).operator("fold").file == "ops/drafted.yaml"


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.rstrip().encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\n  ").encode(),
    ],
)
def test_entries_follow_the_files_style(project, saved):
    path = project.specs / "ops.yaml"
    path.write_bytes(old := saved(path.read_text()))
    operator(project)
    project.kernel(READ, ops=["fold"])
    project.migrated()
    assert path.read_bytes().startswith(old) and entry(project)["op"] == "fold"
    assert path.read_bytes().count(b"\r") in (0, path.read_bytes().count(b"\n"))


def test_a_list_that_cannot_be_continued_loses_nothing(project):
    (project.specs / "op_compat.yaml").write_text("[{op: ramp}]")
    operator(project)
    project.kernel(READ, ops=["fold"])
    before, run = project.snapshot(), project.migrate("--write")
    assert (run.status, project.snapshot()) == (2, before) and "cannot add entries" in run.err


def test_the_built_in_specs_are_never_written(project, capfd):
    operator(project, op="pleat")
    project.kernel(READ, ops=["pleat"])
    cli.run(cli.COMMANDS, "phi-kernels", ["migrate", str(project.sources), "--json"])
    (row,) = json.loads(capfd.readouterr().out)
    assert row["status"] == "partial" and "--yaml" in row["todo"][0] and row["draft"]


def test_a_gradient_that_two_operators_share_is_not_drafted(project):
    apply = APPLY.replace('this->ForwardOpType() + "_grad"', '"through"')
    path = operator(project, listed=", ops::FoldGradMaker<OpDesc>", apply=apply)
    others = "(pleat, FoldOp, FoldMaker<float>, FoldGradMaker<OpDesc>)", "(through, GradOp)"
    path.write_text(path.read_text() + "".join(f"REGISTER_OPERATOR{each};\n" for each in others))
    project.kernel(READ, ops=["fold", "pleat", "through"])
    rows = project.migrate("--write", "--json").rows
    assert [row["status"] for row in rows] == ["migrated", "migrated", "skipped"]
    assert "FN(through" not in project.text("fold_op.cc")

"""What `migrate --out` writes. test_into_paddle.py has the compiler's part."""

import json
import re

import pytest
import yaml

import phi_kernels as phi
from phi_codegen.drift.headers import installed_include_root
from phi_codegen.migrate.plugin import run as running
from phi_codegen.migrate.plugin.checking import Checker
from phi_codegen.migrate.plugin.declarations import read_declarations
from phi_codegen.migrate.plugin.preprocessing import Preprocessor, without_gaps
from phi_codegen.spec import load_specs
from phi_kernels.conformance.legacy.clients import Client
from phi_kernels_cli import main
from small_operators import write_operator

pytestmark = pytest.mark.skipif(not installed_include_root(), reason="it reads Paddle's headers")


@pytest.fixture
def migrate(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(Checker, "errors", lambda self, migrations: {})
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **lines):
        if lines:
            write_operator(tmp_path / "src", "mine", **lines)
        status = main(["migrate", "src", "--out", "out", "--json", *arguments])
        printed = capfd.readouterr()
        return status, {row["op"]: row for row in json.loads(printed.out or "[]")}, printed.err

    return run


def test_the_spec_has_defaults_dtypes_and_only_the_extras_that_are_read(migrate, tmp_path):
    declared = """
    AddAttr<std::vector<int>>("Sizes", "").SetDefault(std::vector<int>({1, 2}));
    AddAttr<std::string>("lambda", "").SetDefault("a").InEnum({"a", "b"});
    AddAttr<int>("kind", "").SetDefault(framework::proto::VarType::FP64);
    AddAttr<float>("gain", "").SetDefault(static_cast<float>(0.5)).AsExtra();
    AddAttr<bool>("use_cudnn", "").SetDefault(true).AsExtra();
    AddAttr<int>("limit", "").SetDefault(kLimit);
    AddInput("More", "").AsDuplicable().AsDispensable();"""
    status, rows, _ = migrate(declared=declared, value='ctx.Attr<float>("gain")')
    (entry,) = yaml.safe_load((tmp_path / "out/ops.yaml").read_text())
    assert (status, entry["optional"], entry["backward"]) == (0, "more", "mine_grad")
    assert entry["args"] == (
        '(Tensor x, Tensor[] more, int[] sizes={1, 2}, str lambda_="a", '
        "DataType kind=DataType::FLOAT64, float gain=0.5, int limit)"
    )
    assert rows["mine"]["notes"] == ["limit has no default, since a spec cannot hold its C++"]
    assert '({"a", "b"}).count(lambda_)' in rows["mine"]["code"]
    assert (
        yaml.safe_load((tmp_path / "out/backward.yaml").read_text())[0]["output"]
        == "Tensor(x_grad)"
    )


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ({"before": "auto offsets = in->lod()[0];"}, "works on LoD"),
        ({"before": "framework::Scope scope;"}, "needs framework::Scope, which the installed"),
        ({"infer": 'ctx->SetOutputDim("Out", {ctx->GetLoDLevel("X")});'}, "reads LoD"),
        ({"infer": 'ctx->ShareDim("Y", "Out");'}, "reads 'Y', which the operator is not given"),
        ({"declared": 'AddAttr<framework::BlockDesc*>("body", "");'}, "no type for the attribute"),
        (
            {
                "declared": 'AddAttr<int>("kind", "").SetDefault(framework::proto::VarType::FP32);',
                "before": 'int kind = ctx.Attr<int>("kind"); if (kind == 5) return;',
            },
            "compared with a number",
        ),
    ],
)
def test_what_cannot_be_carried_over_is_partial_and_outside_the_build(
    migrate, tmp_path, lines, reason
):
    status, rows, _ = migrate(**lines)
    assert (status, rows["mine"]["status"]) == (1, "partial")
    assert reason in rows["mine"]["todo"][0]
    assert not [*tmp_path.glob("out/*.cc"), *tmp_path.glob("out/*.yaml")]


@pytest.mark.parametrize(
    ("before", "is_open"),
    [
        ("result->Resize({in->numel()});", False),
        ("int n = 0; n += in->data<T>()[0]; result->Resize({n});", True),
    ],
)
def test_sizes_are_left_open_where_the_kernel_takes_them_from_data(migrate, before, is_open):
    code = migrate(before=before)[1]["mine"]["code"]
    assert (
        "  mine_op::LeaveSizesOpen(out" in re.findall(r"(?m)^.*LeaveSizesOpen\(out", code)
    ) == is_open


def test_a_helper_comes_with_its_definition_and_a_lost_one_of_phi_from_the_tree(migrate, tmp_path):
    helpers = tmp_path / "paddle/phi/kernels/funcs"
    helpers.mkdir(parents=True)
    opening, closing = "namespace phi {\nnamespace funcs {\n", "\n}\n}\n"
    (helpers / "gone.h").write_text(
        f"{opening}int LongGone(const DenseTensor& x);\nint Idle();{closing}"
    )
    (helpers / "gone.cc").write_text(
        f"{opening}int LongGone(const DenseTensor& x) {{ return 7; }}{closing}"
    )
    prelude = '#include "paddle/phi/kernels/funcs/gone.h"'
    status, rows, _ = migrate(prelude=prelude, value="phi::funcs::LongGone(*in)")
    code = rows["mine"]["code"]
    assert (status, "Idle" in code, "gone.h" in code) == (0, False, False)
    assert all(
        part in code for part in ("return 7;", "= funcs::LongGone(", "using phi::DenseTensor;")
    )


def test_a_gradient_that_only_scales_gets_a_kernel(migrate):
    prelude = """
template <typename T>
struct NegateGradMaker : public paddle::framework::SingleGradOpMaker<T> {
  void Apply(GradOpPtr<T> op) const override {
    op->SetType("scale");
    op->SetInput("X", this->OutputGrad("Out"));
    op->SetOutput("Out", this->InputGrad("X"));
    op->SetAttr("scale", -1.0f);
  }
};"""
    status, rows, _ = migrate(prelude=prelude, gradient="NegateGradMaker<OpDesc>")
    assert (status, "value * static_cast<T>(-1.0f)" in rows["mine"]["code"]) == (0, True)
    status, rows, _ = migrate(
        prelude=prelude.replace('Type("scale"', 'Type("cast"'), gradient="NegateGradMaker<OpDesc>"
    )
    assert [row["status"] for row in rows.values()] == ["migrated", "partial"]
    assert "makes cast" in rows["mine_grad"]["todo"][0]


def test_a_check_that_cannot_fail_goes_with_its_branch(migrate):
    infer = """auto name = "X";
    if (ctx->IsRuntime()) {
      ctx->ShareLoD("X", "Out");
    }
    if (ctx->HasInput("X")) {
      OP_INOUT_CHECK(ctx->HasOutput("Out"), "Output", "Out", "mine");
    }
    ctx->ShareDim(name, "Out");"""
    status, rows, _ = migrate(infer=infer, before="if (in->lod().empty()) { VLOG(1); }")
    assert (status, re.search(r"ctx->|INOUT|\bname\b", rows["mine"]["code"])) == (0, None)


def test_a_second_run_keeps_an_edit(migrate, tmp_path):
    migrate(value="1")
    (tmp_path / "out/mine.cc").write_text("mended")
    status, _, said = migrate(value="2")
    assert (status, (tmp_path / "out/mine.cc").read_text()) == (1, "mended")
    assert "out/mine.cc was edited, and is kept" in said


def held(folder):
    names = [entry["op"] for entry in yaml.safe_load((folder / "ops.yaml").read_text())]
    return names, sorted(path.stem for path in folder.glob("*.cc"))


def test_a_run_adds_to_the_folder_and_replaces_only_its_own_operators(migrate, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    theirs = "# Ours.\n\n- op: by_hand  # keep\n  args: (Tensor x)\n"
    (out / "ops.yaml").write_text(theirs)
    write_operator(tmp_path / "src", "other")
    assert migrate("--ops", "mine", value="1")[0] == 0
    status, _, said = migrate("--ops", "other,")
    assert (status, "out holds 3 operators" in said) == (0, True)
    assert held(out) == (["by_hand", "mine", "other"], ["mine", "other"])
    assert migrate("--ops", "mine", declared='AddAttr<int>("n", "");')[0] == 0
    assert (out / "ops.yaml").read_text().count("int n") == 1
    assert migrate("--ops", "mine", before="framework::Scope scope;")[0] == 1
    assert held(out) == (["by_hand", "other"], ["other"])
    assert "mine" not in (out / "backward.yaml").read_text()
    assert (out / "ops.yaml").read_text().startswith(theirs)


@pytest.mark.parametrize("name", ["ops.yaml", "mine.cc"])
def test_an_edit_keeps_the_rest_of_its_operator_in_step(migrate, tmp_path, name):
    migrate(declared='AddAttr<int>("first", "");')
    path = tmp_path / "out" / name
    path.write_text(path.read_text().replace("first", "renamed"))
    write_operator(tmp_path / "src", "other")
    status, _, said = migrate(declared='AddAttr<int>("second", "");')
    assert (status, f"out/{name} was edited" in said) == (1, True)
    assert held(path.parent) == (["mine", "other"], ["mine", "other"])
    assert not any("second" in each.read_text() for each in path.parent.iterdir())


@pytest.mark.parametrize("text", ["[{op: a}]", "a: b", "- op: [", "- 3", "- op: a\n- op: a"])
def test_specs_that_cannot_be_added_to_are_refused(migrate, tmp_path, text):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/ops.yaml").write_text(text)
    status, _, said = migrate(value="1")
    assert (status, "cannot add to out/ops.yaml" in said) == (2, True)
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == [text]


def test_a_folder_inside_the_sources_is_no_source(migrate, tmp_path):
    write_operator(tmp_path / "src/out", "stray")
    status, rows, _ = migrate("--out", "src/out", value="1")
    assert (status, list(rows)) == (0, ["mine", "mine_grad"])


def test_a_long_run_says_so_and_keeps_its_batches_when_stopped(migrate, tmp_path, monkeypatch):
    def errors(self, migrations):
        if migrations[0].forward.op == "b":
            raise KeyboardInterrupt
        return {}

    monkeypatch.setattr(running, "_BATCH", 1)
    monkeypatch.setattr(Checker, "errors", errors)
    for name in "abc":
        write_operator(tmp_path / "src", name)
    status, _, said = migrate()
    assert (status, held(tmp_path / "out")) == (130, (["a"], ["a"]))
    assert re.search(r"(?s)3 operators to migrate.*1 of 3 done; about 1 min.*--ops b,c\n", said)


def test_text_stays_text_however_the_source_was_saved(migrate, tmp_path):
    doc = 'Says "a": {b} # \\ */ """ and é.'
    literal = r'"a,  \"b\" {c} // #: )"'
    declared = f"""AddComment(R"DOC({doc})DOC");
    AddAttr<std::string>("joint", "").SetDefault(std::string({literal})).InEnum({{
        {literal},  // the usual one
        "x"}});
    AddAttr<float>("whole", "").SetDefault(static_cast<int>(2.5));"""
    code = migrate(declared=declared)[1]["mine"]["code"]
    assert f'({{ {literal}, "x"}}).count(joint)' in code
    op = load_specs(tmp_path / "out").operators[0]
    defaults = [each.default and each.default.value for each in op.attrs]
    assert (op.doc, defaults) == (doc, ['a,  "b" {c} // #: )', None])
    source = tmp_path / "src/mine_op.cc"
    source.write_bytes(b"\xef\xbb\xbf" + source.read_bytes().replace(b"\n", b"\r\n"))
    migrate("--out", "again")
    for path in (tmp_path / "out").iterdir():
        assert (tmp_path / "again" / path.name).read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('op->SetAttr("k", this->GetAttr("k"));', None),
        ('op->SetAttr("k", PADDLE_GET_CONST(int, this->GetAttr("k")));', None),
        ('op->SetAttr("k", -PADDLE_GET_CONST(int, this->GetAttr("k")));', "computes k"),
        ('op->SetAttr("k", PADDLE_GET_CONST(int, this->GetAttr("k")) + 1);', "computes k"),
        ('if (Attr<int>("k")) { op->SetInput("Out", this->Output("Out")); }', "passes Out"),
    ],
)
def test_what_a_gradient_maker_works_out_is_not_lost(migrate, line, reason):
    prelude = f"""
template <typename T>
struct MineGradMaker : public paddle::framework::SingleGradOpMaker<T> {{
  void Apply(GradOpPtr<T> op) const override {{
    op->SetType("mine_grad");
    op->SetInput("X", this->Input("X"));
    op->SetInput(framework::GradVarName("Out"), this->OutputGrad("Out"));
    op->SetOutput(framework::GradVarName("X"), this->InputGrad("X"));
    {line}
  }}
}};"""
    declared = 'AddAttr<int>("k", "");'
    _, rows, _ = migrate(prelude=prelude, declared=declared, gradient="MineGradMaker<OpDesc>")
    todo = rows["mine_grad"]["todo"]
    assert reason in todo[0] if reason else not todo


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--ops", "mien"], "did you mean 'mine'"),
        (["--ops", "mine_grad"], "name its forward operator"),
        (["--ops", " ,"], "--ops names no operator"),
        (["--out", "src"], "give --out a folder of its own"),
        (["--out", "."], "give --out a folder of its own"),
        (["--out", "src/mine_op.cc"], "is a file"),
        (["--write"], "--write is for changing files in place"),
    ],
)
def test_a_wrong_call_writes_nothing(migrate, tmp_path, arguments, said):
    status, _, error = migrate(*arguments, value="1")
    assert (status, said in error, (tmp_path / "out").exists()) == (2, True, False), error


def test_an_environment_in_place_of_its_python_is_named(tmp_path):
    with pytest.raises(phi.UnsupportedError, match="it is a folder; expected a Python"):
        Client(str(tmp_path), 1)


def test_only_the_branches_for_the_cpu_stay_and_lines_keep_their_numbers():
    text = (
        "#define LEVEL 2\n#if defined(PADDLE_WITH_CUDA) || LEVEL < 2\na\n#elif !defined(_WIN32)\n"
        "#ifndef LEVEL\nb\n#else\nc\n#endif\n#else\nd\n#endif\ne\n"
    )
    result = Preprocessor().run(text, lambda name: None)
    assert without_gaps(result) == "#define LEVEL 2\nc\ne\n"
    assert result.splitlines().index("e") == text.splitlines().index("e")


@pytest.mark.parametrize(
    "condition",
    ["ALIAS == 2", "TWO * 100 + 1 > 0xC8", "TWICE(TWO) & 4", "!TWO == 0", "-7 / TWO == -3", "true"],
)
def test_a_condition_is_worked_out_as_the_compiler_does(condition):
    macros = "#define TWO (2)\n#define ALIAS TWO\n#define TWICE(x) (x << 1)\n"
    text = f"{macros}#if {condition}\na\n#endif\n#if !({condition})\nb\n#else\nc\n#endif\n"
    assert without_gaps(Preprocessor().run(text, lambda name: None)) == f"{macros}a\nc\n"


def test_declarations_are_found_by_name():
    text = """
namespace a::b { namespace {
template <typename T, int N = (1 > 2)> struct API_X_API Box : Base<T> { int f() { return 1; } };
template <typename T> Box<T>::Box(int v) : v_{v}, w_(1) {}
template <typename T> std::vector<T> Box<T>::Items() const { return {}; }
template struct Box<float>;
enum Side { kLeft = 0, kRight };
static const int kSizes[] = {1, 2};
DECLARE_FLAG(verbose)
inline std::string Name(int) { return "}"; }
using phi::Place;
} }"""
    found = read_declarations(text)
    assert {each.namespace for each in found} == {("a", "b")}
    assert [" ".join(each.names) for each in found] == [
        *("Box", "Box", "Box", "", "Side kLeft kRight", "kSizes", "DECLARE_FLAG", "Name", "Place")
    ]

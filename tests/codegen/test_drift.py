"""`check SOURCE`: reading C++, and comparing it with the specs."""

import json
import subprocess

import pytest
import yaml

from phi_codegen.cpp import canonical_type
from phi_codegen.diagnostics import Diagnostic, Location, Severity
from phi_codegen.drift import check_text
from phi_codegen.drift.formats import as_sarif
from phi_codegen.spec import load_specs

RIGHT = (
    "const phi::DenseTensor& x, const phi::Scalar& scale, float bias, bool bias_after_scale, "
    "phi::DenseTensor* out"
)
WRONG = RIGHT.replace("float", "double")
REGISTER = "PD_REGISTER_PLUGIN_KERNEL(scale, npu, ALL_LAYOUT, mine::Scale, float, int64_t) {}\n"
UNQUALIFIED = REGISTER.replace("mine::", "")


def head(params, name="Scale"):
    return f"template <typename T, typename Context>\nvoid {name}(const Context& dev_ctx, {params})"


def source(params, body="", before=""):
    return f"{before}\nnamespace mine {{\n{head(params)} {{\n{body}\n}}\n}}\n{REGISTER}"


@pytest.fixture
def codes(small_specs):
    specs = load_specs(small_specs)
    return lambda text: [f"{found.severity} {found.code}" for found in check_text(text, specs)]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("float bias", "double bias", ["retyped"]),
        ("float bias", "const float& bias", ["retyped"]),
        ("const phi::Scalar& scale", "float factor", ["retyped"]),
        ("const phi::DenseTensor& x", "const paddle::optional<phi::DenseTensor>& x", ["retyped"]),
        ("float bias, ", "", ["missing"]),
        (", phi::DenseTensor* out", "", ["missing"]),
        ("float bias", "int axis, float bias", ["added"]),
        ("float bias, bool bias_after_scale", "bool bias_after_scale, float bias", ["moved"]),
        ("float bias", "const float offset", []),
        ("float bias", "float /* unused, too */", []),
        ("float bias", "float bias UNUSED", []),
        ("float bias", "[[maybe_unused]] float bias = float{1}", []),
        ("const phi::DenseTensor& x", "::phi::DenseTensor const &x", []),
    ],
)
def test_kinds_of_drift(codes, old, new, expected):
    assert codes(source(RIGHT.replace(old, new))) == [
        f"error parameter-{kind}" for kind in expected
    ]


def test_parameters_of_one_type_that_trade_places_are_moved(codes):
    params = (
        "const DenseTensor& x, const phi::optional<DenseTensor>& mask, const std::vector<long>& s, "
        "int {}, int {}, const std::string& mode, DenseTensor* out, std::vector<DenseTensor*> parts"
    )
    text = source(params).replace("(scale,", "(window,")
    assert (
        codes(text.replace("int {}, int {}", "int columns, int rows"))
        == ["error parameter-moved"] * 2
    )
    assert codes(text.replace("int {}, int {}", "int height, int rows")) == []


@pytest.mark.parametrize(
    ("spelling", "canonical"),
    [
        ("const int32_t", "int"),
        ("long long", "int64_t"),
        ("unsigned long", "uint64_t"),
        ("const phi::Place &", "Place"),
        ("phi::DenseTensor *const", "DenseTensor*"),
        ("paddle::experimental::DataType", "DataType"),
        (
            "std::vector< phi::DenseTensor const * > const&",
            "const std::vector<const DenseTensor*>&",
        ),
        ("const std::optional<DenseTensor>&", "const std::optional<DenseTensor>&"),
    ],
)
def test_spellings_of_a_type(spelling, canonical):
    assert canonical_type(spelling) == canonical


# Each holds the function and its registration in a way that could hide them from a reader.
LAYOUTS = {
    "cuda body": source("@", "Run<T><<<grid, block, 0, s>>>(x); [buffer contents]; @try {}"),
    "braces in text": source("@", """s = "}"; c = '}'; // }\nR"x(}")x"; n = 1'000; /* } */"""),
    "braces split by #if": source("@", "#ifdef A\nif (a) {\n#else\nif (b) {\n#endif\n}"),
    "old code in comments": source("@", before=f"/* {REGISTER} */\n// {REGISTER}"),
    "old code in #if 0": source("@", before=f"#if 0\n{source(RIGHT)}{source(WRONG)}\n#endif"),
    "same name elsewhere": source(
        "@", before=f"namespace a {{ {head(RIGHT)} {{}} }}\nnamespace b {{ {head(WRONG)} {{}} }}"
    ),
    "class before": source("@", before="struct A : B { void Scale(int) {} } a;\nTEST(a, b) {}"),
    "qualified definition": f"{head('@', 'mine::Scale')} {{}}\n{REGISTER}",
    "declaration only": f"namespace mine {{ {head('@')}; }}\n{REGISTER}",
    "inside its namespace": f"namespace a::b {{ {head('@')} {{}}\n{UNQUALIFIED} }}",
    "using directive": f"namespace z {{ {head('@')} {{}} }}\nusing namespace z;\n{UNQUALIFIED}",
    "parameter macro": source("PARAMS", before="#define PARAMS @"),
    "nested macros": (
        "#define DEFINE(name) template <class T> /* a\n b */ \\\n"
        "  void name##ale(const "
        "phi::Context& c, @) { Log(#name); }\n"
        "#define INNER(op, fn, ...) "
        "PD_BUILD_PHI_KERNEL(op, npu, ALL_LAYOUT, mine::fn, "
        "__VA_ARGS__) {}\n"
        "#define OUTER(op) INNER(op, Scale, float, double)\nnamespace mine "
        "{\nDEFINE(Sc)\n}\nOUTER(scale);"
    ),
    "registration split by #if": source("@").replace(
        REGISTER, f"#if A\n{REGISTER[:-2]}\n#else\n{REGISTER[:-2]}\n#endif\n}}"
    ),
    "all backends": source("@").replace(
        REGISTER, "PD_REGISTER_KERNEL_FOR_ALL_BACKEND_DTYPE(scale, ALL_LAYOUT, mine::Scale) {}"
    ),
    "a vendor's relative": source("@").replace(
        "PD_REGISTER_PLUGIN_KERNEL", "PD_CUSTOM_KERNEL_REGISTER"
    ),
    "cr": "// old\r" + source("@").replace("\n", "\r"),
    "crlf and a bom": "\ufeff#define P \\\r\n @\r\n" + source("P").replace("\n", "\r\n"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_right_function_is_found(codes, layout):
    text = LAYOUTS[layout].replace("@try", "try")
    assert codes(text.replace("@", RIGHT)) == []
    assert codes(text.replace("@", WRONG)) == ["error parameter-retyped"]


MACRO_BOMB = "".join(f"#define M{n} M{n + 1} M{n + 1} M{n + 1}\n" for n in range(40)) + "M0\n"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (source(RIGHT).replace("(scale,", "(scale_raw,"), "unknown-kernel"),
        (REGISTER, "function-not-found"),
        (source(RIGHT.replace("float", "Real")), "unknown-type"),
        (source(RIGHT.replace("phi::DenseTensor& x", "Tensor& input")), "unknown-type"),
        (source(RIGHT.replace("float bias", "float + bias")), "unread-source"),
        (
            source(RIGHT.replace("float bias,", "\n#if A\nfloat b,\n#else\ndouble b,\n#endif\n")),
            "unread-source",
        ),
        (source(WRONG, "{{"), "unread-source"),
        (source(WRONG)[:-20], "unread-source"),
        ("PD_REGISTER_UNARY_KERNEL(scale, Scale)", "unread-source"),
        (MACRO_BOMB + source(WRONG), "unread-source"),
    ],
    ids=range(10),
)
def test_what_cannot_be_checked_is_a_warning(codes, text, code):
    assert codes(text) == [f"warning {code}"]


def test_a_kernel_without_a_context(codes):
    assert codes(source(RIGHT).replace("const Context& dev_ctx, ", "")) == ["error context-missing"]


def test_headers_give_functions_aliases_and_macros(phi_kernels_command, small_specs, write_tree):
    files = {
        "common/types.h": "using Real = double;\ntypedef phi::DenseTensor Tensor;\n"
        f'#define REGISTER_SCALE {REGISTER}#include "common/types.h"',
        "kernels/impl.h": '#include "common/types.h"\nnamespace mine {\n'
        + head(RIGHT.replace("phi::DenseTensor", "Tensor").replace("float", "Real"))
        + " {}\n}",
        "kernels/scale.cc": '#include "kernels/impl.h"\nREGISTER_SCALE',
    }
    folder = write_tree("backend", files)
    run = phi_kernels_command("check", "--yaml", small_specs, folder / "kernels/scale.cc", "--json")
    (found,) = run.json
    assert (run.status, found["kernel"], found["line"]) == (1, "scale", 4)
    assert found["file"].endswith("kernels/impl.h")
    assert "takes 'double bias', but ops.yaml:1 has 'float bias'" in found["message"]
    assert found["reference"] == f"the specs in {small_specs}"


def test_paddles_yaml_is_not_held_against_a_kernel_that_follows_paddles_own(write_tree):
    ops = "- {op: assign, args: (Tensor x), output: Tensor, kernel: {func: assign_raw}}"
    specs = load_specs(write_tree("specs", {"ops.yaml": ops, "op_version.yaml": ""}))
    text = source("const paddle::optional<DenseTensor>& x, DenseTensor* out").replace(
        "(scale,", "(assign_raw,"
    )
    assert [found.code for found in check_text(text, specs)] == ["spec-outlier"]
    assert [found.code for found in check_text(text.replace("* out", "* out, int n"), specs)] == [
        "parameter-added"
    ]


def test_the_report_has_coverage_and_names_its_reference(
    phi_kernels_command, small_specs, write_tree
):
    files = {
        "a.cc": source(WRONG),
        "b.cu": source(RIGHT.replace("bias,", "b,")).replace("npu", "GPU"),
    }
    run = phi_kernels_command("check", "--yaml", small_specs, write_tree("src", files), "--renames")
    lines = [" ".join(line.split()) for line in run.out.splitlines()]
    assert {"scale GPU agrees float32 int64", "npu 1 0 1 0 float32 1, int64 1"} <= set(lines)
    assert "note: scale: 'b' is called 'bias'" in run.out
    assert lines[-1].endswith(f"2 files against the specs in {small_specs}: 1 error, 0 warnings")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_file_that_no_compiler_reads_is_named_and_the_others_are_checked(
    phi_kernels_command, small_specs, write_tree, encoding
):
    wide = source(WRONG).encode(encoding)
    folder = write_tree("src", {"a.cc": source(RIGHT), "b.cc": wide})
    run = phi_kernels_command("check", "--yaml", small_specs, folder, "--fix")
    assert run.status == 2 and "checked 1 registration " in run.out
    assert f"b.cc:1:1: error: the file is {encoding[:6].upper()}, which g++" in run.out
    assert (folder / "b.cc").read_bytes() == wide


@pytest.mark.parametrize("line_end", ["\n", "\r\n", " \t\n"])
def test_a_comment_whose_last_byte_is_a_backslash_takes_the_next_line(
    phi_kernels_command, small_specs, write_tree, line_end
):
    assert "誠".encode("gbk").endswith(b"\\")
    text = source(RIGHT.replace("float bias, ", f"float bias, // 誠{line_end}int hidden,\n"))
    folder = write_tree("src", {"a.cc": text.encode("gbk"), "b.cc": text.encode()})
    run = phi_kernels_command("check", "--yaml", small_specs, folder, "--json")
    assert [(row["file"][-4:], row["code"]) for row in run.json] == [("b.cc", "parameter-added")]


def test_sarif_has_no_placeholders():
    found = Diagnostic(Location("a.cc"), Severity.ERROR, "op-outputs", "it returns {0} or {}")
    log = json.loads(as_sarif([found], "the specs"))
    assert log["runs"][0]["results"][0]["message"] == {"text": "it returns {{0}} or {{}}"}
    assert log["$schema"].endswith("/sarif-schema-2.1.0.json")


def test_the_hook_finds_the_same_however_its_files_are_split(
    phi_kernels_command, small_specs, write_tree, checkout, monkeypatch
):
    (hook,) = yaml.safe_load((checkout / ".pre-commit-hooks.yaml").read_text())
    files = {
        "include/mine/scale.h": f"namespace mine {{\n{head(WRONG)};\n}}\n",
        "npu/by_header.cc": f'#include "mine/scale.h"\n{REGISTER}',
        "gpu/defines.cc": f"namespace mine {{\n{head(WRONG)} {{}}\n}}\n",
        "gpu/registers.cc": REGISTER,
    }
    monkeypatch.chdir(write_tree("repository", files))
    subprocess.run("git init -q && git add .", shell=True, check=True)

    def found(*names):
        words = *hook["entry"].split()[1:], "--yaml", small_specs, "--json"
        rows = phi_kernels_command(*words, *names).json
        return [(r["file"], r["code"], r["message"]) for r in rows if r["severity"] != "note"]

    together = found(*files)
    assert [code for _, code, _ in together] == ["parameter-retyped"] * 2
    assert sorted(row for name in files for row in found(name)) == sorted(together)


def test_sarif(phi_kernels_command, small_specs, write_tree, monkeypatch):
    folder = write_tree("src", {"my kernel.cc": source(WRONG)})
    monkeypatch.chdir(folder.parent)
    log = phi_kernels_command("check", "--yaml", small_specs, folder, "--sarif").json
    (result,) = log["runs"][0]["results"]
    assert (log["version"], result["ruleId"], result["level"]) == (
        "2.1.0",
        "parameter-retyped",
        "error",
    )
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "src/my%20kernel.cc"},
        "region": {"startLine": 4, "startColumn": 89},
    }


@pytest.mark.parametrize(
    "words", [["--paddle"], ["--fix"], ["absent.cc"], ["."], ["--headers", ".", __file__]]
)
def test_wrong_calls(phi_kernels_command, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    run = phi_kernels_command("check", *words)
    assert (run.status, run.out) == (2, "")
    assert run.err.startswith("phi-kernels check: error: ")


def test_a_vector_of_int_for_the_specs_int64s_names_the_argument_and_both_types(small_specs):
    params = (
        "const phi::DenseTensor& x, const paddle::optional<phi::DenseTensor>& mask, "
        "const std::vector<int>& strides, int rows, int columns, const std::string& mode, "
        "phi::DenseTensor* out, std::vector<phi::DenseTensor*> parts"
    )
    text = source(params).replace("(scale,", "(window,")
    (found,) = check_text(text, load_specs(small_specs))
    assert (found.severity, found.code) == ("error", "parameter-retyped")
    assert all(word in found.message for word in ("strides", "vector<int>", "vector<int64_t>"))

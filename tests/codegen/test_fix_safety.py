"""`check --fix` never changes what a kernel computes, and never claims more than it did."""

import shutil
import subprocess

import pytest

OPS = """\
- op : matmul
  args : (Tensor x, Tensor y, bool transpose_x=false, bool transpose_y=false)
  output : Tensor(out)
  kernel :
    func : matmul
- op : crop
  args : (Tensor x, int rows, int columns, Scalar gain, float bias, int64_t[] strides, double eps)
  output : Tensor(out)
  kernel :
    func : crop
"""
COMPAT = "- op : matmul\n  extra :\n    attrs : [bool use_cudnn = false]\n"
MARK = "/* added by check --fix */"
AB, OUT = "const DenseTensor& a, const DenseTensor& b", "DenseTensor* out"
RIGHT = f"{AB}, bool transpose_x, bool transpose_y, {OUT}"
LACKING = f"{AB}, bool transpose_y, {OUT}"
SWAPPED = f"{AB}, bool transpose_y, bool transpose_x, {OUT}"
CROP = (
    "const DenseTensor& x, int rows, int columns, const Scalar& gain, float bias, "
    f"const std::vector<int64_t>& strides, double eps, {OUT}"
)


def head(params):
    return f"template <typename T, typename Context>\nvoid Kernel(const Context& ctx, {params})"


def registration(op="matmul", body=""):
    return f"PD_REGISTER_KERNEL({op}, CPU, ALL_LAYOUT, Kernel, float) {{{body}}}\n"


def kernel(params, body="", op="matmul"):
    return f"{head(params)} {{\n{body}\n}}\n{registration(op)}"


def crop(old, new, body=""):
    assert old in CROP
    return kernel(CROP.replace(old, new), body, "crop")


class Tree:
    def __init__(self, command, write_tree):
        self._command, self._write = command, write_tree
        self.specs = write_tree("specs", {"ops.yaml": OPS, "op_compat.yaml": COMPAT})

    def check(self, files, *options, only=""):
        self.files = {"k.cc": files} if isinstance(files, str) else files
        self.folder = self._write("src", self.files)
        return self._command("check", "--yaml", self.specs, self.folder / only, *options)

    def texts(self):
        return {name: (self.folder / name).read_text() for name in self.files}

    def codes(self, files, *options):
        run = self.check(files, "--json", *options)
        assert run.status == any(found["severity"] == "error" for found in run.json)
        return [found["code"] for found in run.json]

    def refused(self, files, only=""):
        run = self.check(files, "--fix", "--json", only=only)
        assert (run.status, self.texts()) == (1, self.files)
        (reason,) = (found["message"] for found in run.json if found["code"] == "not-fixed")
        return reason

    def fixed(self, files):
        assert set(self.codes(files, "--fix")) - {"parameter-unread"} == {"fixed"}
        return self.texts()["k.cc"] if isinstance(files, str) else self.texts()


@pytest.fixture
def tree(phi_kernels_command, write_tree):
    return Tree(phi_kernels_command, write_tree)


def test_trans_b_is_not_put_in_the_place_of_transpose_x(phi_kernels_command, write_tree):
    params = f"{AB}, bool trans_b, {OUT}"
    files = {
        "k.h": head(params) + ";\n",
        "k.cc": '#include "k.h"\n' + kernel(params, "F(trans_b);"),
    }
    folder = write_tree("src", files)
    run = phi_kernels_command("check", folder, "--fix")
    assert run.status == 1
    assert "'bool trans_b' could be 'transpose_x' or 'transpose_y'; give it the name" in run.out
    assert {name: (folder / name).read_text() for name in files} == files
    run = phi_kernels_command("check", folder, "--strict")
    assert run.status == 1 and "this is a guess" in run.out and "add it after" not in run.out


def test_the_references_name_settles_a_place(tree):
    added = f"{AB}, bool transpose_x {MARK}, bool transpose_y, {OUT}"
    assert tree.fixed(kernel(LACKING)) == kernel(added)


AMBIGUOUS = {
    "unnamed": (kernel(f"{AB}, bool, {OUT}"), "'bool' could be 'transpose_x' or 'transpose_y'"),
    "a tensor": (kernel(RIGHT.replace("const DenseTensor& a, ", "")), "could be 'x' or 'y'"),
    "one too many": (kernel(f"{AB}, bool p, bool q, bool r, {OUT}"), "a parameter that is gone"),
    "an extra": (kernel(f"{AB}, bool transpose_x, bool use_cudnn"), "'bool use_cudnn' could be"),
    "crossed letters": (kernel(f"{AB}, bool trans_b, bool trans_a"), "'bool trans_b' could be"),
    "crossed words": (
        crop("int rows, int columns, const Scalar& gain", "int n_columns, int n_rows"),
        "'int n_columns' could be 'rows' or 'columns'",
    ),
    "renamed among moved": (
        crop(
            "int rows, int columns, const Scalar& gain, float bias",
            "int h, int w, float bias, const Scalar& gain",
        ),
        "'int h' could be 'rows' or 'columns'",
    ),
    "renamed and moved": (
        kernel(
            CROP.replace("int rows, ", "").replace("double eps", "double eps, int h"), op="crop"
        ),
        "'int h' could be 'rows'",
    ),
    "it may have widened": (
        crop("const Scalar& gain, float bias", "float factor"),
        "'float factor' could be 'gain' or 'bias'",
    ),
    "another name and kind": (crop("float bias", "int axis"), "'int axis' could be 'bias' or a"),
    "an output with an input's name": (
        kernel("const DenseTensor& x, DenseTensor* y"),
        "'DenseTensor* y' could be 'y' or 'out'",
    ),
}


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_an_ambiguous_place_is_left(tree, case):
    text, reason = AMBIGUOUS[case]
    assert reason in tree.refused(text)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (kernel(SWAPPED, "F(transpose_x);"), kernel(RIGHT, "F(transpose_x);")),
        (kernel(f"{AB}, bool ta, bool tb"), kernel(f"{AB}, bool ta, bool tb, {OUT} {MARK}")),
        (
            kernel(
                f"{AB}, bool use_cudnn, bool p, bool q, {OUT}".replace("bool p", "bool transpose_x")
            ),
            kernel(f"{AB}, bool transpose_x, bool q, {OUT}"),
        ),
        (crop("const Scalar& gain", "float factor"), crop("gain", "factor")),
        (crop("int rows, int columns", "int columns"), crop("int rows", f"int rows {MARK}")),
    ],
    ids=range(5),
)
def test_a_place_that_is_settled_is_fixed(tree, before, after):
    assert tree.fixed(before).replace("phi::", "") == after


def marked(body="", declaration=f"bool transpose_x {MARK},"):
    return kernel(RIGHT.replace("bool transpose_x,", declaration), body)


@pytest.mark.parametrize(
    "body",
    [
        "",
        '// transpose_x\n/* transpose_x */ Log("transpose_x", R"(transpose_x)");',
        "F(p.transpose_x, q->transpose_x, Flags::transpose_x, transpose_x_old);",
        "transpose_x = false;",
        "F(sizeof(transpose_x));",
        "{ const bool transpose_x = false; F(transpose_x); }",
        "{ std::vector<int> transpose_x; F(transpose_x); }",
        "auto f = [](bool transpose_x) { return transpose_x; };",
        "#if 0\nF(transpose_x);\n#endif",
        "#define NAME(v) #v\nF(NAME(transpose_x));",
        "#define NEVER_CALLED F(transpose_x)",
        "}\nvoid Next(bool transpose_x) { F(transpose_x);",
    ],
)
def test_what_is_no_read(tree, body):
    assert tree.codes(marked(body)) == ["parameter-unread"]


@pytest.mark.parametrize(
    "text",
    [
        marked("if (a && transpose_x) F();"),
        marked("return transpose_x ? F() : G();"),
        marked("n = m * transpose_x;"),
        marked("F(transpose_x == true);"),
        marked("(void)transpose_x;"),
        marked("for (bool transpose_x : all) { F(); } G(transpose_x);"),
        marked("#ifdef A\nif (a) {\n#else\nif (b) {\n#endif\n}\nF(transpose_x);"),
        "#define FLAG(v) transpose_##v\n" + marked("F(FLAG(x));") + "#undef FLAG\n",
        marked("F(flip);", f"bool flip {MARK},"),
        marked(declaration=f"[[maybe_unused]] bool transpose_x {MARK},"),
        marked(declaration=f"bool transpose_x [[maybe_unused]] {MARK},"),
        marked(declaration=f"bool transpose_x {MARK} UNUSED,"),
        marked(declaration=f"bool transpose_x __attribute__((unused)) {MARK},"),
        marked(declaration=f"bool /* transpose_x */ {MARK},"),
        marked(declaration="bool transpose_x,"),
        f"#if 0\n{marked()}#endif\n{kernel(RIGHT)}",
    ],
    ids=range(16),
)
def test_what_settles_an_added_parameter(tree, text):
    assert tree.codes(text, "--strict") == []


@pytest.mark.parametrize(
    "declaration",
    [
        f"bool transpose_x,  {MARK}\n",
        "bool transpose_x /* added by check\n   * --fix */,",
        f"bool transpose_x /* UNUSED */ {MARK},",
    ],
)
def test_a_mark_outlives_a_formatter(tree, declaration):
    assert tree.codes(marked("F(transpose_y);", declaration)) == ["parameter-unread"]


def test_an_added_parameter_fails_every_format(tree):
    text = tree.fixed(kernel(LACKING))
    run = tree.check(text)
    assert run.status == 1 and "error: matmul: Kernel never reads 'transpose_x'" in run.out
    run = tree.check(text, "--sarif")
    (result,) = run.json["runs"][0]["results"]
    assert (run.status, result["ruleId"], result["level"]) == (1, "parameter-unread", "error")
    column = text.splitlines()[1].index("bool transpose_x") + 1
    region = result["locations"][0]["physicalLocation"]["region"]
    assert region == {"startLine": 2, "startColumn": column}


def test_a_definition_far_from_its_registration_is_marked_and_found(tree):
    files = {
        "k.h": head(LACKING) + ";\n",
        "impl/k.cc": f'#include "k.h"\n{head(LACKING)} {{}}\n',
        "register.cc": '#include "k.h"\n' + registration(),
    }
    fixed = tree.fixed(files)
    assert [name for name in fixed if MARK in fixed[name]] == ["impl/k.cc"]
    assert tree.codes(fixed) == ["parameter-unread"]


def test_a_removed_parameter_takes_its_mark_along(tree):
    assert tree.fixed(kernel(RIGHT.replace(OUT, f"int axis {MARK}, {OUT}"))) == kernel(RIGHT)


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("", "bool transpose_x = false; F(transpose_x);"),
        ("static bool transpose_x = true;\n", "F(transpose_x);"),
        ("#define RUN F(transpose_x)\n", "RUN;"),
        ("#define transpose_x 1\n", ""),
    ],
    ids=["local", "global", "global in a macro", "macro"],
)
def test_an_added_parameter_captures_no_name(tree, before, body):
    text = tree.fixed(before + kernel(LACKING, body))
    assert f"bool transpose_x_ {MARK}" in text
    assert tree.codes(text) == ["parameter-unread"]


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("int axis = 0;\n", "F(axis);"),
        ("#define RUN F(axis)\n", "RUN;"),
        ("", "#ifdef A\nG();\n#else\nF(axis);\n#endif"),
    ],
)
def test_a_parameter_that_the_body_uses_is_not_removed(tree, before, body):
    text = before + kernel(RIGHT.replace(OUT, f"int axis, {OUT}"), body)
    assert "still uses 'axis'" in tree.refused(text)


@pytest.mark.parametrize(
    ("old", "new", "body", "reason"),
    [
        ("int rows", "int64_t rows", "F(rows * columns);", "narrower"),
        ("int rows", "int64_t rows", "auto n = rows;", "narrower"),
        ("float bias", "double bias", "F(std::exp(bias));", "narrower"),
        ("float bias", "double bias", "Helper(x, bias);", "narrower"),
        ("float bias", "int bias", "F(bias / 2);", "another kind of number"),
        ("int rows", "float rows", "F(rows);", "another kind of number"),
        ("int rows", "size_t rows", "F(rows);", "another kind of number"),
        ("double eps", "float eps", "Launch(x, &eps);", "address"),
        ("double eps", "float eps", "Launch((void*)&eps);", "address"),
        ("<int64_t>", "<int>", "Copy(strides.data(), 4);", "address"),
        ("const Scalar& gain", "float gain", "if (gain == 0) return;", "compares it"),
    ],
)
def test_a_type_is_left_if_the_body_would_change_with_it(tree, old, new, body, reason):
    helper = "template <typename V> void Helper(const DenseTensor& x, V v);\n"
    assert reason in tree.refused(helper + crop(old, new, body))
    assert tree.fixed(crop(old, new)).replace("phi::", "") == kernel(CROP, op="crop")


def test_a_wider_type_suits_the_body_and_the_callers(tree):
    rest = "void Caller() { Kernel<float>(c, x, 1, 2, g, 0.f, s, 1e-5f, out); }\n"
    body = "F(n & rows, 2 * eps);"
    assert tree.fixed(crop("double", "float", body) + rest) == kernel(CROP, body, "crop") + rest


CALL = "void Caller() { Kernel<float>(c, a, b, true, false, out); }\n"
TYPES = "(const CPUContext&, const DenseTensor&, const DenseTensor&, bool, bool, DenseTensor*)"
USES = {
    "a call": {"k.cc": kernel(SWAPPED) + CALL},
    "recursion": {"k.cc": kernel(SWAPPED, "Kernel<T>(ctx, b, a, true, false, out);")},
    "an instantiation": {"k.cc": kernel(SWAPPED) + f"template void Kernel<float>{TYPES};"},
    "a specialisation": {"k.cc": kernel(SWAPPED) + f"template <> void Kernel<int>{TYPES} {{}}"},
    "a pointer": {"k.cc": kernel(SWAPPED) + "auto* run = &Kernel<float, CPUContext>;"},
    "a macro": {"k.cc": kernel(SWAPPED) + "#define RUN Kernel<T>(c, a, b, p, q, out)\n"},
    "a pasted name": {
        "k.cc": "#define NAME(a) a##nel\n" + kernel(SWAPPED) + CALL.replace("Kernel", "NAME(Ker)")
    },
    "through a header": {
        "k.h": head(SWAPPED) + ";\n",
        "k.cc": '#include "k.h"\n' + kernel(SWAPPED),
        "other/user.cc": '#include "k.h"\n' + CALL,
    },
    "by a declaration of its own": {
        "k.cc": kernel(SWAPPED),
        "other/user.cc": f"{head(SWAPPED)};\n{CALL}",
    },
}


@pytest.mark.parametrize("case", USES)
def test_a_use_with_the_old_order_stops_the_fix(tree, case):
    assert "with its old parameters at" in tree.refused(USES[case])


def test_a_caller_beside_the_sources_counts_too(tree):
    files = {"k.cc": kernel(SWAPPED), "user.cc": '#include "k.cc"\n' + CALL}
    assert "user.cc:2:17" in tree.refused(files, only="k.cc")


def test_other_functions_of_that_name_do_not_stop_it(tree):
    others = "// Kernel(a)\nvoid G() { phi::Kernel<T>(c); p->Kernel(1); }\n"
    files = {
        "npu/k.cc": kernel(SWAPPED) + others,
        "mlu/k.cc": kernel(RIGHT),
        "mlu/user.cc": f"{head(RIGHT)};\n{CALL}",
    }
    assert tree.fixed(files) == files | {"npu/k.cc": kernel(RIGHT) + others}


def either(first, second):
    return f"#ifdef A\n{head(first)} {{}}\n#else\n{head(second)} {{}}\n#endif\n{registration()}"


LACKING_Y = LACKING.replace("transpose_y", "transpose_x")
DISAGREEMENTS = {
    "a header's names": (
        {"k.h": head(LACKING_Y) + ";", "k.cc": '#include "k.h"\n' + kernel(LACKING)},
        "name them alike",
    ),
    "a header's types": (
        {"k.h": head(f"{AB}, {OUT}") + ";", "k.cc": '#include "k.h"\n' + kernel(LACKING)},
        "other parameters at",
    ),
    "a branch's names": (either(LACKING, LACKING_Y), "name them alike"),
    "a branch's types": (either(LACKING, f"{AB}, {OUT}"), "other parameters at"),
    "an overload": (f"{head(AB)} {{}}\n{kernel(LACKING)}", "other parameters at"),
    "backends with one header": (
        {
            "k.h": head(f"{AB}, bool, {OUT}") + ";",
            "cpu/k.cc": '#include "k.h"\n' + kernel(LACKING),
            "gpu/k.cc": '#include "k.h"\n' + kernel(f"{AB}, bool flip, {OUT}"),
        },
        "'bool flip' could be",
    ),
    "no definition": (f"{head(LACKING)};\n{registration()}", "definition was not found"),
    "an unchecked kernel": (kernel(LACKING) + registration("matmul_raw"), "serves matmul_raw"),
    "an included body": (kernel(LACKING, '#include "body.inc"'), "holds an #include"),
    "a default": (kernel(f"{AB}, bool transpose_x = false"), "a default argument"),
}


@pytest.mark.parametrize("case", DISAGREEMENTS)
def test_a_function_is_rewritten_everywhere_or_nowhere(tree, case):
    files, reason = DISAGREEMENTS[case]
    assert reason in tree.refused(files)


def test_each_branch_is_rewritten_and_marked(tree):
    text = tree.fixed(either(LACKING, LACKING))
    assert tree.codes(text) == ["parameter-unread"] * 2


def test_a_definition_follows_a_header_that_is_right(tree):
    files = {"k.h": head(RIGHT) + ";", "k.cc": '#include "k.h"\n' + kernel(SWAPPED + ", int n")}
    assert tree.fixed(files) == files | {"k.cc": '#include "k.h"\n' + kernel(RIGHT)}


@pytest.mark.parametrize("number", ["0", "i"])
@pytest.mark.parametrize("in_macro", [False, True])
def test_a_registration_that_counts_inputs(tree, number, in_macro):
    function = head(RIGHT.replace(AB, "const DenseTensor& y")) + " {}\n"
    text = registration(body=f"kernel->InputAt({number}).SetBackend(CPU);")
    text = f"#define REGISTER_IT {text}REGISTER_IT\n" if in_macro else text
    assert "has InputAt(" in tree.refused(function + text)
    assert MARK in tree.fixed(function + text.replace("Input", "Output"))


def test_a_kernel_with_two_signatures_is_left(tree):
    other = OPS.partition("- op : crop")[0].replace("op : matmul", "op : other")
    other = other.replace("bool transpose_x=false", "int axis=0")
    (tree.specs / "ops.yaml").write_text(OPS + other)
    (tree.specs / "op_version.yaml").write_text("")  # Only Paddle's specs may do this.
    assert "give it different parameters" in tree.refused(kernel(LACKING))


@pytest.mark.skipif(not shutil.which("g++"), reason="it needs g++")
def test_a_fixed_kernel_computes_what_it_did(tree, tmp_path):
    prelude = """\
#define PD_REGISTER_KERNEL(...) void Register()
struct DenseTensor { int value; };
static bool transpose_x = true;
"""
    body = "out->value = 10 * transpose_x + transpose_y;"
    main = """
#include "src/k.cc"
int main() { DenseTensor t; Kernel<float>(0, t, t, false, true, &t); return t.value; }
"""
    tree.fixed(prelude + kernel(LACKING, body))
    (tmp_path / "main.cc").write_text(main)
    subprocess.run(["g++", "main.cc", "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "main"]).returncode == 11

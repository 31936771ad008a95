"""YAML as editors save it, and YAML that must be refused."""

import pytest

from phi_codegen.spec import load_specs

SAVED_FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "comments": lambda text: ("# 卷积 é\n" + text.replace("(out)\n", "(out)  # 输出\n")).encode(),
    "document marks": lambda text: ("---\n" + text.replace("\n\n", "\n---\n") + "...\n").encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").rstrip().encode(),
    "tight colons": lambda text: text.replace(" : ", ": ").encode(),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_saved_form_gives_the_same_model(small_specs, form):
    expected = load_specs(small_specs).definitions
    path = small_specs / "ops.yaml"
    path.write_bytes(SAVED_FORMS[form](path.read_text()))
    specs = load_specs(small_specs)
    assert (specs.definitions, specs.diagnostics) == (expected, ())


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "---\n", "[]", "\ufeff"])
def test_an_empty_file_adds_nothing(small_specs, text):
    (small_specs / "fused_ops.yaml").write_text(text)
    specs = load_specs(small_specs)
    assert (len(specs.definitions), specs.diagnostics) == (3, ())


def test_anchors_and_merge_keys(write_tree):
    ops = """
        - &unary
          op : sin
          args : &args (Tensor x, int n=1)
          output : Tensor(out)
          kernel : {func : sin}
        - op : cos
          <<: *unary
          kernel : {func : cos}
        - {op : tan, args : *args, output : Tensor(out), kernel : {func : tan}}
    """
    specs = load_specs(write_tree("specs", {"ops.yaml": ops}))
    assert specs.diagnostics == ()
    assert list(specs.kernels) == ["sin", "cos", "tan"]
    assert len({op.kernels[0].params for op in specs.operators}) == 1


def test_brackets_that_the_parser_refuses_itself_get_the_same_limit(write_tree):
    (found,) = load_specs(write_tree("specs", {"ops.yaml": "[" * 100_000})).diagnostics
    assert (found.code, "limit of 32 levels" in found.message) == ("yaml-limit", True)


def alias_bomb(first, repeat):
    lines = [f"- &a0 {first}"]
    lines += [f"- &a{n} " + repeat.format(", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 12)]
    return "\n".join(lines).encode()


REFUSED = {
    "tab": (b"- op : a\n\targs : ()\n", "2:1", "indent with spaces"),
    "tab after spaces": (b"- op : a\n  kernel :\n  \tfunc : a\n", "3:3", "indent with spaces"),
    "indentation": (b"- op : a\n    args : ()\n", "2:10", "align this key"),
    "open bracket": (b"- op : a\n  param : [x\n- op : b\n", "3:6", "starts on line 2"),
    "latin-1": (b"- op : a\n  doc : caf\xe9\n", "2:12", "save the file as UTF-8"),
    "binary": (b"- op : a\x00", "1:9", "control character"),
    "markdown fence": (b"```yaml\n- op : a\n```", "1:1", "'`' cannot start"),
    "mapping": (b"op : a\n", "1:1", "start each entry with '- '"),
    "recursive alias": (b"- &a [*a]\n", "1:7", "no finished anchor"),
    "nesting": (b"- " * 100_000, "1:65", "limit of 32 levels"),
    "nested brackets": (b"[\n" * 100_000, "33:1", "limit of 32 levels"),
    "alias bomb": (alias_bomb("[lol]", "[{}]"), "8:8", "limit of 4,000,000 characters"),
    "merge bomb": (alias_bomb("{a: b}", "{{<<: [{}]}}"), "8:13", "limit of 4,000,000 characters"),
    "long value": (b"- doc : " + b"x" * 70_000, "1:9", "limit of 65,536 characters"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_unreadable_yaml_is_refused_with_a_place(phi_kernels_command, write_tree, case):
    data, place, message = REFUSED[case]
    folder = write_tree("specs", {"ops.yaml": data})
    run = phi_kernels_command("list", "--yaml", folder)
    assert (run.status, run.out) == (2, "")
    assert run.err.startswith(f"{folder}/ops.yaml:{place}: error: ")
    assert message in run.err


@pytest.mark.parametrize("name", ["OPS.YAML", "Ops.yaml", "OPS/SCALE.YAML"])
def test_the_case_of_a_files_name_means_nothing(small_specs, name):
    expected = {op.name for op in load_specs(small_specs).operators}
    (small_specs / name).parent.mkdir(exist_ok=True)
    (small_specs / "ops.yaml").rename(small_specs / name)
    specs = load_specs(small_specs)
    assert {op.name for op in specs.operators} == expected and not specs.diagnostics
    assert any(op.location.file == str(small_specs / name) for op in specs.definitions)


def test_of_two_names_that_differ_in_case_one_is_reported(small_specs):
    (small_specs / "OPS.YAML").write_text("- op : [")
    (found,) = load_specs(small_specs).diagnostics
    assert (found.code, found.location.file) == ("unknown-file", str(small_specs / "OPS.YAML"))

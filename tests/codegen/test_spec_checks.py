"""`check` on specs: each mistake has a file, a line, a column and a way to mend it."""

import pytest

# file, text, its replacement, code, line:column, part of the message
MISTAKES = [
    ("ops.yaml", "  kernel :", "  kernal :",
     "misspelt-key", "7:3", "scale: unknown key 'kernal'; did you mean 'kernel'?"),
    ("ops.yaml", "  optional :", "    optional :",
     "misplaced-key", "17:5", "indent it less"),
    ("ops.yaml", "  output : Tensor(out)\n", "",
     "missing-key", "1:3", "scale: output: missing"),
    ("ops.yaml", "- op : window", "- opp : window",
     "missing-key", "11:3", "did you mean 'op'?"),
    ("ops.yaml", "- op : window", "- op : scale",
     "duplicate-op", "11:8", "already defined at ops.yaml:1"),
    ("ops.yaml", "  optional : mask", "  optional : mask\n  optional : x",
     "duplicate-key", "18:3", "line 17"),
    ("ops.yaml", "backward : scale_grad", "backward : scale_grd",
     "missing-op", "9:14", "did you mean 'scale_grad'?"),
    ("ops.yaml", "func : window", "func : window\n    param : [x, colums]", "unknown-name", "17:17",
     "window: kernel.param: 'colums' is not an argument; did you mean 'columns'?"),
    ("ops.yaml", "optional : mask", "inplace : (x -> oot)",
     "unknown-name", "17:19", "did you mean 'out'?"),
    ("ops.yaml", "optional : mask", "optional : rows",
     "unknown-name", "17:14", "not an input or an output"),
    ("ops.yaml", "optional : mask", "extras : fast",
     "unknown-name", "17:12", "not in extras.yaml"),
    ("ops.yaml", "optional : mask", "default_from : (strides -> rows)",
     "default-type", "17:18", "cannot take"),
    ("ops.yaml", "optional : mask", "spatial_rank : two",
     "bad-value", "17:18", "from 1 to 8"),
    ("ops.yaml", "str mode", "string mode",
     "unknown-type", "13:11", "did you mean 'str'?"),
    ("ops.yaml", "int rows=1", "int rows=1.5",
     "default-type", "12:64", "rows: '1.5' is no value of type int"),
    ("ops.yaml", "int columns", "int rows",
     "duplicate-name", "12:76", "declared twice"),
    ("ops.yaml", "int columns", "int col*/umns",
     "bad-name", "12:76", "not a name"),
    ("ops.yaml", "int columns=2", "Tensor late",
     "argument-order", "12:79", "put the tensors first"),
    ("ops.yaml", "Tensor x, Tensor mask", "Tensor x Tensor mask",
     "syntax", "12:11", "commas between"),
    ("ops.yaml", "{1, 1}", "{1, 1",
     "syntax", "12:52", "{ has no partner"),
    ("ops.yaml", "func : window", "func : window {dense -> dense, dense}",
     "tag-count", "16:12", "1 inputs of 2"),
    ("ops.yaml", "func : window", "func : scale",
     "kernel-conflict", "16:12", "other parameters in scale"),
    ("backward.yaml", "float bias", "double bias",
     "backward-mismatch", "2:51", "'double bias' is 'float bias' in scale"),
    ("backward.yaml", ", bool bias_after_scale", "",
     "backward-mismatch", "2:13", "3 arguments, but scale"),
    ("backward.yaml", "Scalar scale=1.0", "float scale=1.0",
     "backward-mismatch", "3:34", "float here and Scalar"),
    ("backward.yaml", "Tensor out_grad", "Tensor our_grad",
     "backward-mismatch", "3:18", "did you mean 'out_grad'?"),
    ("backward.yaml", "(x_grad)", "(y_grad)",
     "backward-mismatch", "4:19", "did you mean 'x_grad'?"),
]  # fmt: skip


@pytest.mark.parametrize("mistake", MISTAKES, ids=[f"{row[3]}-{row[4]}" for row in MISTAKES])
def test_a_mistake_is_one_located_error(phi_kernels_command, edit_specs, mistake):
    file, old, new, code, place, message = mistake
    folder = edit_specs(file, old, new)
    run = phi_kernels_command("check", "--yaml", folder, "--json")
    (found,) = run.json
    assert (run.status, found["severity"], found["code"]) == (1, "error", code)
    assert (found["file"], f"{found['line']}:{found['column']}") == (str(folder / file), place)
    assert message in found["message"]


def test_all_mistakes_come_in_one_run_with_excerpts(phi_kernels_command, edit_specs):
    edit_specs("ops.yaml", "int rows", "itn rows")
    edit_specs("ops.yaml", "str mode", "sttr mode")
    folder = edit_specs("backward.yaml", "(x_grad)", "(y_grad)")
    out = phi_kernels_command("check", "--yaml", folder).out
    assert '    13 |           sttr mode="a, b")\n       |           ^\n' in out
    assert out.endswith(f"of the specs in {folder}: 3 errors, 0 warnings\n")


def test_an_unknown_key_or_file_is_a_warning(phi_kernels_command, edit_specs, write_tree):
    edit_specs("ops.yaml", "optional : mask", "rust_api : {name : [paddle.window]}")
    folder = write_tree("specs", {"release_notes.yaml": "\t{ not even YAML"})
    run = phi_kernels_command("check", "--yaml", folder, "--json")
    assert run.status == 0
    assert [(found["severity"], found["code"]) for found in run.json] == [
        ("warning", "unknown-key"),
        ("warning", "unknown-file"),
    ]
    assert phi_kernels_command("check", "--yaml", folder, "--strict").status == 1


def test_a_mistake_in_paddles_own_folder_is_a_warning(phi_kernels_command, edit_specs):
    folder = edit_specs("ops.yaml", "func : window", "func : window\n    param : [nothing]")
    (folder / "op_version.yaml").touch()
    run = phi_kernels_command("check", "--yaml", folder, "--json")
    assert (run.status, [found["severity"] for found in run.json]) == (0, ["warning"])
    assert (
        phi_kernels_command("list", "--yaml", folder, "--json", "window").json[0]["kernels"] == []
    )


@pytest.mark.parametrize(
    ("files", "listed"),
    [
        ({"extras.yaml": "- {extra: rows, type: int, default: 1}"}, "extras : rows"),
        ({"extras.yaml": "- {extra: n, type: int, default: 1, aliases: [rows]}"}, "extras : n"),
        ({"op_compat.yaml": "- {op: window, extra: {attrs: [int rows = 1]}}"}, ""),
    ],
)
def test_an_extra_that_shadows_an_argument(
    phi_kernels_command, edit_specs, write_tree, files, listed
):
    edit_specs("ops.yaml", "optional : mask", listed)
    run = phi_kernels_command("check", "--yaml", write_tree("specs", files), "--json")
    assert (run.status, [found["code"] for found in run.json]) == (1, ["extra-shadows-argument"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("type: int", "default: missing"),
        ("type: int, default: yes", "no value of type int"),
        ("type: Tensor, default: 1", "no value of type Tensor"),
        ("type: Place, default: 1", "cannot be Place"),
        ("type: str, default: c, choices: [a, b]", "not among the choices"),
        ("type: str, default: a, choices: [a], flag_aliases: {f: b}", "not among the choices"),
        ("type: bool, default: true, properties: [ONEDN]", "did you mean 'ONEDNN'?"),
        ("type: bool, default: true, changes_result: maybe", "true or false"),
        ("type: bool, default: true, aliases: [fast]", "already names"),
    ],
)
def test_mistakes_in_extras(phi_kernels_command, small_specs, edit_specs, keys, message):
    edit_specs("ops.yaml", "optional : mask", "extras : fast")
    (small_specs / "extras.yaml").write_text(f"- {{extra: fast, {keys}}}")
    (found,) = phi_kernels_command("check", "--yaml", small_specs, "--json").json
    assert found["severity"] == "error"
    assert message in found["message"]


def test_a_folder_without_specs_is_a_wrong_call(phi_kernels_command, tmp_path):
    for folder, message in ((tmp_path, "holds no operator specs"), (tmp_path / "x", "not exist")):
        run = phi_kernels_command("check", "--yaml", folder)
        assert run.status == 2
        assert message in run.err

"""The longest values that a spec may hold do not take time quadratic in their length."""

import pytest

SCRIPT = """
    import resource, sys
    from phi_codegen.spec import load_specs
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
    last = load_specs(sys.argv[1]).diagnostics[-1]
    print(last.code, last.location.line, last.location.column)
"""


@pytest.mark.parametrize(
    ("fields", "copies", "expected"),
    [
        ({"output": f"Tensor({' ' * 65_000}a b)"}, 40, "syntax 160 12"),
        ({"kernel": "\n    func : f{" + "->" * 32_000}, 40, "syntax 240 13"),
        ({"optional": "x" + "\n    x" * 32_000 + " y"}, 1, "unknown-name 32005 7"),
    ],
    ids=["output", "kernel", "names"],
)
def test_a_fault_in_a_long_value_is_placed(tmp_path, run_python, fields, copies, expected):
    fields = {"args": "(Tensor x)", "invoke": "g(x)", "output": "Tensor"} | fields
    entry = "".join(f"  {key} : {value}\n" for key, value in fields.items())
    (tmp_path / "ops.yaml").write_text("".join(f"- op : f{n}\n{entry}" for n in range(copies)))
    assert run_python(SCRIPT, tmp_path, prelude="").strip() == expected

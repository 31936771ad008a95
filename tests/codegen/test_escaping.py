"""Text from a spec stays text in generated code."""

import ast
import shutil
import subprocess

import pytest

from phi_codegen.targets import cpp_comment, cpp_literal, cpp_string, python_docstring

TEXTS = [
    'a"b',
    "*/ x /*",
    "/*/",
    "{{ 7*7 }}",
    "end\\",
    "a\n#error",
    "??/",
    "é\x011",
    '"""',
    'q"',
    '\\"',
    "",
]


@pytest.mark.parametrize("text", TEXTS)
def test_a_docstring_reads_back(text):
    assert ast.literal_eval(f'"""{python_docstring(text)}"""') == text.replace("\x01", " ")


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")
def test_the_compiler_reads_strings_back_and_sees_nothing_in_comments(tmp_path):
    lines = [
        f'// {cpp_comment(text)}\nstd::cout << /* {cpp_comment(text)} */ {cpp_string(text)} << "|";'
        for text in TEXTS
    ]
    lines.append(f"std::cout << {cpp_literal(-(2**63))};")
    (tmp_path / "a.cc").write_text("#include <iostream>\nint main() {\n" + "\n".join(lines) + "\n}")
    subprocess.run(["g++", "-trigraphs", "-Wall", "-Werror", "a.cc"], cwd=tmp_path, check=True)
    printed = subprocess.run([tmp_path / "a.out"], capture_output=True, check=True).stdout
    assert printed.decode().split("|") == [*TEXTS, str(-(2**63))]


def test_a_doc_is_not_a_template(phi_kernels_command, edit_specs, tmp_path):
    folder = edit_specs("ops.yaml", "optional : mask", 'doc : "{{ 7*7 }} */\\n#error x"')
    phi_kernels_command("gen", "--yaml", folder, "--target", "paddle", "--out", tmp_path / "out")
    header = (tmp_path / "out/include/window_kernel.h").read_text()
    assert "\n// {{ 7*7 }} * / #error x\ntemplate" in header

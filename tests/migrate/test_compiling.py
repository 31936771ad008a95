"""A compiler sees the new texts in place of the files, and the files stay as they are."""

import pytest

from phi_codegen.cli import CommandError
from phi_codegen.migrate.compiling import compile_errors, read_errors


@pytest.fixture
def tree(tmp_path):
    for name, text in {
        "src/a.cc": '#include "src/outer.h"\nint main() { return Value(); }\n',
        "src/outer.h": '#include "inner.h"\n',
        "src/inner.h": "inline int Value() { return 0; }\n",
        "build/a.o": "precious",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize("relative", [True, False])
def test_a_header_is_replaced_even_where_it_is_included_from_beside(tree, relative):
    top = ".." if relative else str(tree)
    command = ["c++", f"-I{top}", "-MD", "-MF", "a.o", "-o", "a.o", "-c", f"{top}/src/a.cc"]
    before = {path: path.read_bytes() for path in tree.rglob("*.*")}
    assert compile_errors(command, tree / "build") == []
    texts = {tree / "src/inner.h": b"\ninline int Value() { return missing; }\n"}
    (error,) = compile_errors(command, tree / "build", texts)
    assert (error.file, error.line) == (str(tree / "src/inner.h"), 2)
    assert "missing" in error.reason and "a.cc" in error.context
    assert {path: path.read_bytes() for path in tree.rglob("*.*")} == before


def test_a_text_needs_no_file(tree):
    path = tree / "new/b.cc"
    assert compile_errors(["c++", str(path)], tree, {path: b"int b;\n"}) == []
    assert not path.parent.exists()


def test_a_missing_compiler_is_named(tree):
    with pytest.raises(CommandError, match="cannot run the compiler no-such-c"):
        compile_errors(["no-such-c++", "src/a.cc"], tree)


def test_each_error_keeps_the_instantiation_that_led_to_it():
    first, second = read_errors(
        "a.h: In instantiation of 'void AKernel()':\na.cc:9:1:   required from here\n"
        "a.h:3:5: error: no x\n    3 | x;\n"
        "a.h: In instantiation of 'void BKernel()':\na.h:7:5: error: no y\n"
    )
    assert (str(first), str(second)) == ("a.h:3: no x", "a.h:7: no y")
    assert "BKernel" not in first.context and "AKernel" not in second.context


def test_other_ways_to_fail():
    assert str(read_errors('k.cu(4): error: identifier "z" is undefined')[0]).startswith("k.cu:4: ")
    assert read_errors("c++: fatal error: no input files\n")[0].reason.endswith("no input files")
    assert read_errors("")[0].reason == "the compiler failed without a message"

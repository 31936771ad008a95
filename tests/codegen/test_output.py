"""The writer: incremental, whole or not at all, and only over its own files."""

import json
import os
import re
import subprocess
import sys
import tomllib

import pytest

from phi_codegen.cli import CommandError
from phi_codegen.output import manifest_name, write_output

FIRST = {"a.h": "a", "old/b.h": "b", "c.h": "c"}
SECOND = {"a.h": "a2", "new/d.h": "d", "c.h": "c"}


def snapshot(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_text()
        for path in folder.rglob("*")
    }


def test_only_changed_files_are_touched_and_only_stale_ones_removed(tmp_path):
    write_output(tmp_path, "t", FIRST)
    (tmp_path / "mine.txt").write_text("mine")
    os.utime(tmp_path / "c.h", (1, 1))
    result = write_output(tmp_path, "t", SECOND)
    assert (result.written, result.removed) == (["a.h", "new/d.h"], ["old/b.h"])
    assert (tmp_path / "c.h").stat().st_mtime == 1
    found = snapshot(tmp_path)
    del found[manifest_name("t")]
    assert found == {**SECOND, "new": False, "mine.txt": "mine"}


def test_a_file_of_the_users_is_never_replaced(tmp_path):
    (tmp_path / "c.h").write_text("mine")
    with pytest.raises(CommandError, match="which gen did not write"):
        write_output(tmp_path, "t", FIRST)
    assert snapshot(tmp_path) == {"c.h": "mine"}


def test_edited_stubs_and_edited_stale_files_are_kept(tmp_path):
    write_output(tmp_path, "t", FIRST, {"a.h"})
    for name in FIRST:
        (tmp_path / name).write_text("edited")
    assert write_output(tmp_path, "t", SECOND, {"a.h"}).kept == ["a.h", "old/b.h"]
    write_output(tmp_path, "t", {"c.h": "c"})
    assert [(tmp_path / name).read_text() for name in FIRST] == ["edited", "edited", "c"]


@pytest.mark.parametrize("failing_call", range(1, 5))
def test_a_failure_at_any_step_leaves_the_old_output_whole(tmp_path, monkeypatch, failing_call):
    write_output(tmp_path, "t", FIRST)
    before, replace, calls = snapshot(tmp_path), os.replace, iter(range(1, 100))

    def flaky_replace(source, target):
        if next(calls) == failing_call:
            raise OSError("disk full")
        replace(source, target)

    monkeypatch.setattr(os, "replace", flaky_replace)
    with pytest.raises(OSError, match="disk full"):
        write_output(tmp_path, "t", SECOND)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("last_call", range(4))
def test_the_next_run_settles_a_killed_one(tmp_path, last_call):
    write_output(tmp_path, "t", FIRST)
    before = snapshot(tmp_path)
    script = f"""
import os, pathlib
from phi_codegen.output import write_output
calls, replace = iter(range(9)), os.replace
os.replace = lambda *paths: os._exit(9) if next(calls) == {last_call} else replace(*paths)
write_output(pathlib.Path({str(tmp_path)!r}), "t", {SECOND})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert snapshot(tmp_path) != before
    assert write_output(tmp_path, "t", FIRST).written == []
    assert snapshot(tmp_path) == before


def test_runs_into_one_folder_take_turns(tmp_path):
    script = f"""
import pathlib, sys
from phi_codegen.output import write_output
for turn in range(10):
    files = dict.fromkeys(["a.h", f"{{sys.argv[1]}}/b.h"], f"{{sys.argv[1]}} {{turn}}")
    write_output(pathlib.Path({str(tmp_path)!r}), "t", files)
"""
    runs = [subprocess.Popen([sys.executable, "-c", script, name]) for name in "xyz"]
    assert [run.wait() for run in runs] == [0, 0, 0]
    found = snapshot(tmp_path)
    last = found["a.h"][0]
    del found[manifest_name("t")]
    assert found == {"a.h": f"{last} 9", last: False, f"{last}/b.h": f"{last} 9"}


def test_nothing_is_written_through_a_link(tmp_path):
    write_output(tmp_path / "out", "t", FIRST)
    (tmp_path / "out/a.h").rename(tmp_path / "mine.h")
    (tmp_path / "out/a.h").symlink_to(tmp_path / "mine.h")
    with pytest.raises(CommandError, match="which gen did not write"):
        write_output(tmp_path / "out", "t", SECOND)
    assert write_output(tmp_path / "out", "t", {}).kept == ["a.h"]
    assert (tmp_path / "mine.h").read_text() == "a"


def test_a_manifest_cannot_point_outside_the_folder(tmp_path):
    write_output(tmp_path / "out", "t", {"a.h": "a"})
    manifest = tmp_path / "out" / manifest_name("t")
    stored = json.loads(manifest.read_text())
    stored["files"]["../a.h"] = stored["files"]["a.h"]
    manifest.write_text(json.dumps(stored))
    (tmp_path / "a.h").write_text("a")
    assert write_output(tmp_path / "out", "t", {}).removed == ["a.h"]
    assert (tmp_path / "a.h").exists()


@pytest.mark.parametrize(("text", "message"), [('{"version": 2}', "version 2"), ("[", "damaged")])
def test_an_unreadable_manifest_is_an_error(tmp_path, text, message):
    (tmp_path / manifest_name("t")).write_text(text)
    with pytest.raises(CommandError, match=message):
        write_output(tmp_path, "t", FIRST)


def test_gen_writes_nothing_when_the_specs_have_an_error(
    phi_kernels_command, small_specs, edit_specs, tmp_path
):
    words = ("gen", "--yaml", small_specs, "--target", "paddle", "--out", tmp_path / "out")
    assert phi_kernels_command(*words).status == 0
    before = snapshot(tmp_path / "out")
    edit_specs("ops.yaml", "func : window", "func : other\n    param : [nothing]")
    run = phi_kernels_command(*words)
    assert (run.status, snapshot(tmp_path / "out")) == (1, before)
    assert "nothing was written" in run.err


def test_native_gen_needs_no_more_than_the_build_has(tmp_path):
    absent = "sys.modules.update(dict.fromkeys(['tree_sitter', 'numpy', 'phi_kernels']))"
    script = f"import runpy, sys; {absent}; runpy.run_module('phi_codegen', run_name='__main__')"
    done = subprocess.run(
        [sys.executable, "-c", script, "gen", "--out", tmp_path], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / manifest_name("native")).is_file()


def test_the_commands_alone_have_the_full_packages_version_and_needs(checkout):
    full, alone = (
        tomllib.loads((checkout / folder / "pyproject.toml").read_text())["project"]
        for folder in (".", "codegen")
    )
    assert alone["version"] == full["version"]
    assert set(alone["dependencies"]) < set(full["dependencies"])


def test_a_misspelt_key_a_duplicate_a_missing_op_and_a_stray_param_write_nothing(
    phi_kernels_command, edit_specs, tmp_path
):
    edit_specs("ops.yaml", "  infer_meta :", "  infer_metas :")
    edit_specs("ops.yaml", "backward : scale_grad", "backward : scale_grd")
    edit_specs("ops.yaml", "func : window", "func : window\n    param : [x, colums]")
    again = "- op : window\n  args : (Tensor x)\n  output : Tensor(out)\n  kernel : {func : f}\n"
    specs = edit_specs("ops.yaml", "  optional : mask\n", f"  optional : mask\n{again}")
    run = phi_kernels_command("gen", "--yaml", specs, "--out", tmp_path / "out")
    assert run.status == 1 and not (tmp_path / "out").exists()
    for line, words in {
        4: "scale: unknown key 'infer_metas'",
        9: "scale: backward: ",
        17: "window: kernel.param: 'colums'",
        19: "window: op: ",
    }.items():
        assert re.search(rf"ops\.yaml:{line}:\d+: error: {words}", run.err), run.err

"""The command: its output, its writing, and files as people save them."""

import codecs
import hashlib
import json
import os
import random
import shutil

import pytest

from phi_codegen.cpp.masking import mask
from phi_codegen.in_place import settle_killed_runs
from phi_codegen.journal import JOURNAL_NAME

BODY = '// Größe\nUse(ctx.Input<Tensor>("X"), ctx.Attr<int>("axis"));'


def test_a_diff_by_default(project):
    path = project.kernel(BODY)
    before, run = project.snapshot(), project.migrate()
    assert (run.status, project.snapshot()) == (0, before)
    assert run.out.startswith(f"--- {path}\n+++ {path}\n@@")
    assert "\n+  Use(&x, axis);\n" in run.out
    assert "OneDNN 1 1 0 0 0 100%" in " ".join(run.err.split())
    assert "1 file would change" in run.err


def test_json(project):
    path = project.kernel(BODY)
    row = project.migrate("--json").row
    wanted = {
        "file": str(path),
        "class": "OldKernel",
        "kernel": "blur",
        "status": "migrated",
        "todo": [],
    }
    assert row.items() >= wanted.items()
    assert row["code"].startswith("template <typename T, typename Context>\nvoid BlurKernel(")
    assert row["code"].endswith("  // Größe\n  Use(&x, axis);\n}\n")
    assert row["notes"] == ["like the class, the kernel ignores kernel_size, strides, gain, mode"]


def test_dtypes_under_an_if(project):
    path = project.kernel(BODY, ops=[])
    with path.open("a") as source:
        source.write(
            "REGISTER_OP_NPU_KERNEL(blur,\n#ifdef WIDE\n  ops::OldKernel<int64_t>,\n#endif\n"
            "  ops::OldKernel<float>);\n"
        )
    project.migrated()
    assert path.read_text().endswith("BlurKernel,\n#ifdef WIDE\n  int64_t,\n#endif\n  float) {}\n")


def test_a_file_that_needs_nothing_of_fluid_moves_to_phi(project):
    path = project.kernel('Use(ctx.Attr<int>("axis"), platform::CPUPlace());')
    path.write_text(path.read_text().replace('#include "vendor.h"\n', ""))
    text = project.migrated()
    assert text.startswith(
        '#include "paddle/phi/backends/onednn/onednn_context.h" '
        '#include "paddle/phi/core/kernel_registry.h" namespace phi {'
    )
    assert "Use(axis, phi::CPUPlace()); } } // namespace phi PD_REGISTER_KERNEL(" in text
    assert "phi::BlurKernel" in text


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "latin-1": lambda text: text.encode("latin-1"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_keeps_its_encoding_and_line_ends(project, form):
    path = project.kernel(BODY)
    original = path.read_text()
    project.migrated()
    wanted = SAVED_AS[form](path.read_text())
    path.write_bytes(SAVED_AS[form](original))
    assert project.migrate("--write").status == 0
    assert path.read_bytes() == wanted


def test_a_comment_that_takes_the_next_line_takes_no_other_afterwards(project):
    path = project.kernel(BODY)
    lines = path.read_bytes().splitlines(keepends=True)

    def code_after(comment, at):
        path.write_bytes(b"".join([*lines[:at], comment, *lines[at:]]))
        return project.migrate("--write").status, b"".join(mask(path.read_bytes()).split())

    for at in range(len(lines)):
        expected = code_after(b"// plain\n", at)
        for taken in (b"\n", b"Hidden();\n"):
            assert code_after("// 誠\n".encode("gbk") + taken, at) == expected, path.read_bytes()


def test_mode_and_links_survive(project):
    path = project.kernel(BODY, name="real.txt")
    path.chmod(0o750)
    link = project.sources / "old.cc"
    link.symlink_to(path)
    assert project.migrate("--write").status == 0
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o750
    assert "PD_REGISTER_KERNEL" in path.read_text()


def test_a_failed_write_leaves_every_file_as_it_was(project, monkeypatch):
    project.kernel(BODY)
    project.kernel(BODY, ops=["blur_grad"], name="second.cc")
    before, replace = project.snapshot(), os.replace

    def fail_on_second(source, target):
        if str(target).endswith("second.cc"):
            raise OSError("the disk is full")
        replace(source, target)

    monkeypatch.setattr(os, "replace", fail_on_second)
    run = project.migrate("--write")
    assert (run.status, project.snapshot()) == (2, before)
    assert "the disk is full" in run.err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "holds no C++ files"),
        (b"int\0x", "is not text"),
        ("int x;".encode("utf-16"), "is UTF-16"),
    ],
)
def test_unreadable_input(project, content, message):
    if content:
        (project.sources / "a.cc").write_bytes(content)
    run = project.migrate()
    assert run.status == 2 and message in run.err


def test_broken_specs_stop_the_run(project):
    project.kernel(BODY)
    (project.specs / "ops.yaml").write_text("- op : [")
    run = project.migrate("--write")
    assert run.status == 2 and "ops.yaml:" in run.err


def test_damaged_sources_crash_nothing(project, legacy_kernels):
    rng = random.Random(0)
    for _ in range(60):
        shutil.copytree(legacy_kernels, project.sources, dirs_exist_ok=True)
        path = rng.choice(sorted(project.sources.iterdir()))
        text = path.read_text()
        for _ in range(rng.randint(1, 4)):
            cut = rng.randrange(len(text))
            text = (
                text[:cut]
                + rng.choice(["", "(", "}", '"', "<", "ctx", "#"])
                + text[cut + rng.choice([0, 1, 9, 200]) :]
            )
        path.write_text(text)
        assert project.command("migrate", project.sources, "--json").status in (0, 1)


def test_a_failed_fix_of_drift_is_undone_too(project, monkeypatch):
    for op in ("ramp", "plus"):
        project.write(
            f"{op}.cc",
            f"""
            template <typename T, typename Context>
            void {op.title()}Kernel(const Context& ctx, DenseTensor* out) {{}}
            PD_REGISTER_KERNEL({op}, CPU, ALL_LAYOUT, {op.title()}Kernel, float) {{}}
            """,
        )
    before, replace, targets = project.snapshot(), os.replace, []

    def fail_on_second(source, target):
        targets.append(target)
        if len(targets) == 2:
            raise OSError("the disk is full")
        replace(source, target)

    monkeypatch.setattr(os, "replace", fail_on_second)
    run = project.command("check", project.sources, "--yaml", project.specs, "--fix")
    assert (run.status, project.snapshot()) == (2, before)


@pytest.fixture
def killed(project, monkeypatch):
    """Two sources, of which a run has replaced the first, and then stopped without a clean-up."""
    paths = [project.kernel(BODY), project.kernel(BODY, ops=["blur_grad"], name="second.cc")]
    replace = os.replace

    def fail_on_second(source, target):
        if str(target).endswith("second.cc"):
            raise OSError("killed")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", fail_on_second)
        patch.setattr("phi_codegen.journal.Journal._settle", lambda *_: True)
        assert project.migrate("--write").status == 2
    return paths


def test_a_journal_of_version_1_is_settled(project):
    path = project.kernel(BODY)
    before = project.snapshot()

    def digest(data):
        return hashlib.sha256(data).hexdigest()[:32]

    files = [["old.cc", None, digest(path.read_bytes()), digest(b"half")]]
    files.append(["other.txt", None, digest(b"old"), digest(b"new")])
    path.rename(path.with_name(f".phi-kernels-{digest(b'old.cc')}.old"))
    path.write_bytes(b"half")
    path.with_name("other.txt").write_bytes(b"old")
    path.with_name(JOURNAL_NAME).write_text(json.dumps({"version": 1, "files": files}))
    settle_killed_runs([project.sources])
    path.with_name("other.txt").unlink()
    assert project.snapshot() == before


def test_an_edit_made_after_a_kill_is_never_undone(project, killed):
    killed[0].write_text("// mine\n" + killed[0].read_text())
    before = project.snapshot()
    run = project.migrate("--write")
    assert (run.status, project.snapshot()) == (2, before)
    assert "old.cc was edited after a run was stopped" in run.err


def test_a_killed_runs_journal_changes_only_the_given_sources(project, killed):
    before = project.snapshot()
    run = project.migrate("--write", sources=killed[1:])
    assert (run.status, project.snapshot()) == (2, before)
    assert "run again with the same sources" in run.err
    run = project.migrate("--write")
    assert "undid the changes" in run.err and "2 files changed" in run.err
    assert sorted(project.snapshot()) == ["old.cc", "second.cc"]

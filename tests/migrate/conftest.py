"""Fixtures for the migration tests."""

import json
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from phi_codegen import cli

SPECS = {
    "ops.yaml": """
        - op : blur
          args : (Tensor x, Tensor mask, IntArray kernel_size, int[] strides, Scalar gain,
                  int axis, str mode)
          output : Tensor(out)
          kernel :
            func : blur
          optional : mask
          backward : blur_grad
        - op : join
          args : (Tensor[] parts, DataType dtype, double epsilon)
          output : Tensor(out), Tensor[](pieces){parts.size()}
          kernel :
            func : join
        - op : plus
          args : (Tensor x, Tensor y)
          output : Tensor(out)
          kernel :
            func : plus
        - op : clamp
          args : (Tensor x, float limit)
          output : Tensor(out)
          kernel :
            func : clamp
        - op : ramp
          args : (Tensor x)
          output : Tensor(out)
          kernel :
            func : ramp
    """,
    "backward.yaml": """
        - backward_op : blur_grad
          forward : blur (Tensor x, Tensor mask, IntArray kernel_size, int[] strides, Scalar gain,
                    int axis, str mode) -> Tensor(out)
          args : (Tensor x, Tensor out_grad, int axis)
          output : Tensor(x_grad)
          kernel :
            func : blur_grad
    """,
    "op_compat.yaml": r"""
        - op : blur
          backward : blur_grad
          extra :
            attrs : [bool is_test = false, 'float[] scales = {0.5f}', 'str tag = "a\"b"',
                     int workspace_size_MB = 64]
            inputs : [Bias]
        - op : join (join_v2)
          inputs :
            parts : X
    """,
}
KERNEL = """\
#include "paddle/fluid/framework/op_registry.h"
#include "vendor.h"

namespace paddle {{
namespace operators {{

{before}

template <typename T>
class OldKernel : public framework::OpKernel<T> {{
 public:
  void Compute(const framework::ExecutionContext& ctx) const override {{
{body}
  }}
{members}
}};

}}  // namespace operators
}}  // namespace paddle

namespace ops = paddle::operators;
"""
REGISTRATION = "REGISTER_OP_KERNEL({op}, {library}, ::paddle::platform::CPUPlace, {classes});\n"


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return json.loads(self.out)

    @property
    def row(self):
        (row,) = self.rows
        return row


class Project:
    """A folder of sources beside a folder of specs."""

    def __init__(self, root, capfd):
        self.sources, self.specs, self._capfd = root / "src", root / "specs", capfd
        self.sources.mkdir()
        self.specs.mkdir()
        for name, text in SPECS.items():
            (self.specs / name).write_text(textwrap.dedent(text))

    def write(self, name, text):
        path = self.sources / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def kernel(
        self, body, *, ops=("blur",), before="", members="", name="old.cc", library="MKLDNN"
    ):
        text = KERNEL.format(
            body=textwrap.indent(textwrap.dedent(body).strip("\n"), "    "),
            before=textwrap.dedent(before).strip("\n"),
            members=textwrap.indent(textwrap.dedent(members).strip("\n"), "  "),
        )
        classes = "ops::OldKernel<float>, ops::OldKernel<paddle::platform::bfloat16>"
        text += "".join(REGISTRATION.format(op=op, library=library, classes=classes) for op in ops)
        return self.write(name, text)

    def mapping(self, op, body):
        return self.write(
            f"{op}_sig.cc",
            f"KernelSignature Choose(const ArgumentMappingContext& ctx) {{\n{body}\n}}\n"
            f"PD_REGISTER_ARG_MAPPING_FN({op}, phi::Choose);\n",
        )

    def command(self, *words):
        status = cli.run(cli.COMMANDS, "phi-kernels", [str(word) for word in words])
        return Run(status, *self._capfd.readouterr())

    def migrate(self, *options, sources=None):
        return self.command("migrate", *(sources or [self.sources]), "--yaml", self.specs, *options)

    def snapshot(self):
        files = (path for path in self.sources.rglob("*") if path.is_file())
        return {path.relative_to(self.sources).as_posix(): path.read_bytes() for path in files}

    def text(self, name="old.cc"):
        """On one line, so that a test does not depend on where lines break."""
        return " ".join((self.sources / name).read_text().split()).replace("( ", "(")

    def migrated(self, name="old.cc"):
        """Migrates everything, and holds the result to what every migration promises."""
        run = self.migrate("--write", "--json")
        assert [(row["status"], row["todo"]) for row in run.rows] == [("migrated", [])] * len(
            run.rows
        )
        assert run.rows and run.status == 0
        written = self.snapshot()
        check = self.command("check", self.sources, "--yaml", self.specs, "--json")
        assert [row for row in check.rows if row["severity"] == "error"] == []
        assert self.migrate("--write", "--json").rows == []
        assert self.snapshot() == written
        return self.text(name)

    def refused(self):
        """The reasons why nothing was migrated."""
        before = self.snapshot()
        run = self.migrate("--write", "--json")
        assert run.status == 1 and self.snapshot() == before
        assert all(row["status"] != "migrated" for row in run.rows)
        return "\n".join(todo for row in run.rows for todo in row["todo"])


@pytest.fixture
def project(tmp_path, capfd):
    return Project(tmp_path, capfd)


@pytest.fixture(scope="session")
def legacy_kernels():
    return Path(__file__).parent / "legacy_kernels"

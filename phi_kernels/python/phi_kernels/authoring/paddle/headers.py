"""The headers that stand between a plug-in and Paddle's. phi/paddle/prelude.h says why."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from phi_codegen.cli import CommandError
from phi_codegen.targets.custom_ops.survey import Survey
from phi_kernels.authoring.paddle.installation import Paddle

# Ours mean something else than Paddle's, so they are undefined inside Paddle's headers.
SUSPENDED_MACROS = ("Attribute", "ErrorCode", "MetaTensor", "PD_REGISTER_KERNEL")

# Each header of Paddle's that gains members: the file in members/, and the text that it replaces.
_EXTENDED = {
    "paddle/common/ddim.h": ("ddim", r"\n  DDim\(\);"),
    "paddle/phi/core/dense_tensor.h": ("dense_tensor", r"(?=\n  DenseTensor\(\);)"),
    "paddle/phi/backends/cpu/cpu_context.h": ("cpu_context", r"(?=\n  CPUContext\(\);)"),
    "paddle/phi/common/int_array.h": ("int_array", r"(?=\n  size_t size\(\) const)"),
    "paddle/utils/optional.h": ("optional", r"(?=\n  optional\(\) : base\(\))"),
}

# Our headers whose contents the prelude has, on Paddle's classes.
_IN_THE_PRELUDE = (
    *(
        f"phi/core/{name}.h"
        for name in """attribute call cpu_context data_type ddim dense_tensor device_context
        dispatch half infer_context kernel kernel_registry meta_tensor module operator
        place""".split()  # noqa: SIM905
    ),
    "phi/compat/enforce.h",
    "phi/onednn/onednn_context.h",
    "phi/plugin/extras.h",
)
# Those that serve as they are, or have a counterpart in contexts/paddle.
_UNCHANGED = re.compile(
    r"phi/(core/(abi|error|extras|state|strided|text|threading|warnings)|(ops|infermeta)/\w+"
    r"|compat/paddle)\.h"
)
_NEEDS_OUR_RUNTIME = re.compile(r"phi/(core|compat|onednn|cuda)/.*|oneapi/dnnl/.*|dnnl\w*\.h(pp)?")


def check_includes(survey: Survey) -> None:
    for header, location in survey.includes.items():
        is_served = header in _IN_THE_PRELUDE or _UNCHANGED.fullmatch(header)
        if _NEEDS_OUR_RUNTIME.fullmatch(header) and not is_served:
            raise CommandError(
                f"{location}: {header} belongs to this project's runtime or its oneDNN, which a "
                "build for Paddle does without"
            )


def stand_ins(paddle: Paddle, included: Iterable[str]) -> dict[str, str]:
    """By path: ours under include/, and Paddle's under wrapped/ and extended/."""
    files = {f"include/{name}": '#include "phi/paddle/types.h"\n' for name in _IN_THE_PRELUDE}
    for header, (members, place) in _EXTENDED.items():
        files[f"extended/{header}"] = _extended(paddle, header, members, place)
    for header in included:
        if header.startswith("paddle/") and ".." not in Path(header).parts:
            files[f"wrapped/{header}"] = _wrapped(header)
    return files


def _extended(paddle: Paddle, header: str, members: str, place: str) -> str:
    path = paddle.include / header
    text = path.read_text() if path.is_file() else ""
    text, count = re.subn(place, f'\n#include "phi/paddle/members/{members}.h"\n', text)
    if count != 1:
        raise CommandError(
            f"{header} of Paddle {paddle.version} is not as this release of phi-kernels knows it; "
            "it is tested with Paddle 3.3.1"
        )
    return text


def _wrapped(header: str) -> str:
    lines = [f'#pragma push_macro("{name}")\n#undef {name}' for name in SUSPENDED_MACROS]
    lines.append(f"#include_next <{header}>")
    lines += [f'#pragma pop_macro("{name}")' for name in SUSPENDED_MACROS]
    return "\n".join(lines) + "\n"

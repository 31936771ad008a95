"""Fluid's names for things that live in namespace phi. Each pair names one and the same entity."""

from __future__ import annotations

import re

from phi_codegen.migrate.text.edits import Edits
from phi_codegen.migrate.text.source import masked

_SAME_NAME = {
    "platform": "errors Place CPUPlace XPUPlace NPUPlace MLUPlace DeviceContext",
    "framework": "DDim DataLayout make_ddim vectorize slice_ddim flatten_to_2d product",
}
PHI_SPELLINGS = {
    **{
        (scope, name): f"phi::{name}"
        for scope, names in _SAME_NAME.items()
        for name in names.split()
    },
    **{("platform", name): f"phi::dtype::{name}" for name in ("float16", "bfloat16", "complex")},
    ("framework", "Tensor"): "phi::DenseTensor",
    ("framework", "LoDTensor"): "phi::DenseTensor",
    ("platform", "CUDAPlace"): "phi::GPUPlace",
    ("platform", "CPUDeviceContext"): "phi::CPUContext",
    ("platform", "CUDADeviceContext"): "phi::GPUContext",
    ("platform", "MKLDNNDeviceContext"): "phi::OneDNNContext",
}
# A formatter may break the line after any `::`.
_FLUID_NAME = re.compile(
    r"(\busing\s+)?(?<![\w:])(?:(?:::)?paddle::\s*)?(platform|framework)::\s*(\w+)"
)


def respell(text: str) -> str:
    edits = Edits(text)
    for found in _FLUID_NAME.finditer(masked(text)):
        spelling = PHI_SPELLINGS.get((found[2], found[3]))
        if spelling is None:
            continue
        if not found[1] or spelling.endswith("::" + found[3]):
            edits.replace(found.span(), (found[1] or "") + spelling)
        elif text[found.end() : found.end() + 1] == ";":
            edits.replace(found.span(), f"using {found[3]} = {spelling}")
    return edits.render()

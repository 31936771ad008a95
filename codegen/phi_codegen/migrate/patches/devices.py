"""Makes fluid's NPU or MLU context one that PHI registers and calls kernels with.

Fluid's executors already look for a PHI kernel under these backends, and hand it the context of
the operator's place. They also ask TransToPhiPlace where its inputs belong.
"""

from __future__ import annotations

from phi_codegen.migrate.backends import MLU, NPU, Backend
from phi_codegen.migrate.patches.insertions import Insertion, Patch

KERNEL_UTILS = "paddle/phi/core/kernel_utils.h"
_CONVERT_UTILS = "paddle/phi/core/compat/convert_utils.cc"


def _context(backend: Backend, header: str, current_device: str) -> Patch:
    name, folder = backend.name, backend.name.lower()

    def guarded(*lines: str) -> str:
        return "\n".join([f"#ifdef {backend.build_macros[0]}", *lines, "#endif\n"])

    insertions = (
        Insertion(
            KERNEL_UTILS,
            guarded(
                f'#include "{header}"',
                "namespace phi {",
                f"using {name}Context = {backend.context_type};",
                "}  // namespace phi",
            )
            + "\n",
            before="namespace phi {",
        ),
        Insertion(
            KERNEL_UTILS,
            guarded(f"  PD_SPECIALIZE_KernelCallHelper_FOR_DEVICE_CONTEXT({name}Context);"),
            after="PD_SPECIALIZE_KernelCallHelper_FOR_DEVICE_CONTEXT(CPUContext);",
        ),
        Insertion(
            "paddle/phi/core/kernel_registry.h",
            guarded(f"          || arg_type == std::type_index(typeid(const {name}Context&))"),
            after="if (arg_type == std::type_index(typeid(const CPUContext&))",
        ),
        Insertion(
            _CONVERT_UTILS,
            guarded(f'#include "paddle/fluid/platform/device/{folder}/{folder}_info.h"') + "\n",
            before="namespace phi {",
        ),
        Insertion(
            _CONVERT_UTILS,
            guarded(
                f"    case phi::Backend::{name}:",
                f"      return phi::{name}Place(",
                f"          set_device_id ? paddle::platform::{current_device}() : 0);",
            ),
            after="case phi::Backend::CPU: return phi::CPUPlace();",
        ),
        # Without this the linker drops the file, and its operators quietly run on the CPU.
        Insertion(
            "cmake/operators.cmake",
            f"""\
      # Nothing else keeps a file that has only PHI kernels in the link.
      find_register(${{{folder}_src}} "PD_REGISTER_KERNEL" kernel_name)
      if(NOT "${{kernel_name}}" STREQUAL "")
        file(APPEND ${{pybind_file}}
             "#include \\"paddle/phi/core/kernel_registry.h\\"\\n"
             "PD_DECLARE_KERNEL(${{kernel_name}}, {name}, {backend.layout});\\n")
        set(pybind_flag 1)
      endif()
""",
            after=f'find_register(${{{folder}_src}} "REGISTER_OP_{name}_KERNEL" op_name)',
        ),
    )
    return Patch(f"phi::{name}Context", insertions)


CONTEXTS = {
    NPU: _context(NPU, "paddle/fluid/platform/device_context.h", "GetCurrentNPUDeviceId"),
    MLU: _context(
        MLU, "paddle/fluid/platform/device/mlu/device_context.h", "GetMLUCurrentDeviceId"
    ),
}

"""Which files make up a spec folder, and which one wins when two define an operator."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum, auto
from fnmatch import fnmatchcase
from pathlib import Path

from phi_codegen.spec.model import Namespace


class Schema(Enum):
    OPERATORS = auto()
    EXTRAS = auto()
    COMPAT = auto()
    VERSIONS = auto()
    ONEDNN = auto()
    EXCLUSIONS = auto()
    ACTIVATIONS = auto()
    AUTOCAST = auto()
    COMPOSITES = auto()
    PYTHON_API = auto()


@dataclass(frozen=True, slots=True)
class SpecFile:
    name: str
    schema: Schema = Schema.OPERATORS
    namespace: Namespace = Namespace.DENSE
    # Files of one group describe one execution mode, so they cannot both define a name.
    group: str = "main"


def _files(
    names: str, group: str = "main", namespace: Namespace = Namespace.DENSE
) -> list[SpecFile]:
    return [SpecFile(f"{name}.yaml", Schema.OPERATORS, namespace, group) for name in names.split()]


# In order of preference. The `api` names are from before September 2022.
SPEC_FILES = (
    SpecFile("extras.yaml", Schema.EXTRAS),
    *_files("ops backward api legacy_ops legacy_api legacy_backward fused_ops fused_backward"),
    *_files("inconsistent/dygraph_ops inconsistent/dygraph_backward"),
    *_files("inconsistent/static_ops inconsistent/static_backward", "static"),
    *_files("static_ops static_backward legacy/static_ops legacy/static_backward", "legacy"),
    *_files("inconsistent/onednn_static", "onednn"),
    *_files("inconsistent/update_ops", "update"),
    *_files("sparse_ops sparse_backward sparse_api sparse_bw_api", namespace=Namespace.SPARSE),
    *_files("strings_ops strings_api", namespace=Namespace.STRINGS),
    SpecFile("activations.yaml", Schema.ACTIVATIONS),
    SpecFile("autocast.yaml", Schema.AUTOCAST),
    SpecFile("composites.yaml", Schema.COMPOSITES),
    SpecFile("op_compat.yaml", Schema.COMPAT),
    SpecFile("api_compat.yaml", Schema.COMPAT),
    SpecFile("python_api_info.yaml", Schema.PYTHON_API),
    SpecFile("op_version.yaml", Schema.VERSIONS),
    SpecFile("api_version.yaml", Schema.VERSIONS),
    SpecFile("inconsistent/onednn_ops_extra.yaml", Schema.ONEDNN),
    SpecFile("onednn_ops_extra.yaml", Schema.ONEDNN),
    SpecFile("legacy/ops_exclude.yaml", Schema.EXCLUSIONS),
    SpecFile("legacy/backward_exclude.yaml", Schema.EXCLUSIONS),
)

# A plug-in's, which `build` reads.
ONNX_MAPPINGS_FILE = "onnx.yaml"

# Each file in these folders holds one family's entries, and is read after the file of that name.
_FAMILY_FOLDERS = {"ops": Schema.OPERATORS, "backward": Schema.OPERATORS, "extras": Schema.EXTRAS}
_GROUPS = {file.name: file.group for file in SPEC_FILES}
_UPSTREAM_MARKS = (
    "op_version.yaml",
    "sparse_bw_api.yaml",
    "legacy_ops.yaml",
    "legacy/ops_exclude.yaml",
)
_FOLDERS_IN_A_CHECKOUT = (".", "paddle/phi/ops/yaml", "paddle/phi/api/yaml")


def default_yaml_dir() -> Path:
    """This project's own specs: the wheel's copy, or else the checkout's."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "specs"
    return installed if installed.is_dir() else package.parents[1] / "yaml"


def _yaml_files(root: Path) -> list[str]:
    found = (path for pattern in ("*", "*/*") for path in root.glob(pattern))
    return sorted(
        path.relative_to(root).as_posix()
        for path in found
        if path.suffix.lower() in (".yaml", ".yml")
    )


def _by_lowercase(root: Path) -> dict[str, str]:
    """Case means nothing on some systems. Of two names that differ only in it, the lower wins."""
    return {name.lower(): name for name in _yaml_files(root) if (root / name).is_file()}


def present_files(root: Path) -> list[SpecFile]:
    """With their names as the folder spells them."""
    names = _by_lowercase(root)
    families = [
        SpecFile(names[name], schema)
        for folder, schema in _FAMILY_FOLDERS.items()
        for name in sorted(names)
        if fnmatchcase(name, f"{folder}/[!.]*.yaml")
    ]
    return [replace(f, name=names[f.name]) for f in SPEC_FILES if f.name in names] + families


def group_of(file_name: str) -> str:
    return _GROUPS.get(file_name.lower(), "main")


def find_spec_dir(folder: Path) -> Path | None:
    """`folder` if it holds specs, or where a Paddle checkout at `folder` keeps them."""
    for candidate in (folder / inner for inner in _FOLDERS_IN_A_CHECKOUT):
        if any(file.schema is Schema.OPERATORS for file in present_files(candidate)):
            return candidate
    return None


def is_upstream(root: Path) -> bool:
    """Whether the folder is Paddle's own: it has a file that nobody else has a use for."""
    return not _by_lowercase(root).keys().isdisjoint(_UPSTREAM_MARKS)


def unknown_files(root: Path) -> list[str]:
    known = {ONNX_MAPPINGS_FILE, *(file.name for file in (*SPEC_FILES, *present_files(root)))}
    return [name for name in _yaml_files(root) if name not in known and not name.startswith(".")]

"""Where a plug-in's build for Paddle lies, and whether it is current."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from phi_kernels.errors import PluginError
from phi_kernels.plugin_folder import PluginFolder
from phi_kernels.whole_files import replace_text


@dataclass(frozen=True)
class PaddleBuild:
    folder: PluginFolder

    @property
    def shipped(self) -> Path:
        """All that Paddle needs."""
        return self.folder.build / "paddle"

    @property
    def module(self) -> Path:
        return self.shipped / f"{self.folder.name}_ops.py"

    @property
    def library(self) -> Path:
        return self.shipped / f"{self.folder.name}_paddle.so"

    @property
    def parts(self) -> Path:
        """Generated sources and objects."""
        return self.folder.build / "paddle_parts"

    @property
    def schemas(self) -> Path:
        """The plug-in's entries alone, as a library for our own runtime."""
        return self.parts / f"{self.folder.name}.so"

    def entries(self) -> list[str]:
        """The names of those."""
        return [path.stem for path in self.parts.glob("schemas/ops/*.cc")]

    def write_record(self, inputs: dict[str, str]) -> None:
        replace_text(self._record, _text_of(inputs))

    def require_current(self) -> None:
        if not self._record.is_file() or not self.module.is_file():
            problem = "it has not been built for Paddle"
        elif self._record.read_bytes() != _text_of(self.folder.inputs()).encode():
            problem = "it has changed since it was built for Paddle"
        else:
            return
        raise PluginError(
            f"cannot load the plug-in {self.folder.root}: {problem}; "
            "run `phi-kernels build --target paddle` on it"
        )

    @property
    def _record(self) -> Path:
        return self.parts / "inputs.json"


def _text_of(inputs: dict[str, str]) -> str:
    return json.dumps(inputs, indent=2) + "\n"

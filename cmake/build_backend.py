"""scikit-build-core's backend, where the setting `only=codegen` builds that folder's package.

pre-commit can install only the root of a repository, and the hook needs nothing compiled.
"""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable
from typing import Any

from scikit_build_core import build


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in build.__all__:
        raise AttributeError(name)
    hook = getattr(build, name)

    def in_the_chosen_folder(*args: Any, **kwargs: Any) -> Any:
        arguments = inspect.signature(hook).bind(*args, **kwargs).arguments
        settings = dict(arguments.get("config_settings") or {})
        with contextlib.chdir(settings.pop("only", ".")):
            return hook(**{**arguments, "config_settings": settings})

    return in_the_chosen_folder

"""What ONNX Runtime's options and providers mean here."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from phi_kernels.errors import ArgumentTypeError, ArgumentValueError

PROVIDER = "CPUExecutionProvider"

_DATA_FOLDER = "session.model_external_initializers_file_folder_path"
_OPTIONS_THAT_WRITE_FILES = ("enable_profiling", "optimized_model_filepath")
_CALLER = 3  # the stack level of whoever called the session


def thread_count(options: Any) -> int:
    """0 leaves it to the usual settings. The other options only tune ONNX Runtime itself."""
    if options is None:
        return 0
    count = getattr(options, "intra_op_num_threads", None)
    if not isinstance(count, int):
        raise ArgumentTypeError(
            f"sess_options is {type(options).__name__}; expected an onnxruntime.SessionOptions"
        )
    return max(count, 0)


def data_folder(options: Any) -> Path | None:
    """Of the external data of a model that is given as bytes."""
    try:
        return Path(options.get_session_config_entry(_DATA_FOLDER))
    except (AttributeError, RuntimeError):  # The second is its answer for an entry that is not set.
        return None


def warn_of_unwritten_files(options: Any) -> None:
    for name in _OPTIONS_THAT_WRITE_FILES:
        if getattr(options, name, None):
            warnings.warn(f"phi_kernels ignores {name}, and writes no file", stacklevel=_CALLER)


def check_providers(providers: Any, provider_options: Any) -> None:
    """As ONNX Runtime's CPU build does, it warns of other providers and goes on without them."""
    if providers is None:
        return
    if isinstance(providers, str) or not isinstance(providers, Sequence):
        raise ArgumentValueError(f"providers is {providers!r}; expected a list")
    if provider_options is not None and len(provider_options) != len(providers):
        raise ArgumentValueError("provider_options must have one dict for each of the providers")
    for provider in providers:
        match provider:
            case str(name) | (str(name), Mapping()):
                if name != PROVIDER:
                    message = f"phi_kernels has no {name}; the model runs on the CPU"
                    warnings.warn(message, stacklevel=_CALLER)
            case _:
                raise ArgumentValueError(
                    f"providers holds {provider!r}; expected a name, or a name and a dict"
                )

"""A program behind the interface of `onnxruntime.InferenceSession`."""

from __future__ import annotations

import dataclasses
import functools
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels import _native, readers
from phi_kernels.errors import ArgumentTypeError, ArgumentValueError, KernelError
from phi_kernels.ir.graph import Graph, TensorSpec
from phi_kernels.programs.program import Program
from phi_kernels.session import options
from phi_kernels.session.values import IOBinding, NodeArg, OrtValue

Names = Sequence[str] | None

_MOST_OVERRIDING_PROGRAMS = 4


class InferenceSession:
    """Takes what `onnxruntime.InferenceSession` takes. Several threads may run one at once.

    `program` is the `Program` that it runs. Further keywords tune ONNX Runtime, and are ignored.

    Results are writable, row-major arrays. `run_async`, `run_with_ort_values` and `io_binding` work
    in the host's memory. Feeds are checked as ONNX Runtime checks them, but errors are `phi.Error`.
    A feed may replace an initializer that is listed as an input. In `get_inputs` and `get_outputs`,
    a size named `?` is None, and output shapes come from the `onnx` package's inference.

    Of the options, `intra_op_num_threads` sets this session's thread count, and the entry
    `session.model_external_initializers_file_folder_path` holds the external data of a model given
    as bytes. `RunOptions.terminate` stops a run from starting. A provider other than the CPU's,
    `enable_profiling` and `optimized_model_filepath` give a warning.
    """

    def __init__(
        self,
        path_or_bytes: readers.Source,
        sess_options: Any = None,
        providers: Sequence[str | tuple[str, Mapping[Any, Any]]] | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        self._options, self._threads = sess_options, options.thread_count(sess_options)
        options.warn_of_unwritten_files(sess_options)
        options.check_providers(providers, provider_options)
        # Optimum and others read this attribute of ONNX Runtime's.
        self._model_path = (
            os.fspath(path_or_bytes) if isinstance(path_or_bytes, (str, os.PathLike)) else None
        )
        reading = readers.survey(path_or_bytes, options.data_folder(sess_options))
        graph = reading.runnable()
        self._header, self._overridable = reading.header, reading.overridable
        self._specs = {spec.name: spec for spec in (*graph.inputs, *reading.overridable)}
        self._required = [spec.name for spec in graph.inputs]
        self._output_names = [spec.name for spec in graph.outputs]
        self._inputs = list(map(NodeArg, graph.inputs))
        inferred = functools.cache(reading.infer_outputs or (lambda: graph.outputs))
        self._outputs = [
            NodeArg(spec, functools.partial(lambda index: inferred()[index], index))
            for index, spec in enumerate(graph.outputs)
        ]
        self.program = _program(graph, ())
        self._overriding = functools.lru_cache(_MOST_OVERRIDING_PROGRAMS)(
            functools.partial(_program, graph)
        )

    def run(
        self, output_names: Names, input_feed: Mapping[str, Any], run_options: Any = None
    ) -> list[NDArray[Any]]:
        """The outputs in the order of their names, or all of them. Each is the caller's own."""
        names, feeds = self._wanted(output_names), self._feeds(input_feed)
        if getattr(run_options, "terminate", False):
            raise KernelError("the run was not started, because run_options.terminate is set")
        program = self.program
        if len(feeds) > len(self._required):
            program = self._overriding(tuple(s for s in self._overridable if s.name in feeds))
        outer = _native.exchange_caller_threads(self._threads)
        try:
            results = program.run(feeds)
        finally:
            _native.exchange_caller_threads(outer)
        arrays, taken = [], set()
        for name in names:
            array = results[name].numpy()
            is_own = array.flags.c_contiguous and array.flags.writeable and name not in taken
            arrays.append(array if is_own else array.copy())
            taken.add(name)
        return arrays

    def run_with_ort_values(
        self, output_names: Names, input_dict_ort_values: Mapping[str, Any], run_options: Any = None
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def run_async(
        self,
        output_names: Names,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[NDArray[Any]], Any, str], object],
        user_data: Any,
        run_options: Any = None,
    ) -> None:
        """Another thread runs, and calls `callback(results, user_data, error)`; "" is no error."""
        names, feeds = self._wanted(output_names), self._feeds(input_feed)

        def work() -> None:
            try:
                results, failure = self.run(names, feeds, run_options), ""
            except Exception as error:
                results, failure = [], str(error) or repr(error)
            callback(results, user_data, failure)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding()

    def run_with_iobinding(self, iobinding: IOBinding, run_options: Any = None) -> None:
        if not iobinding.targets:
            raise ArgumentValueError("no output is bound; call bind_output first")
        iobinding.deliver(self.run(list(iobinding.targets), iobinding.inputs, run_options))

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(map(NodeArg, self._overridable))

    def get_modelmeta(self) -> SimpleNamespace:
        return SimpleNamespace(**self._header, custom_metadata_map=dict(self.program.metadata))

    def get_session_options(self) -> Any:
        """Those that it was given."""
        return self._options

    def get_providers(self) -> list[str]:
        return [options.PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {options.PROVIDER: {}}

    def set_providers(self, providers: Any = None, provider_options: Any = None) -> None:
        options.check_providers(providers, provider_options)

    def disable_fallback(self) -> None:
        """There is one provider, so nothing falls back either way."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """ONNX Runtime's answer when it wrote no profile. `phi.profile` measures a run."""
        return ""

    def _wanted(self, names: Names) -> Sequence[str]:
        if isinstance(names, str):
            raise ArgumentTypeError(f"output_names is {names!r}; expected a list of names, or None")
        for name in names or ():
            if name not in self._output_names:
                raise ArgumentValueError(
                    f"{name!r} is not an output; the model has {', '.join(self._output_names)}"
                )
        return names or self._output_names

    def _feeds(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The program checks their dtypes and shapes."""
        if not hasattr(given, "items"):
            raise ArgumentTypeError(f"input_feed is {type(given).__name__}; expected a dict")
        feeds = {name: data for name, data in given.items() if data is not None}
        faults = [f"{name!r} is missing" for name in self._required if name not in feeds]
        faults += [f"{name!r} is not an input" for name in feeds if name not in self._specs]
        if faults:
            takes = "; ".join(str(self._specs[name]) for name in self._required) or "no input"
            raise ArgumentValueError(f"{', '.join(faults)}; the model takes {takes}")
        return {
            name: data if isinstance(data, np.ndarray) else _array(self._specs[name], data)
            for name, data in feeds.items()
        }


def _program(graph: Graph, overridden: Sequence[TensorSpec]) -> Program:
    """With these constants as further inputs."""
    names = {spec.name for spec in overridden}
    # ONNX Runtime does not tell a scalar from an unknown rank, and its users feed shape [1] to one.
    inputs = [spec._replace(shape=spec.shape or None) for spec in (*graph.inputs, *overridden)]
    constants = {name: array for name, array in graph.constants.items() if name not in names}
    return Program(dataclasses.replace(graph, inputs=inputs, constants=constants))


def _array(spec: TensorSpec, data: Any) -> Any:
    if isinstance(data, list):
        try:
            return np.asarray(data, spec.dtype)
        except (OverflowError, TypeError, ValueError) as error:
            raise ArgumentValueError(f"the input {spec.name!r} is not a tensor: {error}") from None
    if hasattr(data, "data_type") and hasattr(data, "numpy"):
        return data.numpy()
    raise ArgumentTypeError(
        f"the input {spec.name!r} is {type(data).__name__}; expected an array, list or OrtValue"
    )

"""Each error is a `phi.Error`, and also the built-in that fits."""


class Error(Exception):
    """The base of every error that phi_kernels raises."""


class ArgumentValueError(Error, ValueError):
    """A shape or an attribute's value does not fit."""


class ArgumentTypeError(Error, TypeError):
    """A wrong type or dtype, or an argument that is missing or unknown."""


class UnsupportedError(Error, ValueError):
    """The call is valid, but no kernel that may be used takes it."""


class OutOfMemoryError(Error, MemoryError):
    """A tensor does not fit in memory. Later calls still work."""


class PluginError(Error, ImportError):
    """A plug-in cannot be loaded. The registry is unchanged."""


class KernelError(Error, RuntimeError):
    """A kernel failed, or broke its contract."""


class ModelError(Error, ValueError):
    """A model or a saved program is damaged, inconsistent, or needs operators that we lack."""

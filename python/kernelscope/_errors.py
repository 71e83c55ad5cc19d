"""The package's exceptions."""


class Error(RuntimeError):
    """The race could not be run: its input has a mistake, or its reference fails."""

    __module__ = "kernelscope"


class CannotTell(AssertionError):
    """The evidence shows neither that a version is worse, nor that it is not."""

    __module__ = "kernelscope"

"""The errors that Feedline raises. Each message names the cause and the remedy."""


class Error(Exception):
    """The base of all of Feedline's errors."""

    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__:
            cls.__module__ = "feedline"  # Tracebacks then show the name that users catch.


class InvalidPipeline(Error):
    """An argument, a field or an op doesn't suit the dataset."""


class NotFound(Error):
    """There is no such dataset or path, or it holds no samples."""


class BadSample(Error):
    """A sample's bytes are damaged, or of a kind that can't be read."""


class StateMismatch(Error):
    """The data, or saved state, differs from what the job began with."""


class Unavailable(Error):
    """The server made no progress within the timeout, or its storage failed."""


class PermissionDenied(Error):
    """The server doesn't serve this, or may not read it."""


class LimitExceeded(Error):
    """The request, or a sample, is past one of the server's limits."""


Error.__module__ = "feedline"

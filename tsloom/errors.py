"""Errors whose message says all that a user needs, so they are shown without a traceback."""


class TsloomError(Exception):
    """A failure with a known cause."""


class InputError(TsloomError, ValueError):
    """A mistake in a setting, an argument or a file. The message names the cause and the mend."""


class DamagedFileError(TsloomError):
    """A stored file is missing, or differs from its checksum."""


class DiskFullError(TsloomError, OSError):
    """A file could not be written for lack of space."""


class StoreError(TsloomError, OSError):
    """An object store refused a request, or stayed out of reach. Nothing is known to be damaged."""


class DivergedError(TsloomError):
    """The training loss stayed non-finite."""


class MissingDataError(InputError):
    """A benchmark file has not been downloaded yet."""


class MissingCellError(TsloomError):
    """A comparison, chart or claim lacks a score that it needs."""


class MissingPlugInError(InputError):
    """A model's architecture is a plug-in that this process lacks, or has another version of."""

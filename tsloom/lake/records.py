"""The base of every JSON record in a lake: checked as it is read, and stored with a version."""

from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, Self

from pydantic import ConfigDict, TypeAdapter, ValidationError

from tsloom.checks import check_format
from tsloom.lake.storage import Location
from tsloom.settings import explain

_VERSION = "format_version"
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


class Part:
    """For a pydantic dataclass. An unknown field is damage, such as a flipped byte in its name."""

    __pydantic_config__ = ConfigDict(extra="forbid")


class Record(Part):
    """A part that is a file of its own."""

    format_version: ClassVar[int] = 1

    def store(self, file: Location) -> None:
        file.write_json(self.encoded())

    @classmethod
    def load(cls, file: Location, **given: Any) -> Self:
        """Raises a DamagedFileError, or an InputError for a later format.

        `given` takes the place of stored fields.
        """
        try:
            stored = file.read_json()
        except FileNotFoundError as error:
            raise file.damaged("is missing.") from error
        except ValueError as error:
            raise file.damaged("is damaged: it is not JSON.") from error
        if not (isinstance(stored, dict) and _VERSION in stored):
            raise file.damaged("is damaged: it has no format version.")
        cls._unseal(file, stored)
        check_format(str(file), stored.pop(_VERSION), cls.format_version)
        try:
            return _adapter(cls).validate_python(stored | given)
        except ValidationError as error:
            raise file.damaged(f"is damaged. {explain(error)}") from error

    def encoded(self) -> dict[str, Any]:
        return {_VERSION: self.format_version} | _adapter(type(self)).dump_python(self)

    @classmethod
    def _unseal(cls, file: Location, stored: dict[str, Any]) -> None:
        """Checks and takes out whatever a subclass adds in `encoded`."""

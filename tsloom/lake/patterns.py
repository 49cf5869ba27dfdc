"""The files that a path, a folder or a glob stands for."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from tsloom.lake.storage import FileFacts, Location

_HIDDEN = re.compile("(^|/)[._]")  # such as _SUCCESS, or an editor's copy


def matching_files(place: str, suffixes: Sequence[str]) -> dict[Location, FileFacts]:
    """From listings alone, by name. A folder stands for the files below it with those suffixes.

    In a glob, `*` stays within one folder, and `**/` stands for any number of them.
    """
    path, mark, options = place.partition("?") if "://" in place else (place, "", "")
    start = path.partition("*")[0].rpartition("/")[0] if "*" in path else path
    root = Location.of(start + mark + options)
    if "*" not in path and (facts := root.facts()).is_file:
        return {root: FileFacts(facts.size, facts.mtime)}
    found = [root]
    *folders, last = path[len(start) :].strip("/").split("/")
    while folders and folders[0] != "**":
        pattern = _regex(folders.pop(0))
        found = [one / name for one in found for name in one.folders() if pattern.fullmatch(name)]
    rest, files = _regex("/".join([*folders, last or "*"])), {}
    for folder in found:
        for name, own in sorted(_below(folder, None if folders or not last else rest).items()):
            is_data = name.lower().endswith(tuple(suffixes)) and not _HIDDEN.search(name)
            is_inside = not last or any(
                rest.fullmatch(str(one)) for one in PurePosixPath(name).parents
            )
            if (last and rest.fullmatch(name)) or (is_data and is_inside):
                files[folder / name] = own
    return files


def _below(folder: Location, wanted: re.Pattern[str] | None) -> dict[str, FileFacts]:
    """Of its folders, only those that are `wanted` are listed."""
    files = folder.files(recursive=wanted is None)
    for name in filter(wanted.fullmatch, folder.folders()) if wanted else ():
        files |= {f"{name}/{inner}": own for inner, own in (folder / name).files().items()}
    return files


def _regex(glob: str) -> re.Pattern[str]:
    """As in a shell, `*` matches no leading dot."""
    meanings = {"**/": r"(?:[^./][^/]*/)*", "*": "[^/]*", "?": "[^/]"}
    parts = re.split(r"(\*\*/|\*|\?|\[[^]]+])", glob)
    text = "".join(
        meanings.get(one) or (one.replace("[!", "[^") if place % 2 else re.escape(one))
        for place, one in enumerate(parts)
    )
    return re.compile(r"(?!(?:.*/)?\.)" + text)

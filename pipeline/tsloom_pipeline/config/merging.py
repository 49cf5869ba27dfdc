"""The one merge: files, overrides and a study's arms all change a config through `Draft`.

A key may be nested, dotted or both. Later settings replace earlier ones.

A stage begins as a copy of `data`, `model` and `train`. From then on, a setting under one of those
reaches it too, and a setting under `stages.NAME` reaches it alone.
"""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import is_dataclass, replace
from typing import Any, get_args, get_origin

from tsloom.checks import check_choice, suggestion
from tsloom.errors import InputError
from tsloom.forecasting.spelling import keys, spelled_as
from tsloom.models.architecture import ARCHITECTURES, Architecture
from tsloom.models.config import model_defaults
from tsloom.plug_ins.loading import blaming_plug_ins
from tsloom.settings import HERE, as_tree, changed, leaves
from tsloom.settings.entries import Entries
from tsloom.settings.text import NULLS, as_meant, from_text, key_types
from tsloom_pipeline.config.references import check_references, resolved
from tsloom_pipeline.config.schema import LAST_STAGE, Config, Overrides, StageConfig, Sweep

OF_STUDIES = ("sweep", "claims", "studies")  # references in these are resolved in each arm

_OF_A_STAGE = tuple(key_types(StageConfig))
_MAX_ENTRIES = 1000
_MAX_STAGES = 50
_HEADING: tuple[Any, ...] = ("", {})  # with nothing under it, a heading changes nothing

Tree = dict[str, Any]


class Draft:
    def __init__(self, base: Config) -> None:
        self._base = base
        self._tree: Tree = {}  # only the sections that are touched, since a study has many arms
        self.assigned: list[tuple[str, Any]] = []  # every setting outside the studies, in order
        self._borrowed: set[str] = set()  # the `data.families` of new stages that have named none

    def section(self, name: str) -> Any:
        if name not in self._tree:
            self._tree[name] = as_tree(getattr(self._base, name))
        return self._tree[name]

    def merge(self, settings: Iterable[tuple[str, Any]]) -> None:
        """Those of one file, override or arm. What it says of one stage wins over the rest."""
        for key, value in sorted(settings, key=lambda one: one[0].partition(".")[0] == "stages"):
            if (name := key.partition(".")[0]) in key_types(Config):
                self.section(name)
            self._keys(Config, self._tree, {key: value}, "")
            if name in _OF_A_STAGE:
                count = len(self.assigned)
                for stage in self.section("stages").values():
                    self._keys(StageConfig, stage, {key: value}, "")
                del self.assigned[count:]  # it is still one setting
        self._borrowed.clear()

    def config(self) -> Config:
        tree = self._tree
        if "${" in repr(self.assigned):  # a reference may name any key
            own = {name: self.section(name) for name in key_types(Config) if name not in OF_STUDIES}
            idle = model_defaults(str(own["model"]["architecture"]))
            tree = tree | resolved(own | {"model": idle | own["model"]})
        with spelled_as(keys(HERE + ".{}")), blaming_plug_ins():  # ReadOptions checks itself
            if not (stages := tree.get("stages")):
                return changed(self._base, "", **as_meant(Config, tree, ""))
            # The last stage comes first, so that a mistake in all of them is told by its own key.
            last = changed(self._base, "", **as_meant(Config, tree | {"stages": {}}, ""))
        return replace(last, stages={name: self._checked(name, stages[name]) for name in stages})

    def _checked(self, label: str, stage: Tree) -> StageConfig:
        """Less what has reached it and is not for it: the start, and other architectures' keys."""
        prefix = f"stages.{label}."
        own = {key.removeprefix(prefix) for key, _ in self.assigned if key.startswith(prefix)}
        kind = ARCHITECTURES.get(str(stage["model"]["architecture"]))
        model = {
            name: value
            for name, value in stage["model"].items()
            if kind is None or name in key_types(kind) or f"model.{name}" in own
        }
        train = stage["train"] | ({} if "train.start" in own else {"start": None})
        try:
            return from_text(StageConfig, stage | {"model": model, "train": train}, "")
        except InputError as error:
            raise InputError(f"stages.{label}: {error}") from None

    def _value(self, kind: Any, owner: Tree, name: str, value: Any, key: str) -> None:
        if kind == Entries:
            self._lines(owner.setdefault(name, {}), value, key)
        elif not _is_section(kind):
            self._set(owner, name, value, key)
        elif not (isinstance(value, Mapping) and value):
            owner[name] = _whole(kind, owner.get(name, {}), value, key)
        elif kind in (Overrides, Sweep):
            _dotted(owner.setdefault(name, {}), value, key, is_sweep=kind == Sweep)
        elif is_dataclass(kind):
            self._keys(kind, owner.setdefault(name, {}), value, f"{key}.")
        else:
            self._entries(get_args(kind)[1], owner.setdefault(name, {}), value, key)

    def _set(self, owner: Tree, name: str, value: Any, key: str) -> None:
        owner[name] = value
        if key.partition(".")[0] not in OF_STUDIES:
            check_references(key, value)
            self.assigned.append((key, value))

    def _keys(self, kind: Any, tree: Tree, given: Mapping[str, Any], prefix: str) -> None:
        if kind is Architecture:
            self._switch(tree, given.get("architecture"), prefix)
        kinds = key_types(kind, {**tree, **given})
        for dotted, value in given.items():
            if kind is Architecture and dotted not in kinds:
                kinds = _keys_of_plug_ins() | kinds  # its architecture may be set later
            name, dot, rest = dotted.partition(".")
            if name not in kinds or (dot and not _is_section(kinds[name])):
                raise _unknown(kinds, prefix, dotted)
            self._value(kinds[name], tree, name, {rest: value} if dot else value, prefix + name)

    def _switch(self, model: Tree, name: Any, prefix: str) -> None:
        """A plug-in keeps only the keys that it has too, and only where they were set."""
        if (
            not isinstance(name, str)
            or name == model.get("architecture")
            or name not in ARCHITECTURES
        ):
            return
        before, kind = (
            str(model.get("architecture")),
            ARCHITECTURES.find(name, f"{prefix}architecture"),
        )
        if {name, before} <= ARCHITECTURES.built_in.keys():
            return
        defaults, was_set = model_defaults(before), {key for key, _ in self.assigned}
        theirs = key_types(ARCHITECTURES.get(before, Architecture))
        for key in [key for key in model if key in theirs]:
            is_set = prefix + key in was_set or model[key] != defaults[key]
            if not (is_set and key in key_types(kind)):
                del model[key]

    def _entries(self, kind: Any, tree: Tree, given: Mapping[str, Any], section: str) -> None:
        """Stages, studies, a study's models, or claims. Null removes one."""
        for label, value in _by_first_name(given):
            key = f"{section}.{label}"
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", label):
                raise InputError(f"{key}: a name is a letter, then letters, digits, _ or -.")
            if kind is StageConfig and not _is_null(value):
                self._stage(tree, label, value, key)
            elif not _is_null(value):
                self._value(kind, tree, label, value, key)
            elif kind == Overrides and label not in tree:  # to YAML, a model with no settings
                tree[label] = {}
            else:
                _remove(tree, label, key)
            if len(tree) > _MAX_ENTRIES:
                raise InputError(f"{key}: {section} has over {_MAX_ENTRIES:,} entries. Keep fewer.")

    def _stage(self, stages: Tree, label: str, given: Any, key: str) -> None:
        last = {name: self.section(name) for name in _OF_A_STAGE}
        if label == LAST_STAGE:
            stages = {label: last}
        elif label not in stages:
            if re.fullmatch(r"n\d+", label):
                raise InputError(f"{key}: generalization.sizes takes such names. Choose another.")
            if len(stages) == _MAX_STAGES:
                raise InputError(f"{key}: there are over {_MAX_STAGES} stages. Keep fewer.")
            stages[label] = deepcopy(last)
            self._borrowed.add(f"{key}.data.families")
        self._value(StageConfig, stages, label, given, key)

    def _lines(self, tree: Tree, given: Any, section: str) -> None:
        """Families, losses or suites. A list of labels replaces them. A bare value is a weight."""
        if section in self._borrowed:  # a new stage that names families has those alone
            self._borrowed.remove(section)
            tree.clear()
        if not (isinstance(given, Mapping) and given):
            tree.clear()
            labels = [] if given in (*NULLS, {}) else _as_list(given)
            if not all(isinstance(label, str) for label in labels):
                raise InputError(
                    f"{section} takes `label: {{settings}}` lines, with no dash before them."
                )
            given = dict.fromkeys(labels)
        for label, entry in _by_first_name(given):
            own = tree.setdefault(label, {})
            if not isinstance(entry, Mapping):
                entry = {} if entry in (*NULLS, []) else {"weight": entry}
            for name, value in entry.items():
                key = f"{section}.{label}.{name}"
                if "." in name:
                    raise InputError(f"Unknown config key {key}. Its settings have no keys inside.")
                self._set(own, name, value, key)


def _keys_of_plug_ins() -> dict[str, Any]:
    names = [*ARCHITECTURES.added, *ARCHITECTURES.installed()]
    return {key: kind for name in names for key, kind in key_types(ARCHITECTURES[name]).items()}


def _is_section(kind: Any) -> bool:
    return is_dataclass(kind) or get_origin(kind) is dict


def _is_null(value: Any) -> bool:
    return value in NULLS and value not in _HEADING


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _by_first_name(given: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for dotted, value in given.items():
        name, dot, rest = dotted.partition(".")
        yield name, {rest: value} if dot else value


def _dotted(tree: Tree, given: Mapping[str, Any], section: str, is_sweep: bool) -> None:
    """Null removes an axis of a sweep."""
    for name, value in leaves(given):
        if not is_sweep:
            tree[name] = value
        elif _is_null(value):
            _remove(tree, name, f"{section}.{name}")
        else:
            tree[name] = [] if value == "" else _as_list(value)


def _remove(tree: Tree, name: str, key: str) -> None:
    if name not in tree:
        mend = suggestion(name, tree, otherwise="Take that setting out.")
        raise InputError(f"{key} is null, but there is no {name} to remove there. {mend}")
    del tree[name]


def _whole(kind: Any, tree: Tree, value: Any, key: str) -> Tree:
    """A section that is given no keys. Null empties a set of entries, and names keep just those."""
    if value in _HEADING or (is_dataclass(kind) and value in NULLS):
        return tree
    if is_dataclass(kind):
        example = next(iter(key_types(kind)))
        raise InputError(f"{key} is a section. Set one of its keys, such as {key}.{example}.")
    if value in (*NULLS, []):
        return {}
    names, is_labelled = _as_list(value), kind not in (Overrides, Sweep)
    if not (is_labelled and tree and all(isinstance(name, str) for name in names)):
        example = "NAME: {settings}" if is_labelled else "train.steps: ..."
        raise InputError(f"{key} is a section. Give it lines such as `{example}`, with no dash.")
    for name in names:
        check_choice(key, name, tree)
    return {name: tree[name] for name in names}


def all_keys(section: Any, prefix: str = "") -> Iterator[str]:
    for name, kind in key_types(section).items():
        yield prefix + name
        if is_dataclass(kind):
            yield from all_keys(kind, f"{prefix}{name}.")


def _unknown(kinds: Mapping[str, Any], prefix: str, dotted: str) -> InputError:
    """The nearest is a sibling, or else the same name in another section, or else any key."""
    wanted = dotted.lower().replace("-", "_")
    name, dot, rest = wanted.partition(".")
    siblings = [] if name in kinds else list(kinds)
    known = list(all_keys(Config))
    is_entry = prefix.partition(".")[0] in ("stages", *OF_STUDIES)  # its keys are not among those
    known = [prefix + one for one in siblings] if is_entry and siblings else known
    nearest = (
        [prefix + one + dot + rest for one in difflib.get_close_matches(name, siblings, 1, 0.75)]
        or sorted((key for key in known if key.split(".")[-1] == wanted.split(".")[-1]), key=len)
        or difflib.get_close_matches(prefix + wanted, known, 1)
    )
    mend = f"Did you mean {nearest[0]}?" if nearest else "`tsloom config PRESET` lists the keys."
    return InputError(f"Unknown config key {prefix}{dotted}. {mend}")

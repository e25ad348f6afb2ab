"""Reads `train.teams`, whose entries are NAME=PATTERN. A team may have several."""

import re
from collections.abc import Mapping
from typing import Any

from puffer.config.train import TrainConfig
from puffer.errors import InvalidType, InvalidValue

_NAME = re.compile(r"(?!env$)[A-Za-z][A-Za-z0-9_-]{0,63}")  # it starts columns and ends file names


def as_entries(teams: Mapping[Any, Any]) -> list[str]:
    """From a dict with a pattern, or a list of them, for each name."""
    entries = []
    for name, given in teams.items():
        patterns = given if isinstance(given, list | tuple | set) else [given]
        if not patterns or not all(isinstance(one, str | int) for one in patterns):
            raise InvalidType(f"team {name!r} needs a pattern or a list of them, not {given!r}")
        entries += [f"{_checked(str(name))}={pattern}" for pattern in patterns]
    return entries


def patterns_by_team(train: TrainConfig) -> dict[str, tuple[str, ...]]:
    teams: dict[str, tuple[str, ...]] = {}
    for entry in getattr(train, "teams", None) or ():
        name, is_split, pattern = entry.partition("=")
        if not is_split:
            raise InvalidValue(f"train.teams needs entries like prey=agent_*, not {entry!r}")
        name = _checked(name.strip())
        teams[name] = (*teams.get(name, ()), pattern.strip())
    return teams


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InvalidValue(
            f"a team cannot be named {name!r}: use up to 64 letters, digits, _ and -, with a "
            'letter first, and not "env"'
        )
    return name

"""The infos of a step in which some envs ran compiled, and some perhaps in Python."""

from functools import cached_property
from typing import Any, cast

import numpy as np

from puffer.compiler.runtime._machine import Reports
from puffer.core.engine import Infos
from puffer.core.lazy_infos import Info, LazyInfos
from puffer.emulation._loop import labelled


def infos_of(reports: Reports | None, from_python: Infos, agents: int) -> Infos:
    return cast(Infos, CompiledInfos(reports, from_python, agents)) if reports else from_python


class CompiledInfos(LazyInfos):
    """In the order of the rows. It owns its data, so it stays valid after later steps."""

    def __init__(self, reports: Reports, from_python: Infos, agents: int) -> None:
        self._reports, self._from_python, self._agents = reports, from_python, agents
        self._read: dict[int, Info] = {}

    def __len__(self) -> int:
        return len(self._reports) + len(self._from_python)

    def __getitem__(self, index: Any) -> Any:
        places = self._order[index]
        return self._at(places) if isinstance(places, int) else list(map(self._at, places))

    def with_last_infos(self) -> list[Info]:
        ended = np.flatnonzero(self._reports.table()[:, 3]).tolist()
        return [
            *map(self._at, ended),
            *(info for info in self._from_python if "final_info" in info),
        ]

    def from_python(self) -> list[Info]:
        return self._from_python

    @cached_property
    def _order(self) -> list[int] | range:
        if not self._from_python:
            return range(len(self))
        rows = np.append(
            self._reports.table()[:, 2], [info["agent_id"] for info in self._from_python]
        )
        return cast(list[int], np.argsort(rows, kind="stable").tolist())

    def _at(self, place: int) -> Info:
        if place >= len(self._reports):
            return self._from_python[place - len(self._reports)]
        if place not in self._read:
            row, info, final = self._reports.read(place)
            self._read[place] = labelled(info, final, row // self._agents, row)
        return self._read[place]

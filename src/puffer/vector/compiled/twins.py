"""Each env's Python twin, and the moves of its state between that and its compiled heap."""

import contextlib
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from gymnasium.wrappers import PassiveEnvChecker

from puffer.compiler.back.build import library_of
from puffer.compiler.model.program import FIRST_SITE, Program, Site
from puffer.compiler.runtime import clocks
from puffer.compiler.runtime._machine import Driver, Misfit
from puffer.core.batch import Batch
from puffer.core.engine import Infos
from puffer.emulation import access
from puffer.emulation.group import EnvGroup
from puffer.vector.compiled.roots import root_of

SHARED_WRITE = 3  # PC_SHARED_WRITE
_OWN_TRAPS = {
    1: "a step runs too long",
    2: "a step needs more than 256 MB",
    SHARED_WRITE: "it changes an array that is read-only, or an object outside the env",
    4: "its calls nest more than 500 deep",
}
_SPARE_PINNED_BYTES = 16 << 20


def _checks_to_come(env: Any) -> list[tuple[Any, str]]:
    checkers = [layer for layer in access.layers(env) if type(layer) is PassiveEnvChecker]
    flags = ("checked_reset", "checked_step", "checked_data_reuse")
    return [(one, flag) for one in checkers for flag in flags if vars(one).get(flag) is False]


def skip_first_checks(envs: Sequence[Any]) -> None:
    """Gymnasium's checker warns about an env's first steps. One copy of an env says it all."""
    for env in envs:
        for checker, flag in _checks_to_come(env):
            setattr(checker, flag, True)


class Twins:
    """An env's state is in its heap while the driver has it loaded, and otherwise in its twin.

    Attributes:
        shared: The objects that envs share with the script, by id.
        has_stand_ins: Whether each env has generators of its own in place of the global ones.
        misfit: Why the latest env that could not be loaded was not.
    """

    def __init__(
        self, group: EnvGroup, batch: Batch, shared: dict[int, Any], threads: int = 1
    ) -> None:
        group.attach(batch)
        self.group, self.batch, self.shared, self._threads = group, batch, shared, threads
        self.steppers = cast(list[Any], group.steppers)
        self.roots = [root_of(one, group.structure) for one in self.steppers]
        self.in_python = set(range(len(self.roots)))
        self.has_stand_ins = False
        self.misfit: str | None = None
        self.program: Program
        self.driver: Driver
        self.clock_places: list[clocks.Place] = []
        self._is_outside_loaded = False
        self._most_pinned = 0

    def give_stand_ins(self, seeds: Sequence[int] | np.ndarray) -> None:
        self.has_stand_ins = True
        for root, seed in zip(self.roots, seeds, strict=True):
            root.seed(int(seed))

    def install(self, program: Program) -> None:
        """Run this program from now on."""
        self.all_to_python()
        self.program, library = program, library_of(program.source)
        self.driver = Driver(program, library, len(self.roots), self._threads)
        self.driver.attach(self.batch, self.group.structure.api != "gymnasium")
        self.clock_places = clocks.places_in(program.outside)
        self._is_outside_loaded = False

    def is_settled(self, i: int) -> bool:
        """Whether an env is past Gymnasium's checker, for which no program is built."""
        return not _checks_to_come(self.roots[i].env)

    def site_of(self, trap: int) -> Site:
        return (
            self.program.sites[trap - FIRST_SITE]
            if trap >= FIRST_SITE
            else Site("", 0, "", _OWN_TRAPS[trap], True)
        )

    def to_python(self, i: int) -> None:
        if i not in self.in_python:
            self.driver.unload(i)
            self.in_python.add(i)
            self.roots[i].after_unload(self.steppers[i], self.driver, i)

    def all_to_python(self) -> None:
        for i in range(len(self.roots)):
            self.to_python(i)

    def load(self, i: int) -> bool:
        """Move an env to its heap, if it fits."""
        try:
            self.driver.load(i, self.roots[i])
        except Misfit as error:
            self.misfit = _described(error)
            return False
        self.roots[i].after_load(self.steppers[i], self.driver, i)
        self.in_python.discard(i)
        return True

    def forget(self, i: int) -> None:
        """As `to_python`, for an env that has not been stepped since it was loaded."""
        self.driver.forget(i)
        self.in_python.add(i)

    def is_outside_changed(self) -> bool:
        return self._is_outside_loaded and not self.driver.is_current()

    def load_outside(self) -> bool:
        """Take in any change to what envs share with the script. False if it no longer fits."""
        if self._is_outside_loaded and self.driver.is_current():
            return True
        if self._is_outside_loaded and self.driver.pinned_bytes <= self._most_pinned:
            with contextlib.suppress(Misfit):  # of something that is out of use, perhaps
                self.driver.refresh()
                return True
        self.all_to_python()
        try:
            self._is_outside_loaded, self._most_pinned = False, 0
            self.driver.start_afresh(self.shared)
            self._is_outside_loaded = True
        except Misfit as error:
            self.misfit = _described(error)
        return self._is_outside_loaded

    def load_all(self, but: int = -1) -> None:
        """Move every env that fits to its heap. At times, drop what is pinned and out of use."""
        if self._most_pinned and self.in_python and self.driver.pinned_bytes > self._most_pinned:
            self._is_outside_loaded = False
        if self.load_outside() and self.in_python:
            for i in sorted(self.in_python - {but}):
                self.load(i)
            self._most_pinned = (
                self._most_pinned or 2 * self.driver.pinned_bytes + _SPARE_PINNED_BYTES
            )

    def using(self, i: int) -> contextlib.AbstractContextManager[None]:
        """A context in which Python may run an env's twin."""
        self.to_python(i)
        return self.roots[i].as_global() if self.has_stand_ins else contextlib.nullcontext()

    def reset(self, i: int, seed: int | None, options: Any, infos: Infos) -> None:
        self.to_python(i)
        if seed is not None and self.has_stand_ins:
            self.roots[i].seed(seed)
        with self.using(i):
            self.group.reset_one(i, seed, options, infos)

    def step(self, i: int, infos: Infos) -> None:
        with self.using(i):
            self.group.step_one(i, infos)


def _described(error: Misfit) -> str:
    problem, *names = error.args
    return f"{'.'.join(reversed(names)) or 'the env'}: {problem}"

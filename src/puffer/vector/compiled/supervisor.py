"""Python's part in each step: taking those that trapped, sampled checks, and building again."""

import collections
import itertools
import time
import warnings

from puffer.compiler.model.program import Site
from puffer.core.engine import Infos
from puffer.errors import CompileError
from puffer.vector.compiled.building import Build, new_translator, translated
from puffer.vector.compiled.checking import checked_step
from puffer.vector.compiled.twins import SHARED_WRITE, Twins

CHECK_SHARE = 0.01  # of the time
FIRST_CHECKS = 8  # steps that are checked at once after a build, whatever they cost
FIRST_PATIENCE = 0.02  # the seconds that misfits may cost before a new build; it grows with each
MOST_SAMPLES = 16


class Supervisor:
    """Whether a step runs compiled or in Python never changes its result, so timing may decide it.

    Attributes:
        traps: How often each site has left a step to Python.
        python_steps: Those, and the steps of envs that did not fit the program.
        why_stopped: Why the envs run in Python from now on, if they do.
    """

    def __init__(self, name: str, twins: Twins, build: Build) -> None:
        self._name, self._twins, self._build = name, twins, build
        self.traps: collections.Counter[Site] = collections.Counter()
        self.python_steps = 0
        self.why_stopped: str | None = None
        self._lost_seconds, self._patience = 0.0, FIRST_PATIENCE
        self._next_check, self._checks_due = 0.0, FIRST_CHECKS
        self._turns, self._checked = itertools.cycle(range(len(twins.roots))), -1

    def before_step(self) -> None:
        """Load the envs that fit, but for one whose step is to be checked."""
        twins = self._twins
        if self.why_stopped:
            return
        if self._lost_seconds > self._patience:
            self._build_again()
        if not self.why_stopped:
            twins.load_all(but=self._checked)  # it may have been held, or not yet sent an action
            if (began := time.perf_counter()) > self._next_check and self._checked < 0:
                self._checked = next(self._turns)
                twins.to_python(self._checked)
                self._next_check = began + (time.perf_counter() - began) * 2 / CHECK_SHARE

    def finish_step(self, infos: Infos) -> None:
        """Take the steps that the driver has left."""
        twins, has_written = self._twins, False
        for i, trap in twins.driver.take_pending():
            began, is_misfit = time.perf_counter(), i in twins.in_python and twins.is_settled(i)
            if i == self._checked:
                self._checked = -1
                is_misfit &= checked_step(twins, i, infos) is None
                self._checks_due -= 1
                pause = (time.perf_counter() - began) / CHECK_SHARE
                self._next_check = 0 if self._checks_due > 0 else self._next_check + pause
            else:
                self.python_steps += 1
                twins.step(i, infos)
            if trap:
                self.traps[twins.site_of(trap)] += 1
                has_written |= trap == SHARED_WRITE
            if is_misfit:
                self._lost_seconds += time.perf_counter() - began
        if not self.why_stopped and (has_written or twins.is_outside_changed()):
            self._stop("it has changed an object outside itself")

    def _build_again(self) -> None:
        twins, build = self._twins, self._build
        misfits = sorted(twins.in_python)[:MOST_SAMPLES]
        others = range(0, len(twins.roots), 1 + len(twins.roots) // MOST_SAMPLES)
        self._lost_seconds, self._patience = 0.0, self._patience * 4
        twins.all_to_python()
        build.translator = translator = build.translator or new_translator(build.layout)
        seen = translator.changes
        samples = [twins.roots[i] for i in sorted({*misfits, *others}) if twins.is_settled(i)]
        translator.observe(samples, twins.shared)
        if translator.changes == seen:
            return
        try:
            program = translated(translator)
            if program.notes and not twins.has_stand_ins:
                raise CompileError("it has begun to draw from a global generator")
            twins.install(program)
        except CompileError as error:
            self._stop(str(error))
            return
        build.program, self._next_check, self._checks_due = program, 0.0, FIRST_CHECKS
        build.save(twins.roots[0].env)

    def _stop(self, reason: str) -> None:
        self._twins.all_to_python()
        self.why_stopped, self._checked = reason, -1
        warnings.warn(f"{self._name} is stepped in Python from now on: {reason}", stacklevel=2)

"""Plays an env at random, and finds what would spoil training on it."""

import pickle
import re
import time
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from gymnasium.spaces import Box

from puffer.core import global_random
from puffer.core.engine import Infos
from puffer.core.values import subscripts
from puffer.core.vec_env import VecEnv, engine_of
from puffer.errors import EnvError, UnknownParameter, UserError
from puffer.vector.measure import RandomActions

SEEDS = [1, 2]
SECONDS = 3.0  # the first game stops here, if its steps have not run out
LARGE = 1e3  # a reward beyond this swamps a value loss


@dataclass(frozen=True)
class Finding:
    level: Literal["error", "warning"]
    check: str
    message: str


@dataclass
class Report:
    """At most one finding for each check: the first."""

    findings: dict[str, Finding] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)

    def add(self, level: Literal["error", "warning"], check: str, message: str) -> None:
        self.findings.setdefault(check, Finding(level, check, message))

    @property
    def ok(self) -> bool:
        return all(finding.level != "error" for finding in self.findings.values())


def play(
    envs: VecEnv, steps: int, watch: Callable[[Infos], None] | None = None, seconds: float = np.inf
) -> list[int]:
    """Play fixed random legal actions from fixed seeds. Returns env 0's checksum at each step."""
    rows = envs.agents_per_env
    samplers = [RandomActions(engine_of(envs).batch.spec, rows) for _ in range(envs.num_envs)]
    infos = envs.reset(seed=SEEDS[: envs.num_envs])[1]
    results = (envs.observations, envs.rewards, envs.terminals, envs.truncations, envs.masks)
    checksums, deadline = [], time.monotonic() + seconds
    while True:
        checksums.append(zlib.crc32(b"".join(array[:rows].tobytes() for array in results)))
        if watch:
            watch(infos)
        if len(checksums) > steps or time.monotonic() > deadline:
            return checksums
        legal = envs.action_masks
        masks = [None] * len(samplers) if legal is None else np.split(legal, len(samplers))
        actions = [sample(mask) for sample, mask in zip(samplers, masks, strict=True)]
        infos = envs.step(np.concatenate(actions))[4]


class Watcher:
    """Looks at the batch after each step."""

    def __init__(self, envs: VecEnv, report: Report) -> None:
        self.envs, self.report = envs, report
        self.step = -1
        self.returns: list[float] = []
        self.lengths: list[int] = []
        self.largest_reward = 0.0
        self.first_observation: bytes | None = None
        self.observations_vary = False

    def __call__(self, infos: Infos) -> None:
        envs = self.envs
        self.step += 1
        ended = envs.terminals | envs.truncations
        self.returns += envs.episode_returns[ended].tolist()
        self.lengths += envs.episode_lengths[ended].tolist()
        rows = np.concatenate([envs.observations[envs.masks], envs.final_observations[ended]])
        for label, values, box in self._fields(rows):
            self._check_values(label, values, box)
        if len(rows) and not self.observations_vary:
            self.first_observation = self.first_observation or rows[0].tobytes()
            self.observations_vary = rows.tobytes() != self.first_observation * len(rows)
        if np.isfinite(envs.rewards).all():
            self.largest_reward = max(self.largest_reward, float(np.abs(envs.rewards).max()))
        else:
            self._add("error", "finite rewards", "a reward is NaN or infinite")
        if envs.action_masks is not None:
            starts = np.cumsum([0, *engine_of(envs).batch.spec.choices[:-1]])
            if not np.logical_or.reduceat(envs.action_masks[envs.masks], starts, axis=1).all():
                self._add("warning", "legal actions", "an agent must act, but nothing is legal")
        try:
            pickle.dumps(infos)
        except Exception as error:
            self._add("warning", "infos", f"an info cannot be pickled for a worker ({error})")

    def conclude(self) -> None:
        add, steps = self.report.add, f"{self.step} random steps"
        self.report.facts |= {
            "steps": self.step,
            "episodes": len(self.returns),
            "mean_return": _mean(self.returns),
            "mean_length": _mean(self.lengths),
        }
        if not self.returns:
            add("warning", "episodes end", f"no episode ended in {steps}; is there a step limit?")
        if not self.observations_vary:
            add("warning", "observations vary", f"the observation never changed in {steps}")
        if self.largest_reward == 0 and "finite rewards" not in self.report.findings:
            add("warning", "reward scale", f"every reward was 0 in {steps}, which slows learning")
        if self.largest_reward > LARGE:
            add(
                "warning",
                "reward scale",
                f"rewards reach {self.largest_reward:.3g}; scale them down",
            )

    def _fields(self, rows: np.ndarray) -> list[tuple[str, np.ndarray, Box]]:
        structure = engine_of(self.envs).structure
        if structure is None:
            return [("observation", rows, self.envs.single_observation_space)]
        layout = structure.observations
        return [
            (f"observation{subscripts(path)}", layout.view(rows, path), layout.bounds(path))
            for path in layout.fields
        ]

    def _check_values(self, label: str, values: np.ndarray, box: Box) -> None:
        if not np.isfinite(values).all():
            self._add("error", f"finite {label}", f"{label} holds a NaN or an infinity")
        outside = (values < box.low) | (values > box.high)
        if outside.any():
            row, *place = np.argwhere(outside)[0].tolist()
            at = tuple(place)
            self._add(
                "warning",
                f"bounds of {label}",
                f"{label}{place or ''} is {values[row][at]!s}, outside its space's "
                f"{box.low[at]!s} to {box.high[at]!s}",
            )

    def _add(self, level: Literal["error", "warning"], check: str, message: str) -> None:
        self.report.add(level, check, f"{message}, first at step {self.step}")


def _mean(values: list[Any]) -> float | None:
    return float(np.mean(values)) if values and np.isfinite(values).all() else None


def diagnose(make: Callable[..., VecEnv], steps: int, timeout: float | None) -> Report:
    """Check the envs that `make(num_envs, **layout)` makes. Python envs have a `timeout`."""
    report = Report()
    layout: dict[str, Any] = {"threads": 2}
    if timeout is not None:
        layout = {"backend": "multiprocessing", "num_workers": 2, "timeout": timeout}
    # Workers go first, because they survive an env that crashes or hangs.
    apart: list[int] | Exception
    try:
        with warnings.catch_warnings(action="ignore"), make(2, **layout) as envs:
            apart = play(envs, steps, seconds=SECONDS)
        steps = len(apart) - 1
    except UnknownParameter:
        raise
    except EnvError as error:
        if error.kind in ("died", "timed_out"):  # it would end or hang this process too
            report.add("error", "runs", str(error))
            return report
        apart = error
    except UserError as error:
        apart = error
    with warnings.catch_warnings(record=True, action="always") as caught, global_random.seeded(0):
        try:
            _check_here(make, steps, apart, report)
        except (EnvError, UserError) as error:
            if timeout is None and not isinstance(error, EnvError):
                raise
            report.add("error", "runs", str(error))
        except SystemExit as stop:
            said = apart if isinstance(apart, EnvError) else f"it exited with code {stop.code!r}"
            report.add("error", "runs", str(said))
    for warning in caught:
        if issubclass(warning.category, UserWarning | RuntimeWarning):
            text = re.sub(r"\x1b\[\d+m|WARN: ", "", str(warning.message))
            report.add("warning", f"warns: {text[:40]}", text)
    return report


def _check_here(
    make: Callable[..., VecEnv], steps: int, apart: list[int] | Exception, report: Report
) -> None:
    with make(2, backend="serial") as envs:
        report.facts |= {
            "observation_space": envs.single_observation_space,
            "action_space": envs.single_action_space,
            "agents": envs.agents_per_env,
            "action_masks": envs.action_masks is not None,
        }
        watcher = Watcher(envs, report)
        together = play(envs, steps, watcher, SECONDS)
        watcher.conclude()
    steps = len(together) - 1
    with make(1, backend="serial") as envs:
        alone, again = play(envs, steps), play(envs, steps)
    with make(1, backend="serial") as envs:
        twin = play(envs, steps)

    def differs(checksums: list[int], check: str, message: str) -> bool:
        same = [one == other for one, other in zip(checksums, alone, strict=False)]
        if not all(same):
            report.add("error", check, message.format(f"from step {same.index(False)}"))
        return not all(same)

    # Each of these faults would also show in the comparisons after it.
    if differs(
        twin,
        "seeding",
        "one seed and the same actions give different results {}; draw every random number "
        "from a generator that reset(seed=...) seeds, such as self.np_random",
    ) or differs(
        together,
        "independence",
        "an env's results change {} when another env is beside it; they share state, such as "
        "a global random generator or a class attribute",
    ):
        return
    if alone != again:
        message = "reset(seed=...) does not repeat an episode; state outlives the reset"
        report.add("warning", "reset", message)
    if isinstance(apart, Exception):
        report.add("error", "parallel", f"it runs in this process, but not in a worker: {apart}")
    else:
        differs(apart, "parallel", "its results change {} when it runs in parallel")

"""The checks that every Ocean env must pass, whether it is built in or a user's.

Each takes a `Subject`, and raises a `Fault` that says what is wrong and where to look.
"""

import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from puffer.core._actions import best_isa
from puffer.core.vec_env import engine_of
from puffer.ocean import catalog
from puffer.ocean.compile import bare_code, build_env
from puffer.ocean.definition import Definition
from puffer.ocean.env import OceanEnv
from puffer.ocean.lockstep import Fault, compare, play, require, same_bits, unruly_actions
from puffer.util.machine import ISAS

ROWS = 150  # two whole tiles of lanes, and a part of one
STEPS = 300
SHORT_LIMIT = 5
SHOWN = ("observations", "masks", "action_masks")  # what an agent acts on


class Subject:
    """An env under test: its header, the library built from it, and its parameters."""

    def __init__(self, header: Path, library: Path, params: dict[str, Any] | None = None) -> None:
        self.name = header.stem
        self.header = header
        self.library = library
        self.definition = Definition(self.name, library)
        self.values = self.definition.values(params or {})
        self.num_envs = max(3, ROWS // self.definition.spec(self.values).agents)
        # Short enough that a run of STEPS sees a truncation and what follows.
        self.limit = min(self.values["max_steps"], STEPS - 100)

    @cached_property
    def _plain_build(self) -> tuple[Definition, str]:
        flags = ["-O0", "-DPF_FORCE_RECORDS"]
        with tempfile.TemporaryDirectory() as scratch:
            library = Path(scratch, "reference.so")
            said = build_env(self.header, library, catalog.CSRC, flags, ["baseline"])
            return Definition(self.name, library, "baseline"), said.strip()

    @property
    def reference(self) -> Definition:
        """The plainest build: Records, unoptimised, for the baseline instruction set."""
        return self._plain_build[0]

    @property
    def compiler_warnings(self) -> str:
        return self._plain_build[1]

    def mentions(self, word: str) -> bool:
        return word.encode() in bare_code(self.header)

    def make(
        self,
        definition: Definition | None = None,
        num_envs: int | None = None,
        threads: int = 1,
        seed: int = 0,
        **params: Any,
    ) -> OceanEnv:
        """Envs that have been reset."""
        envs = OceanEnv(
            definition or self.definition,
            num_envs or self.num_envs,
            params={**self.values, "max_steps": self.limit, **params},
            threads=threads,
            copy=False,
        )
        envs.reset(seed=seed)
        return envs


def determinism(subject: Subject) -> None:
    """An env's results depend on its seed and its actions alone."""
    fewer = subject.make(num_envs=subject.num_envs // 2)
    compare(subject.make(), fewer, STEPS, "between two runs from one seed")
    used = subject.make(seed=1)
    for _ in play(used, 20, seed=1):
        pass
    used.reset(seed=0)
    fresh = subject.make()
    problem = "a seeded reset depends on what was played before"
    require(same_bits(used.observations, fresh.observations), problem, engine_of(used).batch)


def threads(subject: Subject) -> None:
    """Any number of threads gives the same bytes."""
    for count in (2, 3):
        with subject.make(threads=count) as threaded:
            compare(subject.make(), threaded, STEPS // 3, f"between 1 thread and {count}")


def instruction_sets(subject: Subject) -> None:
    """Each instruction set of this CPU gives the same bytes."""
    baseline = Definition(subject.name, subject.library, "baseline")
    for isa in ISAS[1 : best_isa() + 1]:
        wide = subject.make(Definition(subject.name, subject.library, isa))
        compare(subject.make(baseline), wide, STEPS, f"between baseline and {isa}")


def layouts(subject: Subject) -> None:
    """The real build gives the same bytes as an unoptimised one with the Records layout."""
    plain = subject.make(subject.reference)
    compare(subject.make(), plain, STEPS, "between the real build and an unoptimised one")


def starts(subject: Subject) -> None:
    """Episodes differ between seeds, between envs and from one to the next."""

    def openings(envs: OceanEnv) -> list[bytes]:
        """What each env shows in its first steps, when all get the same actions."""
        rng, seen = np.random.default_rng(0), [envs.observations.copy()]
        for _ in range(20):
            actions = unruly_actions(engine_of(envs).batch, rng)[: envs.agents_per_env]
            seen.append(envs.step(np.concatenate([actions] * envs.num_envs))[0].copy())
        return [env.tobytes() for env in np.stack(seen, 1).reshape(envs.num_envs, -1)]

    count = max(subject.num_envs, 24)  # a start may be as little as the toss of a coin
    envs = subject.make(num_envs=count)
    first = openings(envs)
    envs.reset()
    differences = {
        "in every env": len(set(first)) > 1,
        "under seeds 0 and 1": first != openings(subject.make(num_envs=count, seed=1)),
        "from one reset to the next": first != openings(envs),
    }
    for where, differ in differences.items():
        if not differ and not subject.mentions("#defineENV_FIXED_START"):
            raise Fault(
                f"episodes begin alike {where}; draw the start from `rng`, "
                "or define ENV_FIXED_START if the game always begins the same way"
            )


def outputs_written(subject: Subject) -> None:
    """`observe` and `legal` write every value, and no result depends on what was there before."""
    clean, soiled = subject.make(subject.reference), subject.make(subject.reference)
    names = [
        name for name in SHOWN if name in engine_of(clean).batch.spec.fields() and name != "masks"
    ]
    rng = np.random.default_rng(0)
    for step in range(1, STEPS // 3):
        actions = unruly_actions(engine_of(clean).batch, rng)
        for name in names:
            ours, theirs = (getattr(envs, name).view(np.uint8) for envs in (clean, soiled))
            theirs[:] = ours ^ 1
        clean.step(actions)
        soiled.step(actions)
        for name in names:
            good = same_bits(getattr(clean, name), getattr(soiled, name))
            require(good, f"{name} are left unwritten on step {step}", engine_of(clean).batch)


def spaces(subject: Subject) -> None:
    """Observations are in their space, results are finite, and whoever acts has a legal action."""
    limit = int(subject.values["max_steps"])
    envs = subject.make(max_steps=limit)
    batch, space = engine_of(envs).batch, envs.single_observation_space
    firsts = np.cumsum([0, *batch.spec.choices[:-1]])

    def inside(rows: np.ndarray) -> np.ndarray:
        return (rows >= space.low) & (rows <= space.high) & np.isfinite(rows)

    for when in play(envs, int(np.clip(limit + 10, STEPS, 4 * STEPS))):
        require(inside(batch.observations), f"an observation is out of its range {when}", batch)
        ended = batch.terminals | batch.truncations
        if ended.any():
            good = (inside(batch.final_observations).T | ~ended).T
            require(good, f"a final observation is out of its range {when}", batch)
        require(np.isfinite(batch.rewards), f"a reward is not finite {when}", batch)
        if batch.episode_metrics is not None:
            require(np.isfinite(batch.episode_metrics), f"a metric is not finite {when}", batch)
        if batch.action_masks is not None:
            can_act = np.logical_or.reduceat(batch.action_masks, firsts, axis=1).all(1)
            require(can_act | ~batch.masks, f"an agent has no legal action {when}", batch)


def episodes(subject: Subject) -> None:
    """Flags, resets, returns and lengths agree with a count kept outside the env."""
    for limit, steps in ((SHORT_LIMIT, 4 * SHORT_LIMIT), (subject.limit, STEPS)):
        envs = subject.make(max_steps=limit)
        batch, by_env = engine_of(envs).batch, (envs.num_envs, envs.agents_per_env)
        age = np.zeros(envs.num_envs, int)
        returns, lengths = np.zeros(envs.num_agents, np.float32), np.zeros(envs.num_agents, int)
        run = play(envs, steps)
        next(run)
        acted = batch.masks.copy()
        for when in run:
            age += 1
            returns += batch.rewards
            lengths += acted
            ended = batch.terminals | batch.truncations
            late, restarted = (np.repeat(a, by_env[1]) for a in (age == limit, batch.env_resets))
            rules = {
                "a truncation came before the step limit": late | ~batch.truncations,
                "the step limit passed with no truncation": batch.truncations | ~(late & acted),
                "the step limit passed with no reset": restarted | ~late,
                "an env was reset with no termination or truncation": ended
                | ~(restarted & (lengths > 0)),
                "a lone agent was done with no reset": restarted | ~ended | (by_env[1] > 1),
                "episode_returns is not the rewards' sum": ~ended
                | same_bits(batch.episode_returns, returns),
                "episode_lengths is not the actions' count": ~ended
                | (batch.episode_lengths == lengths),
            }
            for problem, good in rules.items():
                require(good, f"{problem} {when}", batch)
            returns[ended], lengths[ended], age[batch.env_resets] = 0, 0, 0
            acted = batch.masks.copy()


def final_observations(subject: Subject) -> None:
    """A truncated episode's final observation is what it would have shown with more time."""
    if subject.mentions("max_steps") or subject.mentions("ENV_HAS_RESPAWN"):
        return  # with more time it would rightly show something else
    cut, whole = subject.make(max_steps=SHORT_LIMIT), subject.make(max_steps=2 * SHORT_LIMIT)
    for _ in zip(play(cut, SHORT_LIMIT), play(whole, SHORT_LIMIT), strict=True):
        pass
    going_on = cut.truncations & ~np.repeat(whole.env_resets, whole.agents_per_env)
    good = (same_bits(cut.final_observations, whole.observations).T | ~going_on).T
    require(good, "a final observation is not the episode's last", engine_of(cut).batch)


def holds_and_partial_resets(subject: Subject) -> None:
    """Holding or resetting some envs leaves the others alone, and a held env loses nothing."""
    envs, twin = subject.make(), subject.make()
    batch, rng = engine_of(envs).batch, np.random.default_rng(0)
    odd = np.arange(envs.num_envs) % 2 == 1
    kept = [name for name in SHOWN if name in batch.spec.fields()]

    def leaves_alone(others: np.ndarray, what: str, call: Callable[..., Any], *args: Any) -> None:
        before = {name: getattr(batch, name).copy() for name in kept}
        call(*args)
        rows = np.repeat(others, envs.agents_per_env)
        for name, old in before.items():
            good = (same_bits(getattr(batch, name), old).T | ~rows).T
            require(good, f"{name} changed in an env that was {what}", batch)

    for step in range(1, 41):
        actions = unruly_actions(engine_of(twin).batch, rng)
        twin.step(actions)
        for hold in (odd, ~odd):  # so that each env steps once
            leaves_alone(hold, "held still", engine_of(envs).step, actions, hold)
            rows = np.repeat(hold, envs.agents_per_env)
            quiet = (batch.rewards == 0) & ~batch.terminals & ~batch.truncations
            require(quiet | ~rows, "a held env got a reward or was done", batch)
            require(~(batch.env_resets & hold), "a held env was reset", batch)
        good = same_bits(batch.observations, twin.observations)
        require(good, f"being held changed what an env did on step {step}", batch)

    leaves_alone(~odd, "left out of a reset", envs.reset, 0, None, odd)
    rows = np.repeat(odd, envs.agents_per_env)
    good = (same_bits(batch.observations, subject.make().observations).T | ~rows).T
    require(good, "a partial reset gave another start than a whole one", batch)


def snapshots(subject: Subject) -> None:
    """Other envs that restore a snapshot go on exactly as the first do."""
    envs, other = subject.make(), subject.make(seed=1)
    for _ in play(envs, 25):
        pass
    other.restore(envs.snapshot())
    compare(envs, other, STEPS, "after restoring a snapshot")


def own_parameters(subject: Subject) -> None:
    """An env with its own parameters plays as it would in a batch that shares them."""
    mixed, alike = subject.make(), subject.make(max_steps=SHORT_LIMIT)
    last = mixed.num_envs - 1
    mixed.set_attr("max_steps", SHORT_LIMIT, range(last))
    mixed.reset(seed=0)
    rng, rows = np.random.default_rng(0), last * mixed.agents_per_env
    for step in range(1, 4 * SHORT_LIMIT):
        actions = unruly_actions(engine_of(alike).batch, rng)
        for ours, theirs in zip(mixed.step(actions)[:4], alike.step(actions)[:4], strict=True):
            good = same_bits(ours, theirs)
            good[rows:] = True
            require(
                good,
                f"an env's own parameters gave other results on step {step}",
                engine_of(mixed).batch,
            )


CHECKS: dict[str, Callable[[Subject], None]] = {
    check.__name__: check
    for check in (
        outputs_written,
        spaces,
        starts,
        episodes,
        final_observations,
        determinism,
        holds_and_partial_resets,
        snapshots,
        own_parameters,
        threads,
        instruction_sets,
        layouts,
    )
}
NEED_A_COMPILER = ("outputs_written", "layouts")

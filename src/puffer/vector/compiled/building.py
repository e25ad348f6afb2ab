"""Gets the program for an env: from the cache, or by translating it and checking it on spares."""

import collections
import contextlib
import gc
import io
import time
import warnings
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from puffer.compiler import cache
from puffer.compiler.back.build import c_compiler
from puffer.compiler.layout import Layout, layout_of
from puffer.compiler.model.program import OUTSIDE, Program, Site
from puffer.core import global_random
from puffer.core.batch import Batch
from puffer.core.random_actions import random_actions
from puffer.core.recipe import EnvRecipe
from puffer.emulation import access
from puffer.emulation.group import Creator, EnvGroup
from puffer.errors import CompileError, EnvError
from puffer.vector.compiled.checking import checked_step
from puffer.vector.compiled.roots import Root
from puffer.vector.compiled.sharing import in_common, objects_in
from puffer.vector.compiled.twins import SHARED_WRITE, Twins, skip_first_checks

SPARES = 3
SAMPLE_STEPS, SAMPLE_SECONDS = 200, 0.3  # of Python alone, to see what the envs come to hold
CHECK_STEPS, CHECK_SECONDS = 1100, 1.0
MOST_BUILDS = 6
MOST_PYTHON_SHARE = 0.5


@dataclass
class Findings:
    """What the check on the spare envs showed."""

    steps: int = 0
    traps: collections.Counter[Site] = field(default_factory=collections.Counter)
    global_draws: list[str] = field(default_factory=list)  # "random", "np.random" or "entropy"
    is_kept_by_script: bool = False

    @property
    def python_share(self) -> float:
        return self.traps.total() / max(self.steps, 1)


@dataclass
class Build:
    """`translator` is None for a program from the cache."""

    program: Program
    findings: Findings
    layout: Layout
    path: Path
    translator: Any = None

    def save(self, env: Any) -> None:
        cache.save(self.path, self.program, self.findings, objects_in(env).values())


def new_translator(layout: Layout) -> Any:
    # A cached program needs none of the front end.
    from puffer.compiler.library import agents, episode
    from puffer.compiler.translate import Translator

    step = {"gymnasium": episode.step, "aec": agents.turn_step}.get(
        layout.api, agents.parallel_step
    )
    return Translator({"step": (step, layout)})


def translated(translator: Any) -> Program:
    program: Program = translator.translate()
    if program.refusals:
        raise CompileError("\n".join(map(str, program.refusals[:3])), program.refusals)
    return program


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """A context for spare envs. The real ones will give the same warnings and print the same."""
    with (
        global_random.restored(),
        warnings.catch_warnings(action="ignore"),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        yield


@contextlib.contextmanager
def spares(recipe: EnvRecipe, creators: Sequence[Creator]) -> Iterator[EnvGroup]:
    group = EnvGroup(creators, options=recipe.options, seeds=range(len(creators)))
    with contextlib.closing(group):
        yield group


def cache_path(recipe: EnvRecipe, group: EnvGroup) -> Path:
    layers = [
        f"{type(one).__module__}.{type(one).__qualname__}" for one in access.layers(group.envs[0])
    ]
    layout = _without_functions(layout_of(group.structure))
    return cache.path_for(repr([layers, layout, recipe.record().parameters, recipe.source.name]))


def _without_functions(part: Any) -> Any:
    if isinstance(part, tuple):
        return [_without_functions(one) for one in part]
    return cache.fingerprint(part) if callable(part) else part


def cached(recipe: EnvRecipe, spare: EnvGroup) -> Build | None:
    path = cache_path(recipe, spare)
    found = cache.load(path, objects_in(spare.envs[0]).values())
    return found and Build(*found, layout_of(spare.structure), path)


def built(recipe: EnvRecipe, creators: Sequence[Creator]) -> Build:
    """Translate, build and check, or raise CompileError."""
    c_compiler()
    chosen = [creators[0], creators[0], creators[-1]]
    with quietly(), spares(recipe, chosen) as group:
        layout, (first, second, _) = layout_of(group.structure), map(objects_in, group.envs)
        shared = in_common(first, second)
        skip_first_checks(group.envs)
        twins = Twins(group, Batch(group.spec, SPARES), shared)
        build = _Trial(twins, layout).run(cache_path(recipe, group))
        objects, env = list(first.values()), weakref.ref(access.innermost(group.envs[1]))
    del group, twins, second
    build.translator.observe([], shared)  # it lets go of the spares
    if env():
        gc.collect()
    build.findings.is_kept_by_script = env() is not None
    cache.save(build.path, build.program, build.findings, objects)
    return build


class _Trial:
    def __init__(self, twins: Twins, layout: Layout) -> None:
        self._twins, self._layout, self._translator = twins, layout, new_translator(layout)
        self._rng, self._findings = np.random.default_rng(0), Findings()

    def run(self, path: Path) -> Build:
        twins, findings = self._twins, self._findings
        twins.give_stand_ins(range(SPARES))
        self._restart()
        self._play(lambda i: twins.step(i, []) if i else None, 2, SAMPLE_SECONDS)
        self._observe()
        translated(self._translator)  # which says what there is to observe
        self._play(self._observed_step, SAMPLE_STEPS, SAMPLE_SECONDS)
        for _ in range(MOST_BUILDS):
            self._restart()
            self._observe()
            twins.install(program := translated(self._translator))
            twins.driver.show_masks(True)
            findings.steps, findings.traps = 0, collections.Counter()
            seen = self._translator.changes
            self._play(self._checked_step, CHECK_STEPS, CHECK_SECONDS)
            if self._translator.changes == seen:
                break
        if findings.python_share > MOST_PYTHON_SHARE:
            sites = [site for site, _ in findings.traps.most_common(3)]
            share = f"{findings.python_share:.0%} of its steps would run in Python"
            raise CompileError("\n".join([f"{share}, because of", *map(str, sites)]), sites)
        findings.global_draws = sorted(program.notes | self._stand_ins_used())
        return Build(program, findings, self._layout, path, self._translator)

    def _restart(self) -> None:
        for i in range(SPARES):
            self._twins.reset(i, i, None, [])

    def _stand_ins_used(self) -> set[str]:
        """Python's own steps and seeded resets may draw where compiled code does not."""
        root, fresh = self._twins.roots[0], Root()
        fresh.seed(0)
        used = {
            "np.random": root.np_random.random() != fresh.np_random.random(),
            "random": root.py_random.random() != fresh.py_random.random(),
        }
        return {name for name, is_used in used.items() if is_used}

    def _observe(self, *envs: int) -> None:
        roots = self._twins.roots
        self._translator.observe([roots[i] for i in envs] or roots, self._twins.shared)

    def _play(self, step: Any, steps: int, seconds: float) -> None:
        batch, end = self._twins.batch, time.perf_counter() + seconds
        for _ in range(steps):
            batch.actions[...] = random_actions(
                batch.spec, batch.num_rows, self._rng, batch.action_masks
            )
            for i in range(SPARES):
                try:
                    step(i)
                except EnvError:  # it may not take every action in every state
                    self._twins.reset(i, i, None, [])
            if time.perf_counter() > end:
                break

    def _observed_step(self, i: int) -> None:
        self._twins.step(i, [])
        self._observe(i)

    def _checked_step(self, i: int) -> None:
        twins, findings = self._twins, self._findings
        findings.steps += 1
        site = Site("", 0, "", "it raises an error for random actions", False)
        try:
            trap = checked_step(twins, i, [])
        except EnvError:
            findings.traps[site] += 1
            raise
        if trap is None:
            self._observe(i)
            findings.traps[site._replace(reason=f"its state does not fit: {twins.misfit}")] += 1
        elif trap:
            findings.traps[site := twins.site_of(trap)] += 1
        if twins.is_outside_changed() or trap == SHARED_WRITE:
            site = site._replace(reason=OUTSIDE)
            raise CompileError(str(site), [site])

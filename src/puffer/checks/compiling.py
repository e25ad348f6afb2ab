"""What `puffer compile` finds out about an env."""

import contextlib
import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from puffer.checks import peers
from puffer.compiler.back.build import library_of
from puffer.compiler.model.program import Site
from puffer.core.vec_env import VecEnv, engine_of
from puffer.emulation.players import Players
from puffer.errors import CompileError, InvalidValue
from puffer.vector import make
from puffer.vector.compiled.engine import CompiledEngine
from puffer.vector.creators import bound_creators, locate
from puffer.vector.measure import compare, stepper, timer

WARM_UP_STEPS = 8


@dataclass(frozen=True)
class Outcome:
    """`reasons` are the lines that leave steps to Python, each with its share of all the steps."""

    refusal: str | None = None
    reasons: list[tuple[Site, float | None]] = field(default_factory=list)
    speed_up: float | None = None
    rate: float | None = None
    python_share: float = 1.0
    source: Path | None = None


def try_compiling(env: str, num_envs: int, seconds: float, arguments: dict[str, Any]) -> Outcome:
    if locate(env).is_ocean:
        raise InvalidValue(f"{env} is an Ocean env, which is C already")
    try:
        with make(env, num_envs, compile=True, threads=1, copy=False, **arguments) as envs:
            return _measured(envs, seconds)
    except CompileError as error:
        sites = error.sites or [Site("", 0, "", str(error), True)]
        return Outcome(str(error), [(site, None) for site in sites])


def _measured(envs: VecEnv, seconds: float) -> Outcome:
    engine = cast(CompiledEngine, engine_of(envs))
    supervisor, step, steps = engine.supervisor, stepper(envs), 0

    def counted() -> int:
        nonlocal steps
        steps += envs.num_envs
        return step()

    plain = bound_creators(engine.recipe, envs.num_envs)[0]()
    with contextlib.closing(plain), contextlib.redirect_stdout(io.StringIO()):
        for _ in range(WARM_UP_STEPS):
            step()
        supervisor.traps.clear()
        supervisor.python_steps = 0
        api = engine.structure.api
        loop = peers.parallel_loop(Players(plain)) if api == "players" else peers.LOOPS[api](plain)
        found = compare({"plain": timer(loop), "ours": timer(counted)}, seconds)
    if supervisor.why_stopped:
        raise CompileError(supervisor.why_stopped)
    return Outcome(
        None,
        [(site, count / steps) for site, count in supervisor.traps.most_common()],
        found.ratio("ours", "plain").median,
        found.rate("ours").median,
        supervisor.python_steps / steps,
        library_of(engine.build.program.source).with_suffix(".c"),
    )

"""A trainer for each team, all of which play the same envs at the same time."""

import dataclasses
import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from puffer.algorithms.base import Iteration
from puffer.config.ppo import PpoConfig
from puffer.config.settings import Config, PolicyConfig
from puffer.config.teams import patterns_by_team
from puffer.core.engine import Engine
from puffer.errors import InvalidValue
from puffer.policy.net_spec import Tensors, under
from puffer.policy.policy import Policy, Team, TeamPolicies
from puffer.policy.spaces import PolicySpaces
from puffer.rollout.collector import RolloutStats
from puffer.rollout.env_stats import EnvStats
from puffer.rollout.teams import TeamEngine, slots_by_team
from puffer.training.trainer import Trainer
from puffer.util.ranks import Ranks
from puffer.util.text import note
from puffer.util.turns import Coroutine


def without_self_play(config: Config) -> Config:
    """An env's tuned settings may ask for it, with a target that is against random play."""
    if not (config.train.self_play and patterns_by_team(config.train)):
        return config
    note("the teams play each other, so train.self_play is off")
    return config.updated({"train": {"self_play": False}, "info": {"target_return": None}})


def check_teams(
    config: Config, engine: Engine, ranks: Ranks, module: object, extra_loss: object
) -> None:
    assert isinstance(config.train, PpoConfig)
    for what, is_given in [
        ("train.overlap", config.train.overlap),
        ("vec.rollouts=local", config.vec.rollouts == "local"),
        ("vec.batch_size", engine.batch_size < engine.num_envs),
        ("several ranks", ranks.size > 1),
        ("envs on a GPU", engine.batch.spec.device is not None),
        ("one module for all; give its class", hasattr(module, "training")),
        ("extra_loss", extra_loss is not None),
    ]:
        if is_given:
            raise InvalidValue(f"train.teams does not go with {what}")


class TeamTrainer:
    """It stands in for a `Trainer`, and takes over an engine just after `start_envs`.

    Each team's algorithm runs as a coroutine, which pauses whenever it sends actions. Once all
    have, the envs step. `build` makes a team's trainer, from its name and its view of the envs.
    """

    replay = None

    def __init__(
        self,
        config: Config,
        engine: Engine,
        build: Callable[[str, Engine], Trainer],
        saved: Mapping[str, PolicySpaces],
    ) -> None:
        self.engine, self._patterns = engine, patterns_by_team(config.train)
        self._stats, self._coroutines = EnvStats(engine), {k: Coroutine() for k in self._patterns}
        self._actions = np.zeros((engine.batch.num_rows, *engine.batch.spec.action_shape))
        engine.recv()
        self._views = {
            name: TeamEngine(
                engine,
                slots,
                partial(self._exchange, name),
                wants_masks=name in saved and saved[name].has_action_masks,
            )
            for name, slots in slots_by_team(engine, self._patterns).items()
        }
        self.members = {name: build(name, view) for name, view in self._views.items()}
        self.plan = next(iter(self.members.values())).plan

    def policy(self, config: PolicyConfig) -> Policy:
        return TeamPolicies(
            {
                name: Policy(member.algorithm.model(), config, Team(name, self._patterns[name]))
                for name, member in self.members.items()
            }
        )

    def iterate(self, done: float) -> Iteration:
        began, coroutines = time.perf_counter(), self._coroutines
        going = [
            coroutines[name].start(partial(member.iterate, done))
            for name, member in self.members.items()
        ]
        while any(going):
            assert all(going), "every team's rollout has the same steps"
            lost = self._stats.step(self._actions).lost
            for view in self._views.values():
                view.refresh(lost)
            going = [coroutine.resume() for coroutine in coroutines.values()]
        teams: dict[str, Iteration] = {name: one.result() for name, one in coroutines.items()}
        parts, learning = [*teams.values()], sum(one.learn_seconds for one in teams.values())
        totals = (dataclasses.astuple(one.stats)[:4] for one in parts)
        stats = RolloutStats(*map(sum, zip(*totals, strict=True)), *self._stats.take())  # type: ignore[call-arg,arg-type]
        by_loss = zip(*(dataclasses.astuple(one.losses) for one in parts), strict=True)
        losses = type(parts[0].losses)(*map(statistics.fmean, by_loss))
        collecting = time.perf_counter() - began - learning
        for name, one in teams.items():  # its own clock also ran in the other teams' turns
            own = dataclasses.replace(one.stats, env_seconds=stats.env_seconds)
            teams[name] = Iteration(own, one.rates, one.losses, collecting, learning)
        return Iteration(stats, parts[0].rates, losses, collecting, learning, teams)

    def state(self) -> Tensors:
        state: Tensors = {}
        for name, member in self.members.items():
            frames = np.frombuffer(member.engine.snapshot() or b"", np.uint8)
            state |= {f"{name}.{k}": v for k, v in (member.state() | {"frames": frames}).items()}
        return state

    def load_state(self, state: Tensors, same_envs: bool) -> None:
        for name, member in self.members.items():
            if same_envs:
                member.engine.restore(state[f"{name}.frames"].tobytes())
            member.load_state(under(f"{name}.", state), same_envs)

    def close(self) -> None:
        for coroutine in self._coroutines.values():
            coroutine.close()

    def _exchange(self, name: str, actions: np.ndarray) -> None:
        self._actions[self._views[name].rows] = actions
        self._coroutines[name].pause()

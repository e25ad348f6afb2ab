"""Counts the episodes in `play`'s steps.

Each env plays a fixed number of games, so that short ones are not favoured. The envs must have
just had their `async_reset`. Each function also returns whether a game outlasted `limit` steps.
"""

import contextlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from puffer.core.engine import Engine, Infos, Ready
from puffer.policy.actors import Actor
from puffer.rollout.collector import not_finite
from puffer.rollout.env_stats import ended_envs, mean_infos, metric_sums
from puffer.rollout.play import home_rows, play
from puffer.training.scores import Evaluation, Match

# Told before each step of the games that have ended, of all the games, and of each env's steps.
Watch = Callable[[int, int, int], None]
Life = tuple[int, float, int, bool | None]  # its row, return, length and success


def score_alone(
    engine: Engine,
    actor: Actor,
    episodes: int,
    limit: int,
    watch: Watch | None = None,
    teams: Mapping[str, list[int]] | None = None,
) -> tuple[Evaluation, bool]:
    """Every life in the games, with `actor` as every agent; or only those in `teams`' slots."""
    batch, agents = engine.batch, engine.batch.spec.agents
    games = -(-episodes // agents)
    games_left = _quota(games, engine.num_envs)
    age = np.full(engine.num_envs, -1)  # steps into the current game
    returns, lengths = np.zeros(batch.num_rows), np.zeros(batch.num_rows, np.int64)
    finished: list[Life] = []
    stopped = False
    steps = play(engine, [actor], np.zeros(batch.num_rows, int))
    metrics = _Metrics(engine)
    for turn, ready in enumerate(steps):
        rows, infos = ready.rows, ready.infos
        if watch:
            watch(games - games_left.clip(0).sum(), games, _steps(engine, turn))
        envs = rows[::agents] // agents
        returns[rows] += engine.own_rewards[rows]
        age[envs] += 1
        restarted = batch.env_resets[envs] & (age[envs] > 0)
        overdue = ~restarted & (age[envs] >= limit) & (games_left[envs] > 0)
        ended = batch.terminals[rows] | batch.truncations[rows]
        if engine.structure and engine.structure.normalizes_rewards:
            returns[rows[ended]] = batch.episode_returns[rows[ended]]
        if overdue.any():
            stopped = True
            ended |= overdue.repeat(agents) & (lengths[rows] > 0)
        verdicts = _successes(engine, infos) if infos and ended.any() else {}
        for row in rows[ended]:
            if not np.isfinite(returns[row]):
                raise not_finite(engine, "reward", row)
            if games_left[row // agents] > 0:
                finished.append((row, returns[row], lengths[row], verdicts.get(row)))
            returns[row] = lengths[row] = 0
        metrics.count(ready, envs[restarted & (games_left[envs] > 0)])
        games_left[envs[restarted]] -= 1
        games_left[envs[overdue]] = age[envs[restarted]] = 0
        if games_left.max() <= 0:
            break
        lengths[rows] += batch.masks[rows]
    finished.sort(key=lambda life: life[0])  # the same order however the envs were batched
    own = {
        name: [life for life in finished if life[0] % agents in slots]
        for name, slots in (teams or {}).items()
    }
    counted = sorted(itertools.chain(*own.values()), key=lambda life: life[0]) if own else finished
    result = _evaluation(counted, {name: _evaluation(lives, {}) for name, lives in own.items()})
    return replace(result, metrics=metrics.means()), stopped


class _Metrics:
    """Sums the env's own metrics. They are kept by env, so that batching cannot change a mean."""

    def __init__(self, engine: Engine) -> None:
        self._batch = engine.batch
        self._sums = np.zeros((engine.num_envs, len(engine.batch.spec.metrics) + 1))

    def count(self, ready: Ready, envs: np.ndarray) -> None:
        """`envs` have just restarted, after a game that counts."""
        if self._batch.episode_metrics is not None and len(envs):
            envs = np.intersect1d(envs, ended_envs(self._batch, ready))
            self._sums[envs, :-1] += self._batch.episode_metrics[envs]
            self._sums[envs, -1] += 1

    def means(self) -> dict[str, float]:
        return mean_infos([metric_sums(self._batch.spec.metrics, self._sums.sum(0).tolist())])


def _evaluation(lives: Sequence[Life], teams: Mapping[str, Evaluation]) -> Evaluation:
    columns = (np.array([life[column] for life in lives]) for column in (1, 2))
    known = [life[3] for life in lives if life[3] is not None]
    return Evaluation(*columns, success_rate=float(np.mean(known)) if known else None, teams=teams)


def score_match(
    engine: Engine, sides: Sequence[Actor], games: int, limit: int, watch: Watch | None = None
) -> tuple[Match, bool]:
    """The games of a two-player env, as the first side saw them."""
    batch, count = engine.batch, engine.num_envs
    quota, played, age = _quota(games, count), np.zeros(count, np.int64), np.full(count, -1)
    returns, moves = np.zeros(batch.num_rows), np.zeros(batch.num_rows, np.int64)
    owners = np.zeros(batch.num_rows, int)
    finished: list[tuple[int, float, float, int]] = []
    stopped = False
    metrics = _Metrics(engine)
    for turn, ready in enumerate(play(engine, sides, owners)):
        rows = ready.rows
        if watch:
            watch(len(finished), games, _steps(engine, turn))
        envs = rows[::2] // 2
        returns[rows] += engine.own_rewards[rows]
        age[envs] += 1
        restarted = batch.env_resets[envs] & (age[envs] > 0)
        metrics.count(ready, envs[restarted & (played[envs] < quota[envs])])
        for env in envs[restarted | (age[envs] == limit)]:
            home = home_rows(env, played[env])
            for row in home, home ^ 1:
                if not np.isfinite(returns[row]):
                    raise not_finite(engine, "reward", int(row))
            if played[env] < quota[env]:
                finished.append((env, returns[home], returns[home ^ 1], moves[home]))
                stopped |= not batch.env_resets[env]
            played[env] = played[env] + 1 if batch.env_resets[env] else quota[env]
            returns[[home, home ^ 1]] = moves[[home, home ^ 1]] = age[env] = 0
        if (played >= quota).all():
            break
        home = home_rows(envs, played[envs])
        owners[home], owners[home ^ 1] = 0, 1
        moves[rows] += batch.masks[rows]
    finished.sort(key=lambda game: game[0])  # the same order however the envs were batched
    table = np.array(finished)
    columns = table[:, 1], table[:, 3].astype(np.int64), table[:, 2]
    return Match(*columns, metrics=metrics.means()), stopped


def _successes(engine: Engine, infos: Infos) -> dict[int, bool]:
    """By row: the "is_success" in the info of an episode's last step, where there is one."""
    # A PufferEnv that restarts its own agents has no final info apart from the step's own.
    in_place = engine.structure.api == "native"
    verdicts = {}
    for info in infos:
        last = info.get("final_info", info if in_place else None)
        if isinstance(last, Mapping) and (verdict := last.get("is_success")) is not None:
            with contextlib.suppress(ValueError, TypeError):  # it is not made of numbers
                verdicts[info["agent_id"]] = bool(np.asarray(verdict, np.float64).all())
    return verdicts


def _steps(engine: Engine, turn: int) -> int:
    return -(-turn * engine.batch_size // engine.num_envs)


def _quota(games: int, num_envs: int) -> np.ndarray:
    return (games + np.arange(num_envs)[::-1]) // num_envs

"""The search itself. Only this process touches the study, so runners need no shared database."""

import hashlib
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import optuna
from optuna.trial import FrozenTrial, Trial, TrialState

from puffer.config.settings import Config
from puffer.errors import EnvError, InvalidValue
from puffer.sweep import ranges
from puffer.sweep.trial import Job, Outcome, Report
from puffer.util.jobs import JobPool

MOST_FAILURES = 5  # before any trial has worked; after that, failures never end a sweep
_MISSED = 1e9  # ranks a trial that misses the target last, and the earlier it did the later
_SLOWER = 2  # times the fastest success: where a trial that races for time is pruned
_FRESH_SEEDS = 10**10  # past the seed of any trial
# The fastest trials are partly the luckiest, so a race for time also looks further down.
_FINALISTS = {"score": (0, 1, 2), "time": (0, 1, 3, 7, 15, 31)}


@dataclass(frozen=True)
class Plan:
    """All that makes two sweeps the same one."""

    env: str
    config: Config
    ranges: ranges.Ranges
    objective: str  # "score" or "time"
    module: str | None = None
    repeats: int = 1  # seeds for each trial

    @property
    def key(self) -> str:
        parts = [self.env, self.config.as_layer(), self.ranges, self.objective, self.module]
        text = json.dumps([*parts, self.repeats], sort_keys=True, default=repr)
        return hashlib.sha256(text.encode()).hexdigest()[:8]

    def reached(self, score: float | None) -> bool:
        target = self.config.info.target_return
        return score is not None and target is not None and score >= target

    def job(self, settings: dict[str, Any], seed_offset: int, **limits: Any) -> Job:
        seed = (self.config.train.seed + seed_offset) % 2**63
        config = ranges.applied(self.config, settings | {"train.seed": seed})
        return Job(self.env, config, self.module, **limits)


@dataclass(frozen=True)
class Finalist:
    """Some settings, and how they did on fresh seeds. With no `trial`, the starting ones."""

    trial: int | None
    settings: dict[str, Any]
    outcomes: list[Outcome]

    @property
    def scores(self) -> list[float]:
        return [outcome.score for outcome in self.outcomes if outcome.score is not None]

    @property
    def seconds(self) -> float:
        return fmean(outcome.seconds for outcome in self.outcomes if outcome.score is not None)


class Search:
    def __init__(self, plan: Plan, storage: Any) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.plan = plan
        self._distributions = {name: one.distribution() for name, one in plan.ranges.items()}
        self.study = study = optuna.create_study(
            storage=storage,
            study_name=f"{plan.env}-{plan.key}",
            direction="maximize" if plan.objective == "score" else "minimize",
            pruner=optuna.pruners.MedianPruner(n_startup_trials=8),
            load_if_exists=True,
        )
        earlier = self.trials()
        # A resumed sweep must not draw the random points that it began with again.
        seed = (plan.config.train.seed + len(earlier)) % 2**32
        study.sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)
        if not earlier:
            start = {k: one.point(ranges.current(plan.config, k)) for k, one in plan.ranges.items()}
            study.enqueue_trial(start)
        for trial in self.trials(TrialState.RUNNING):
            study.tell(trial.number, state=TrialState.FAIL)
            study.enqueue_trial(trial.params)

    def trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=states or None)

    def finished(self) -> list[FrozenTrial]:
        """Those that came to an end of their own, rather than being cut off by a kill."""
        return [t for t in self.trials() if t.state.is_finished() and "outcome" in t.user_attrs]

    def settings(self, trial: Trial | FrozenTrial) -> dict[str, Any]:
        return {name: one.value(trial.params[name]) for name, one in self.plan.ranges.items()}

    def run(self, pool: JobPool[Any], total: int, seconds: float) -> Iterator[tuple[int, Outcome]]:
        """Go on until the study has `total` trials or `seconds` have passed, yielding each."""
        deadline, earlier = time.monotonic() + seconds, list(map(outcome_of, self.finished()))
        worked, failures = any(outcome.error is None for outcome in earlier), 0
        times = [outcome.seconds for outcome in earlier if self.plan.reached(outcome.score)]

        def jobs() -> Iterator[tuple[Trial, Job]]:
            for _ in range(total - len(earlier)):
                trial = self.study.ask(self._distributions)
                limits: dict[str, Any] = {"reports": True}
                if self.plan.objective == "time":
                    limits = {"most_seconds": _SLOWER * min(times) if times else None}
                    limits["needed"] = self.plan.config.info.target_return
                repeats = limits["repeats"] = self.plan.repeats
                yield trial, self.plan.job(self.settings(trial), trial.number * repeats, **limits)
                if time.monotonic() > deadline:
                    return

        outcome = earlier[-1] if earlier else Outcome()
        for trial, result in pool.run(jobs(), _should_prune):
            outcome = Outcome.of(result)
            self._tell(trial, outcome)
            if self.plan.reached(outcome.score):
                times.append(outcome.seconds)
            yield trial.number, outcome
            worked, failures = worked or outcome.error is None, failures + 1
            if not worked and failures == MOST_FAILURES:
                break
        if not worked:
            message = f"every trial has failed; the last: {outcome.error}"
            raise InvalidValue(message) if outcome.is_mistake else EnvError(message)

    def confirm(self, pool: JobPool[Any], seeds: int) -> list[Finalist]:
        """Train the leading trials and the starting settings on fresh seeds. The best is first."""
        sign = -1 if self.plan.objective == "score" else 1
        ranked = sorted(
            self.trials(TrialState.COMPLETE),
            key=lambda trial: (sign * trial.values[0], outcome_of(trial).seconds),
        )
        leaders = [ranked[i] for i in _FINALISTS[self.plan.objective] if i < len(ranked)]
        finalists = [Finalist(trial.number, self.settings(trial), []) for trial in leaders]
        finalists.append(Finalist(None, {}, []))
        jobs = (
            (finalist, self.plan.job(finalist.settings, _FRESH_SEEDS + seed))
            for finalist in finalists
            for seed in range(seeds)
        )
        for finalist, result in pool.run(jobs):
            outcome = Outcome.of(result)
            finalist.outcomes.append(outcome)
        if not any(finalist.scores for finalist in finalists):
            raise EnvError(f"every run on a fresh seed has failed; the last: {outcome.error}")
        return sorted((finalist for finalist in finalists if finalist.scores), key=self._standing)

    def _standing(self, finalist: Finalist) -> tuple[float, ...]:
        scores, hits = finalist.scores, sum(map(self.plan.reached, finalist.scores))
        if self.plan.objective == "time" and hits:
            return -1, -hits, finalist.seconds
        return 0, -len(scores), -fmean(scores), finalist.seconds

    def _tell(self, trial: Trial, outcome: Outcome) -> None:
        trial.set_user_attr("outcome", vars(outcome))
        if outcome.score is None:
            self.study.tell(trial, state=TrialState.FAIL if outcome.error else TrialState.PRUNED)
        elif self.plan.objective == "score":
            self.study.tell(trial, outcome.score)
        else:
            shortfall = (self.plan.config.info.target_return or 0.0) - outcome.score
            missed = _MISSED * (1 + outcome.runs_left) + shortfall
            self.study.tell(trial, missed if shortfall > 0 else outcome.seconds)


def outcome_of(trial: FrozenTrial) -> Outcome:
    return Outcome(**trial.user_attrs["outcome"])


def _should_prune(trial: Trial, report: Report) -> bool:
    trial.report(report.score, report.stage)
    return bool(trial.should_prune())

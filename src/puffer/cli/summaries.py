"""What `train` says of a run, or of several seeds' runs, once it is over."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from puffer.cli.output import program, shown_path
from puffer.config.settings import Config
from puffer.reporting.intervals import interval
from puffer.training.result import Run
from puffer.training.saved_env import reason_to_ask
from puffer.util.text import count, duration, figure, printable

_JSON_KEYS = (
    "checkpoint",
    "algo",
    "learner",
    "device",
    "rollouts",
    "steps",
    "gradient_steps",
    "seconds",
    "steps_per_second",
    "eval_return",
    "target_return",
)


def as_json(result: Run) -> dict[str, Any]:
    facts = {"run": result.folder, **{key: getattr(result, key) for key in _JSON_KEYS}}
    teams = {name: own.eval_return for name, own in result.teams.items()}
    return facts | ({"teams": teams} if teams else {})


def work(result: Run) -> str:
    took = f"{result.seconds:.3g} s" if result.seconds < 100 else duration(result.seconds)
    return f"{count(result.steps)} steps in {took}"


def as_text(env: str, config: Config, module: str | None, result: Run, finished: bool) -> str:
    folder, env = shown_path(result.folder or ""), printable(env)
    lines = [
        f"{'Trained' if finished else 'Interrupted'} {env}: {work(result)} "
        f"({count(result.steps_per_second)} steps/s, {result.learner} learner)"
    ]
    if result.eval_return is not None:
        line = f"  return  {result.eval_return:.5g}"
        if (target := result.target_return) is not None:
            verdict = "reached" if result.eval_return >= target else "not reached"
            line += f" (target {target:g}: {verdict})"
        lines.append(line)
        lines += [f"          {own.eval_return:.5g} for {k}" for k, own in result.teams.items()]
    if finished:
        command = f"eval {folder}"
        command += f" --env {shlex.quote(env)}" if reason_to_ask(env, config.env) else ""
    else:
        command = f"train {shlex.quote(env)} --resume {folder}"
    if module:
        command += f" --policy {shlex.quote(module)}"
    return "\n".join([*lines, f"  saved   {folder}", f"  next    {program()} {command}"])


def seeds_as_json(folder: Path, runs: Mapping[int, Run], target: float | None) -> dict[str, Any]:
    _, mean, half = _spread(runs)
    return {
        "run": folder,
        "eval_return": mean,
        "interval": None if half is None else [mean - half, mean + half],
        "target_return": target,
        "seeds": [{"seed": seed, **as_json(run)} for seed, run in runs.items()],
    }


def seeds_as_text(env: str, folder: Path, runs: Mapping[int, Run], target: float | None) -> str:
    scores, mean, half = _spread(runs)
    lines = [f"Trained {printable(env)} with seeds {min(runs)} to {max(runs)}"]
    ends = f"from {figure(scores.min())} to {figure(scores.max())}"
    spread = "" if half is None else f" ± {half:.3g} (95% interval; {ends})"
    lines.append(f"  return  {mean:.5g}{spread}")
    if target is not None:
        lines.append(f"  target  {target:g}: reached by {(scores >= target).sum()} of {len(runs)}")
    path = shown_path(folder)
    return "\n".join([*lines, f"  saved   {path}", f"  next    {program()} plot {path}"])


def _spread(runs: Mapping[int, Run]) -> tuple[np.ndarray, float, float | None]:
    """The scores, their mean, and the half-width of its interval if there are several."""
    scores = np.array([run.eval_return for run in runs.values()])
    return scores, float(scores.mean()), float(interval(scores)[1]) if len(runs) > 1 else None

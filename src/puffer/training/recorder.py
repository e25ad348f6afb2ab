"""The callback that fills a run's folder: its config, log and checkpoints."""

import contextlib
import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from puffer.config.files import as_toml
from puffer.config.settings import Config
from puffer.reporting.trackers import Tracker
from puffer.runs import checkpoint, metrics, run_folder
from puffer.runs.progress import Progress
from puffer.runs.run_folder import (
    ABOUT,
    BEST,
    CHECKPOINT,
    CONFIG,
    EARLIER,
    METRICS,
    REPLAY,
    RESULT,
)
from puffer.training import resuming
from puffer.training.replay_file import ReplayWriter
from puffer.training.resuming import Resume
from puffer.training.teams import TeamTrainer
from puffer.training.trainer import Trainer
from puffer.util.files import duplicate, write_atomically
from puffer.util.machine import require_memory

_VERSIONED = ("puffer", "numpy", "gymnasium", "torch", "pettingzoo", "mujoco", "ale_py", "ray")
# The weights and two moments: each is copied out, and then up to three times by safetensors.
# The learner's own moments and gradients are not yet in use when this is checked.
_COPIES_WHILE_SAVING = 12 + 4
_TRAINING_PER_SAVING = 400  # by the clock, saving takes at most one part in this many


@contextlib.contextmanager
def recording(
    trainer: Trainer | TeamTrainer,
    config: Config,
    start: Progress,
    out: str | os.PathLike[str] | None,
    resume: Resume | None,
    trackers: Sequence[Tracker],
    init: str | None = None,
) -> Iterator["Recorder"]:
    """A run goes on in its own folder only from its latest checkpoint, so nothing is lost."""
    models = [member.algorithm.model() for member in trainer.members.values()]
    weights = sum(weight.nbytes for model in models for weight in model.weights.values())
    require_memory(_COPIES_WHILE_SAVING * weights, "saving a checkpoint of this policy")
    name = trainer.engine.name
    home = run_folder.home_of(resume.path) if resume else None
    stays = out is None or (home and Path(out).resolve() == home.resolve())
    is_same_run = resume and resume.path.name == CHECKPOINT and resume.saved.env == name
    folder = home if home and stays and is_same_run else run_folder.create(name, out)
    with run_folder.held(folder), contextlib.ExitStack() as stack:
        if resume and folder == home:
            resume.require_latest()
        rows = metrics.read(home / METRICS) if home and (home / METRICS).is_file() else []
        kept = [row for row in rows if int(row["updates"]) <= start.updates]
        log = metrics.Log(folder / METRICS, kept)
        stack.callback(log.flush)
        sinks = [stack.enter_context(tracker(folder, config, start.steps)) for tracker in trackers]
        yield Recorder(folder, trainer, config, start, log, sinks, init)


class Recorder:
    def __init__(
        self,
        folder: Path,
        trainer: Trainer | TeamTrainer,
        config: Config,
        start: Progress,
        log: metrics.Log,
        sinks: Sequence[Callable[[metrics.Row], None]],
        init: str | None = None,
    ) -> None:
        self.folder = folder
        self._trainer, self._config, self._log, self._sinks = trainer, config, log, sinks
        self._logged = start.updates
        self._saved = start if (folder / CHECKPOINT).exists() else None
        self._best = self._stored_best()
        self._began = time.monotonic()
        self._next_save = self._began + 1
        self._replay_writer = ReplayWriter(folder / REPLAY)
        settings = as_toml(config, trainer.engine.recipe.record().unrecorded)
        write_atomically(folder / CONFIG, settings.encode(), durable=False)
        self._write_json(ABOUT, _about(trainer.engine.name, folder / ABOUT, start, init))
        (folder / RESULT).unlink(missing_ok=True)

    def __call__(self, progress: Progress) -> None:
        train = self._config.train
        if progress.eval_return is not None or metrics.is_due(progress.updates, train.log_interval):
            self._write_row(progress)
        if train.checkpoint_interval is None:
            due = time.monotonic() >= self._next_save
        else:
            due = train.checkpoint_interval > 0 and not progress.updates % train.checkpoint_interval
        if due or (progress.eval_return is not None and progress.eval_return > self._best):
            self._save(progress)
            if replay := self._trainer.replay:
                self._replay_writer.write_if_due(replay, self._trainer.engine)

    def finish(self, progress: Progress) -> None:
        try:
            self._write_row(progress)
        finally:  # a tracker that fails must not cost the checkpoint
            self._save(progress)
        if replay := self._trainer.replay:
            self._replay_writer.write(replay, self._trainer.engine, durable=progress.seconds > 10)

    def conclude(self, end: Progress, eval_return: float | None) -> None:
        result = {"steps": end.steps, "seconds": end.seconds, "eval_return": eval_return}
        self._write_json(RESULT, result)

    def _write_json(self, name: str, facts: Mapping[str, Any]) -> None:
        text = json.dumps(facts, indent=2) + "\n"
        write_atomically(self.folder / name, text.encode(), durable=False)

    def _write_row(self, progress: Progress) -> None:
        if progress.updates > self._logged:
            self._logged = progress.updates
            row = metrics.row_of(progress)
            for write in (self._log.write, *self._sinks):
                write(row)

    def _save(self, progress: Progress) -> None:
        if self._saved and self._saved.updates == progress.updates:
            return
        began, latest = time.monotonic(), self.folder / CHECKPOINT
        self._log.flush()  # first, or a kill in between would leave a gap in it
        saved = resuming.capture(self._trainer, self._config, progress)
        if self._saved and self._config.train.keep_checkpoints and latest.exists():
            self._keep(latest, self._saved.steps)
        # Waiting for the disk would be much of a very short run, and there is little to lose.
        checkpoint.write(latest, saved, durable=bool(self._saved) or progress.seconds > 0.5)
        self._saved = progress
        if (score := self._score(saved)) > self._best or not (self.folder / BEST).exists():
            duplicate(latest, self.folder / BEST)
            self._best = score
        now = time.monotonic()
        pause = min(max((now - self._began) / 10, 1), 60)
        self._next_save = now + max(pause, (now - began) * _TRAINING_PER_SAVING)

    def _keep(self, latest: Path, steps: int) -> None:
        earlier = self.folder / EARLIER
        earlier.mkdir(exist_ok=True)
        duplicate(latest, earlier / f"step-{steps:013}.safetensors")
        kept = sorted(earlier.glob(f"step-{'[0-9]' * 13}.safetensors"))
        for path in kept[: -self._config.train.keep_checkpoints]:
            path.unlink()

    def _score(self, saved: checkpoint.Checkpoint) -> float:
        name = "eval_return" if self._config.train.eval_interval else "episode_return"
        if name == "episode_return" and self._config.train.self_play:  # it shows no progress
            name = "updates"
        score = saved.progress.get(name)
        return -math.inf if score is None else score

    def _stored_best(self) -> float:
        if (self.folder / BEST).exists():
            with contextlib.suppress(ValueError):  # a damaged one is as good as none
                return self._score(checkpoint.read(self.folder / BEST))
        return -math.inf


def _about(env: str, path: Path, start: Progress, init: str | None) -> dict[str, Any]:
    """What run.json says: the env, and each time that the run was started."""
    try:
        starts = list(json.loads(path.read_bytes())["starts"])
    except (OSError, ValueError, KeyError, TypeError):
        starts = []
    loaded = {name: sys.modules[name] for name in _VERSIONED if name in sys.modules}
    system = os.uname()
    this = {
        "time": time.strftime("%Y-%m-%dT%H:%M:%S%z"),
        "steps": start.steps,
        "system": f"{system.sysname} {system.release} {system.machine}",
        "versions": {"python": sys.version.split()[0]}
        | {name: str(getattr(module, "__version__", "?")) for name, module in loaded.items()},
    }
    return {"env": env, "starts": [*starts, this | ({"init": init} if init else {})]}

"""`puffer.export` and `puffer.plot`, which the commands of those names call too."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from puffer.errors import InvalidType, InvalidValue
from puffer.policy.model import Model
from puffer.policy.policy import Policy, model_of, of_team
from puffer.policy.stacking import as_trained
from puffer.runs import checkpoint, run_folder
from puffer.training.result import Run
from puffer.util.files import write_output

PathLike = str | os.PathLike[str]


def export(
    source: Run | Policy | PathLike,
    path: PathLike,
    *,
    named_inputs: bool = False,
    team: str | None = None,
    policy: Any = None,
) -> Path:
    """Write a policy's deterministic actions as ONNX or as a C header, and return the path.

    Args:
        source: A run, a policy, a run's folder, a checkpoint or "latest".
        path: It ends in .onnx or .h.
        named_inputs: Give the ONNX model an input for each field of the observation, and an output
            for each array of the action, in place of flat rows.
        team: Which one, if the run has teams.
        policy: A module of your own, if `source` is a file that was trained with it.
    """
    env, found = "", source.policy if isinstance(source, Run) else source
    if isinstance(found, Policy) and policy is not None:
        raise InvalidValue("policy= is for a checkpoint; this policy already has its module")
    if not isinstance(found, Policy):
        saved = checkpoint.read(run_folder.find_checkpoint(found))
        env, found = saved.env, saved.policy(policy)
    write_export(as_trained(model_of(of_team(found, team))), env, Path(path), named_inputs)
    return Path(path)


def write_export(model: Model, env: str, path: Path, named_inputs: bool) -> None:
    if path.suffix == ".onnx":
        from puffer.policy.export import onnx_model

        write_output(path, onnx_model.build(model, env, named_inputs))
    elif path.suffix != ".h":
        raise InvalidValue(f"an export's path must end in .onnx or .h, unlike {path}")
    elif named_inputs:
        raise InvalidValue("named inputs are for .onnx; a C header takes flat rows")
    else:
        from puffer.policy.export import c_header

        write_output(path, c_header.build(model, env, path.stem))


def plot(
    runs: Run | PathLike | Iterable[Run | PathLike],
    path: PathLike,
    *,
    metric: str = "episode_return",
) -> Path:
    """Draw learning curves against steps and against time, and return the path.

    Args:
        runs: One or several of: a run, its folder, a folder of runs or "latest". Those that differ
            only by their seed are drawn as a mean, with its 95% interval.
        path: It ends in .png or .svg.
        metric: A column of metrics.csv.
    """
    from puffer.reporting.plot import draw

    path, is_one = Path(path), isinstance(runs, str) or not isinstance(runs, Iterable)
    if path.suffix.lower() not in (".png", ".svg"):
        raise InvalidValue(f"a plot's path must end in .png or .svg, unlike {path}")
    sources: Any = [runs] if is_one else runs
    roots = [_folder(source) for source in sources]
    folders = dict.fromkeys(one.resolve() for root in roots for one in run_folder.runs_in(root))
    if not folders:
        raise InvalidValue("plot needs at least one run")
    write_output(path, draw(list(folders), metric, path.suffix[1:].lower()))
    return path


def _folder(source: Any) -> Path:
    if isinstance(source, Run) and source.folder is None:
        raise InvalidValue("this run had out=False, so it has no log to plot")
    if not isinstance(source, Run | str | os.PathLike):
        raise InvalidType(f"plot needs runs or their folders, not {source!r}")
    return run_folder.find_folder(
        str(source.folder if isinstance(source, Run) else os.fspath(source))
    )

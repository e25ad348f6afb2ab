"""Draws learning curves from the logs of runs. Runs that differ only by seed share a band."""

import io
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from puffer.config.parsing import read
from puffer.errors import InvalidValue, suggestion
from puffer.reporting.intervals import interval
from puffer.runs import metrics
from puffer.runs.run_folder import ABOUT, CONFIG, METRICS
from puffer.util.text import count, printable

_AXES = {"steps": "steps", "seconds": "seconds of training"}
_POINTS = 300
_SAME_EXPERIMENT = ("train.seed", "train.threads", "vec.backend", "vec.num_workers")
_MOST_DIFFERENCES = 3  # in a label


@dataclass(frozen=True)
class Curve:
    """One run."""

    folder: Path
    seed: str | None
    settings: dict[str, Any]  # its env, and those that tell experiments apart
    x: dict[str, np.ndarray]  # for each of _AXES
    y: np.ndarray

    @classmethod
    def read(cls, folder: Path, metric: str) -> "Curve":
        rows = metrics.read(folder / METRICS)
        if rows and metric not in rows[0]:
            raise InvalidValue(f"{folder} logs no {metric!r}; {suggestion(metric, rows[0])}")
        try:
            cells = [[row[name] or "nan" for name in (*_AXES, metric)] for row in rows]
            table = np.array(cells, float).reshape(-1, 3)
            settings = {"env": str(json.loads((folder / ABOUT).read_bytes())["env"])}
        except (KeyError, TypeError, ValueError, OSError) as error:
            raise InvalidValue(f"cannot read the run in {folder}: {error!r}") from None
        for section, entries in read(folder / CONFIG).items():
            settings |= {f"{section}.{key}": str(value) for key, value in entries.items()}
        *x, y = table[np.isfinite(table).all(axis=1)].T
        kept = {name: value for name, value in settings.items() if name not in _SAME_EXPERIMENT}
        return cls(folder, settings.get("train.seed"), kept, dict(zip(_AXES, x, strict=True)), y)


def experiments(curves: Sequence[Curve]) -> dict[str, list[Curve]]:
    """The curves with the same settings, under a label that says what sets them apart.

    A seed that comes again starts another group. It is no new sample, and what differs is
    probably code, which no setting shows.
    """
    groups: dict[tuple[str, int], list[Curve]] = {}
    met: Counter[tuple[str, str | None]] = Counter()
    for curve in curves:
        settings = repr(sorted(curve.settings.items()))
        met[settings, curve.seed] += 1
        groups.setdefault((settings, met[settings, curve.seed]), []).append(curve)
    labelled = {}
    for group in groups.values():
        own = group[0].settings
        peers = [curve.settings for curve in curves if curve.settings["env"] == own["env"]]
        differences = [
            f"{name.partition('.')[2]}={value}"
            for name, value in own.items()
            if any(peer.get(name) != value for peer in peers)
        ]
        label = ", ".join([own["env"], *differences[:_MOST_DIFFERENCES]])
        if len(differences) > _MOST_DIFFERENCES or label in labelled:
            label += f", … ({group[0].folder.parent.name}/{group[0].folder.name})"
        labelled[label] = group
    return labelled


def band(group: Sequence[Curve], axis: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(x, mean, half-width of the 95% interval), over the span that every run covers."""
    first = max(curve.x[axis][0] for curve in group)
    last = min(curve.x[axis][-1] for curve in group)
    x = np.linspace(first, last, _POINTS if first <= last else 0)
    return x, *interval(np.array([np.interp(x, curve.x[axis], curve.y) for curve in group]))


def draw(folders: Sequence[Path], metric: str, image_format: str) -> bytes:
    curves = [curve for folder in folders if len((curve := Curve.read(folder, metric)).y)]
    if not curves:
        raise InvalidValue(f"these runs have logged no value of {metric} yet")
    # Labels come from envs and configs, so a $ in one must not start a formula.
    with matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none"}):
        groups = experiments(curves)
        figure = Figure(figsize=(10, 4 + 0.2 * len(groups)), dpi=120, layout="constrained")
        panels = figure.subplots(1, 2, sharey=True)
        for panel, (axis, title) in zip(panels, _AXES.items(), strict=True):
            lines = [_draw_group(panel, group, axis) for group in groups.values()]
            panel.set_xlabel(title)
            panel.set_xlim(left=0)
            panel.grid(alpha=0.25)
            panel.spines[["top", "right"]].set_visible(False)
        panels[0].xaxis.set_major_formatter(FuncFormatter(lambda steps, _: count(steps)))
        panels[0].set_ylabel(printable(metric.replace("_", " ")))
        labels = [
            printable(label) + f" (mean of {len(group)} runs, 95% interval)" * (len(group) > 1)
            for label, group in groups.items()
        ]
        figure.legend(lines, labels, loc="outside lower center", frameon=False)
        image = io.BytesIO()
        figure.savefig(image, format=image_format)
    return image.getvalue()


def _draw_group(panel: Any, group: Sequence[Curve], axis: str) -> Any:
    if len(group) == 1:
        return panel.plot(group[0].x[axis], group[0].y, marker="." * (len(group[0].y) < 20))[0]
    x, mean, half = band(group, axis)
    (line,) = panel.plot(x, mean, linewidth=2, zorder=3)
    panel.fill_between(x, mean - half, mean + half, color=line.get_color(), alpha=0.25, linewidth=0)
    for curve in group:
        panel.plot(curve.x[axis], curve.y, color=line.get_color(), alpha=0.2, linewidth=0.6)
    return line

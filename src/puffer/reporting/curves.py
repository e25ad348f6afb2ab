"""A run's learning curves, kept in memory for a notebook to show."""

import base64
import io

from puffer.runs.progress import Progress
from puffer.util.text import count

_MOST_POINTS = 512


class Curves:
    """A callback. It has the return of each team, or else the run's, evenly over the updates."""

    def __init__(self) -> None:
        self._points: dict[str, list[tuple[int, float]]] = {}
        self._stride = 1

    def __call__(self, progress: Progress) -> None:
        if progress.updates % self._stride:
            return
        for name, own in (progress.teams or {"": progress}).items():
            if own.episode_return is not None:
                self._points.setdefault(name, []).append((progress.steps, own.episode_return))
        if any(len(points) == _MOST_POINTS for points in self._points.values()):
            self._points = {name: points[::2] for name, points in self._points.items()}
            self._stride *= 2

    def as_html(self) -> str:
        if not self._points:
            return ""
        from matplotlib.figure import Figure

        figure, image = Figure(figsize=(6, 3), dpi=100, layout="constrained"), io.BytesIO()
        panel = figure.subplots()
        for name, points in self._points.items():
            panel.plot(*zip(*points, strict=True), label=name, marker="." * (len(points) < 20))
        panel.set(xlabel="steps", ylabel="episode return")
        panel.xaxis.set_major_formatter(lambda steps, _: count(max(steps, 0)))
        panel.grid(alpha=0.25)
        if "" not in self._points:
            panel.legend(frameon=False)
        figure.savefig(image, format="png")
        data = base64.b64encode(image.getvalue()).decode()
        return f'<img alt="the learning curve" src="data:image/png;base64,{data}">'

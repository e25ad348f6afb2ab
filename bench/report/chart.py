"""A chart with a row for each case, and on it a dot and a range for each contestant."""

from dataclasses import dataclass, field
from pathlib import Path

from puffer.vector.measure import Spread

# By the start of a contestant's name, so that a library looks the same in every chart. Its
# variants take the colours in turn.
_STYLES = {
    "Puffer": ("o", ["#0b57d0", "#4fb0ff", "#002a66"]),
    "Gymnasium": ("s", ["#d9730d", "#8a4500"]),
    "EnvPool": ("D", ["#b0308f"]),
    "gymnax": ("^", ["#2e8540"]),
    "PPO in JAX": ("^", ["#2e8540"]),
    "Stable-Baselines3": ("v", ["#c62828", "#f08c8c"]),
    "Two loops": ("X", ["#707070"]),
}


@dataclass
class Chart:
    axis: str
    points: dict[str, dict[str, Spread]] = field(default_factory=dict)  # by case and contestant

    def add(self, case: str, contestant: str, spread: Spread) -> None:
        self.points.setdefault(case, {})[contestant] = spread

    def save(self, path: Path) -> None:
        from matplotlib.figure import Figure
        from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

        names = list(dict.fromkeys(name for row in self.points.values() for name in row))
        styles = {}
        for library, (shape, colours) in _STYLES.items():
            variants = [name for name in names if name.startswith(library)]
            styles |= {name: (colours[index], shape) for index, name in enumerate(variants)}
        lanes = max(map(len, self.points.values()))
        height = 1 + len(self.points) * (0.2 + 0.08 * lanes)
        figure = Figure((8, height), layout="constrained")
        axes = figure.subplots()
        for name in names:
            (colour, shape), label = styles[name], name
            for row, found in enumerate(self.points.values()):
                if name in found:
                    low, middle, high = found[name]
                    # Each has a lane within its row, so that near ties stay visible.
                    lane = row + 0.8 * ((list(found).index(name) + 0.5) / len(found) - 0.5)
                    axes.plot([low, high], [lane, lane], color=colour)
                    axes.plot(middle, lane, shape, color=colour, markersize=5, label=label)
                    label = "_"  # only its first dot enters the legend
        for row in range(0, len(self.points), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", zorder=0)
        axes.set_yticks(range(len(self.points)), list(self.points))
        axes.set(xlabel=self.axis, ylim=(len(self.points) - 0.5, -0.5))
        axes.set_xscale("log")
        wide = axes.get_xlim()[1] > 2000 * axes.get_xlim()[0]
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if wide else (1, 2, 5)))
        axes.xaxis.set_major_formatter(
            lambda value, _: EngFormatter(sep="")(value) if value >= 1 else f"{value:g}"
        )
        axes.grid(axis="x", color="#dddddd")
        axes.tick_params(axis="y", length=0)
        axes.spines[["top", "right", "left"]].set_visible(False)
        if len(names) > 1:
            figure.legend(loc="outside upper center", ncols=min(len(names), 3), frameon=False)
        figure.savefig(path, dpi=100, metadata={"Software": None})

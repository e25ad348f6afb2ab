"""Time to score on Ocean's harder envs."""

from bench.effort import Effort
from bench.report.page import Block
from bench.scoring import time_to_score

ALLOWED = dict.fromkeys(["craft", "go", "tetris", "kitchen", "battle", "traffic"], 600)  # seconds


def measure(effort: Effort) -> Block:
    return Block(time_to_score(ALLOWED, effort, seeds=3)[0])

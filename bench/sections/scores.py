"""Time to score on the Ocean envs that `race`, `selfplay` and `research` leave."""

from bench.effort import Effort
from bench.report.page import Block
from bench.scoring import time_to_score

ALLOWED = {  # seconds
    "acrobot": None,
    "mountain_car": None,
    "mountain_car_continuous": None,
    "pong": 10,
    "breakout": 120,
    "squared": 10,
    "tmaze": 60,
    "drone": 60,
    "g2048": 300,
    "snake": 60,
    "warehouse": 180,
}


def measure(effort: Effort) -> Block:
    return Block(*time_to_score(ALLOWED, effort, seeds=5))

"""Time to score in the two-player games."""

from bench.effort import Effort
from bench.goals import TICTACTOE
from bench.peers.install import present
from bench.report.page import Block
from bench.scoring import time_to_score


def measure(effort: Effort) -> Block:
    allowed = {"connect4": 180} | ({TICTACTOE: None} if present("pettingzoo", "pygame-ce") else {})
    return Block(time_to_score(allowed, effort, seeds=3)[0])

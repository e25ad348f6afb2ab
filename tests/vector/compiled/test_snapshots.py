import collections
import dataclasses
import enum
import threading
from pathlib import Path

import numpy as np
import pytest
from compiled_envs import Pair, Walk, brief_checks, shared_libraries  # noqa: F401

import puffer
from puffer.compiler.runtime.comparison import difference
from puffer.errors import UsageError
from puffer.policy.policy import model_of
from puffer.vector.compiled import names

LEVELS = [{"prize": 1}, {"prize": 5}]


class Mood(enum.Enum):
    CALM, WILD = range(2)


@dataclasses.dataclass
class Coin:
    value: float
    mood: Mood


class Rich(Walk):
    def __init__(self, table):
        super().__init__()
        self.table, self.secret = table, np.random.default_rng().random(3)  # differs in each env
        self.grid, self.seen, self.coins = np.zeros((2, 3)), set(), collections.deque(maxlen=3)
        self.row, self.level, self.move = self.grid[1], LEVELS[0], self.shove

    def extra(self, action):
        self.grid += self.place
        self.seen.add(int(self.place * 9) * 8)
        self.coins.append(Coin(self.move(0.01), Mood(action % 2)))
        self.level = LEVELS[action % 2] if action else self.level
        first = self.seen.pop() if len(self.seen) > 4 else self.level is LEVELS[1]
        return first + self.row[0] + self.secret[action] + self.table[action] + self.coins[0].value


def played(envs, steps):
    actions = np.random.default_rng(steps).integers(3, size=(steps, envs.num_envs))
    return [[*result[:4], list(result[4])] for result in map(envs.step, actions)]


def test_new_envs_go_on_exactly_from_a_snapshot():
    table = np.arange(3.0)
    first, second = (puffer.make(lambda: Rich(table), 3, compile=True) for _ in range(2))
    first.reset()
    played(first, 25)
    second.restore(data := first.snapshot())
    assert not difference(first.observations, second.observations)
    table += 1  # it is still the script's own
    expected = played(first, 40)
    assert not difference(played(second, 40), expected)
    first.restore(data)
    assert not difference(played(first, 40), expected)


def test_a_snapshot_that_a_release_stored_goes_on_as_it_did(monkeypatch):
    """Its names hold hashes of code, which differ between versions of Python and Gymnasium."""
    monkeypatch.setattr(names, "_digest", lambda value: "any")
    table = np.arange(3.0)
    envs = puffer.make(Rich, 2, env_kwargs={"table": table}, compile=True)
    envs.restore(Path(__file__).with_name("format_1.snapshot").read_bytes())
    rewards = played(envs, 12)[-1][1]
    assert rewards.tolist() == pytest.approx([-217.26490783691406, -127.03006744384766])


def test_a_job_that_names_its_backend_makes_no_spare_env():
    made = []

    class Counted(Walk):
        def __init__(self):
            super().__init__()
            made.append(None)

    puffer.train(Counted, total_timesteps=256, backend="serial", out=False, **SMALL)
    assert len(made) == SMALL["num_envs"]


class Edited(Walk):
    def extra(self, action):
        return 1


def test_a_snapshot_that_is_damaged_or_of_other_code_is_never_loaded(monkeypatch):
    pair = Pair(Edited)
    pair.play(5)
    data = pair.ours.snapshot()
    pair.play(5)
    with pytest.raises(ValueError, match="damaged"):
        pair.ours.restore(data[:-5] + b"12345")
    with pytest.raises(ValueError, match="its num_envs is 4, not 2"):
        puffer.make(Edited, 2, compile=True).restore(data)
    monkeypatch.setattr(Edited, "extra", lambda self, action: 2)
    with pytest.raises(ValueError, match="their code or their wrappers differ"):
        pair.ours.restore(data)
    pair.play(5)


class Locked(Walk):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


def test_an_env_that_holds_something_opaque_says_so():
    envs = puffer.make(Locked, compile=True)
    envs.reset()
    with pytest.raises(UsageError, match="cannot save its state: it holds a lock"):
        envs.snapshot()


class Rare(Walk):
    def extra(self, action):
        return len(repr(self.place)) if len(self.trail) == 7 else 0


def same_weights(first, second):
    return not difference(*(dict(model_of(run.policy).weights) for run in (first, second)))


SMALL = {"num_envs": 8, "horizon": 32, "minibatch_size": 64, "eval_episodes": 4, "dashboard": False}


@pytest.mark.parametrize("threads", [1, 2])
def test_a_seed_gives_the_same_weights_compiled_or_not(threads):
    logs = []
    ours, theirs = (
        puffer.train(
            Rare,
            compile=own,
            backend="serial",
            total_timesteps=2048,
            threads=threads,
            out=False,
            callbacks=logs.append,
            **SMALL,
        )
        for own in (True, False)
    )
    assert same_weights(ours, theirs) and ours.eval_return == theirs.eval_return
    assert logs[0].infos["final.far"] == pytest.approx(logs[len(logs) // 2].infos["final.far"])


def test_a_run_resumes_exactly(tmp_path, capsys):
    def stop_halfway(progress):
        return progress.steps >= 1024

    settings = {"compile": True, "total_timesteps": 2048, **SMALL}
    whole = puffer.train("CartPole-v1", out=False, **settings)
    half = puffer.train("CartPole-v1", out=tmp_path, callbacks=stop_halfway, **settings)
    assert half.steps == 1024
    assert same_weights(puffer.train(resume=half.folder, dashboard=False), whole)
    assert "restart" not in capsys.readouterr().err


def test_a_short_run_starts_no_build_but_uses_a_cached_one(caplog):
    def is_compiled():
        caplog.clear()
        with caplog.at_level("INFO", "puffer"):
            puffer.train(Walk, total_timesteps=256, out=False, **SMALL)
        return "too short to repay" not in caplog.text

    assert not is_compiled()
    puffer.make(Walk, compile=True)
    assert is_compiled()

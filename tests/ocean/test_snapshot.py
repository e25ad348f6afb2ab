import numpy as np
import pytest
from ocean import fixtures

from puffer.ocean import catalog
from puffer.ocean.compile import build_env
from puffer.ocean.definition import Definition
from puffer.ocean.env import OceanEnv
from puffer.ocean.lockstep import compare, play


def played(name="counter", num_envs=2, **params):
    envs = fixtures.make(name, num_envs, **params)
    for _ in play(envs, 4):
        pass
    return envs


@pytest.mark.parametrize(
    ("name", "steps"), [("counter", "21 10 00 00"), ("nim", "1221 2001 2100 0020")]
)
def test_a_stored_snapshot_of_layout_version_1_still_loads(name, steps):
    """If this fails, the layout or the random streams changed: raise the layout version."""
    envs, replayed = fixtures.make(name, 2, seed=1), fixtures.make(name, 2)
    replayed.reset(seed=0)
    for actions in steps.split():
        replayed.step(list(map(int, actions)))
    envs.restore((fixtures.FOLDER / f"{name}.snapshot").read_bytes())
    compare(replayed, envs, 20, "after restoring the stored snapshot")


def test_restore_rewinds_the_same_envs():
    envs = played()
    snapshot = envs.snapshot()
    first = [envs.step([1, 2])[0] for _ in range(7)]
    envs.restore(snapshot)
    np.testing.assert_array_equal([envs.step([1, 2])[0] for _ in range(7)], first)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"name": "cartpole"}, "its env is cartpole, not counter"),
        ({"num_envs": 3}, "its number of envs is 3, not 2"),
        ({"length": 4}, "its parameter length is 4, not 3"),
    ],
)
def test_a_snapshot_of_other_envs_is_refused(other, message):
    envs = played()
    before = envs.snapshot()
    with pytest.raises(ValueError, match=message):
        envs.restore(played(**other).snapshot())
    assert envs.snapshot() == before


@pytest.mark.parametrize(
    ("old", "new", "loads"), [("// Observes", "//  Shows", True), ("1 << 24", "1 << 23", False)]
)
def test_an_edit_to_the_code_but_not_to_a_comment_refuses_old_snapshots(tmp_path, old, new, loads):
    header = tmp_path / "counter.h"
    header.write_text(fixtures.header("counter").read_text().replace(old, new))
    build_env(header, tmp_path / "counter.so", catalog.CSRC, ["-O0"], ["baseline"])
    edited = OceanEnv(Definition("counter", tmp_path / "counter.so", "baseline"), 2)
    if loads:
        edited.restore(played().snapshot())
        np.testing.assert_array_equal(edited.observations, played().observations)
    else:
        with pytest.raises(ValueError, match="its code hash is"):
            edited.restore(played().snapshot())


def test_a_cut_or_damaged_snapshot_is_refused():
    envs = played()
    good = envs.snapshot()
    for place in range(0, len(good), 37):
        flipped = bytearray(good)
        flipped[place] ^= 1
        for bad in (good[:place], flipped):
            with pytest.raises(ValueError, match=r"not a snapshot|damaged"):
                envs.restore(bad)
    with pytest.raises(TypeError, match="not str"):
        envs.restore("snapshot.bin")
    assert envs.snapshot() == good

"""TensorBoard and Weights & Biases, through their own libraries."""

import json
import os
import subprocess
import sys

import pytest
from ray_sandbox import without_namespaces
from small_runs import SMALL_FLAGS, log, train

import puffer


def test_tensorboard_reads_the_log_once_even_after_a_crash(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    def crash(progress):
        if progress.updates == 4:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        train("cartpole", tmp_path, 6, tensorboard=True, checkpoint_interval=3, callbacks=crash)
    puffer.train(resume=tmp_path, tensorboard=True)
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("value_loss")
    assert [event.step for event in events] == [int(row["steps"]) for row in log(tmp_path)]
    losses = [float(row["value_loss"]) for row in log(tmp_path)]
    assert [event.value for event in events] == pytest.approx(losses, rel=1e-5)


def test_a_missing_package_is_named_before_training(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(ValueError, match="wandb"):
        train("cartpole", tmp_path / "run", wandb=True)
    assert not (tmp_path / "run").exists()


READ_HISTORY = """
import glob, json
from wandb.proto.wandb_internal_pb2 import Record
data = open(glob.glob("run/wandb/offline-run-*/*.wandb")[0], "rb").read()
at, pending, found = 7, b"", {"history": []}
while at + 7 <= len(data):  # LevelDB's log: checksum, length, kind, then a part of a record
    if 32768 - at % 32768 < 7:
        at += 32768 - at % 32768
        continue
    length, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
    pending, at = pending + data[at + 7 : at + 7 + length], at + 7 + length
    if kind in (1, 4):
        record, pending = Record.FromString(pending), b""
        if record.HasField("run"):
            found["project"] = record.run.project
        if record.HasField("history"):
            items = record.history.item
            found["history"].append({i.key or i.nested_key[0]: i.value_json for i in items})
print(json.dumps(found))
"""


@pytest.mark.no_sanitizer
def test_wandb_gets_the_log_offline_with_no_route_out(tmp_path):
    isolated = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
    try:
        subprocess.run([*isolated, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        without_namespaces("no network namespace can be made here, and wandb may run only in one")
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    env = kept | {"HOME": str(tmp_path), "WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}

    def python(*words):
        # Older versions reach their own helper process over loopback, which starts switched off.
        script = 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up; exec "$@"'
        command = [*isolated, "sh", "-c", script, "sh", sys.executable, *words]
        result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    words = ["cartpole", *SMALL_FLAGS, "--train.total-timesteps=192", "--out=run", "--json"]
    assert python("-m", "puffer", "train", *words, "--wandb", "trial")["steps"] == 192
    found = python("-c", READ_HISTORY)
    assert found["project"] == "trial"
    assert [row["steps"] for row in found["history"]] == ["64", "128", "192"]
    losses = [float(row["value_loss"]) for row in log(tmp_path / "run")]
    assert [float(row["value_loss"]) for row in found["history"]] == pytest.approx(losses, rel=1e-5)

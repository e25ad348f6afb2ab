"""Two CPU ranks under torchrun, on gloo over loopback."""

import json
import os
import runpy
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from puffer.runs import checkpoint, metrics

SCRIPT = Path(__file__).with_name("ranked_runs.py")


def two_ranks(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}", "--local-addr=127.0.0.1"]
    env = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
        "CUDA_VISIBLE_DEVICES": "",
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
    }
    command = [*torchrun, SCRIPT, folder]
    done = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    ranks = [json.loads((folder / f"rank{rank}.json").read_text()) for rank in (0, 1)]
    return SimpleNamespace(ranks=ranks, out=done.stdout, err=done.stderr)


def test_two_ranks_train_as_one_process_would_on_the_joined_batch(tmp_path):
    done = two_ranks(tmp_path)
    first, second = done.ranks
    assert first.pop("first actions") != second.pop("first actions")  # each has its own noise
    assert first == second  # to the last bit, with uneven minibatches and a stop by one rank
    assert first["stopped by one"]["steps"] < 2 * 16 * 8
    assert first["late masks"] == [160, True]  # though only one rank's envs gave any
    for name, expected in runpy.run_path(str(SCRIPT))["comparable_runs"]().items():
        for key, values in expected.items():
            np.testing.assert_allclose(
                first[name][key], values, 1e-3, 1e-4, err_msg=f"{name} {key}"
            )

    # The command: one rank writes and prints, a resumed run goes on, and mistakes are refused.
    assert first["statuses"] == [0, 0, 2, 2, 2]
    for message in ("2 ranks cannot share", "does not cover several ranks", "without torchrun"):
        assert message in done.err
    started, resumed = map(json.loads, done.out.splitlines())
    assert started["learner"] == "torch" and 60_000 <= started["steps"] < 90_000 <= resumed["steps"]
    assert resumed["eval_return"] > 100  # random play scores 22
    assert sorted(os.listdir(tmp_path)) == ["rank0.json", "rank1.json", "run"]
    saved = checkpoint.read(Path(resumed["checkpoint"]))
    rollout = saved.config.vec.num_envs * saved.config.train.horizon
    assert int(metrics.read(tmp_path / "run" / "metrics.csv")[0]["steps"]) == rollout

"""Which learner, device and tuned settings a run gets."""

import json
import sys

import pytest
import torch
from torch_runs import train_briefly

import puffer
from puffer.cli import main
from puffer.config.files import tuned
from puffer.config.settings import Config
from puffer.policy.policy import model_of

BEYOND_NATIVE = [
    {"policy": {"core": "lstm"}},
    {"policy": {"encoder": "fields"}},
    {"precision": "bfloat16"},
]


@pytest.mark.parametrize("settings", BEYOND_NATIVE)
def test_torch_is_chosen_for_what_the_native_learner_refuses(settings):
    assert train_briefly("cartpole", **settings).learner == "torch"
    with pytest.raises(ValueError, match="native learner does not cover"):
        train_briefly("cartpole", learner="native", **settings)


@pytest.mark.parametrize("settings", [{"learner": "torch"}, {"device": "cuda"}, BEYOND_NATIVE[0]])
def test_asking_for_torch_without_it_names_the_install_command(settings, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert train_briefly("cartpole").learner == "native"
    with pytest.raises(ValueError, match="pip install torch"):
        train_briefly("cartpole", **settings)


@pytest.mark.parametrize("env", ["cartpole", "CartPole-v1"])
def test_device_cuda_without_a_gpu_is_a_users_mistake(env, monkeypatch, capfd):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert main(["train", env, "--device", "cuda"]) == 2
    assert "needs a GPU" in capfd.readouterr().err


def test_wrapped_envs_find_their_settings_by_id():
    families = [
        *([f"{name}-v5", name] for name in ("Ant", "HalfCheetah", "Hopper", "Swimmer", "Walker2d")),
        ["Humanoid-v5", "Humanoid-v4"],
        ["HumanoidStandup-v5", "HumanoidStandup-v4"],
        ["InvertedDoublePendulum-v5", "Reacher-v4"],
        ["MiniGrid-KeyCorridorS3R3-v0", "MiniGrid-KeyCorridorS3R1-v0"],
        ["MiniGrid-Dynamic-Obstacles-8x8-v0", "MiniGrid-Dynamic-Obstacles-Random-5x5-v0"],
        ["MiniGrid-DoorKey-5x5-v0", "minigrid:MiniGrid-Empty-8x8-v0"],
        ["mpe2.simple_spread_v4:parallel_env", "mpe2:simple_tag_v4.parallel_env"],
        ["ALE/Breakout-v5", "PongNoFrameskip-v4"],
    ]
    for first, second in families:
        assert tuned(first).train == tuned(second).train != Config().train
    assert tuned("MyHopper-v0") == tuned("ALE/Breakout-ram-v5") == Config()


def test_atari_is_preprocessed_in_training_and_in_every_evaluation(tmp_path, capfd):
    brief = {"env_kwargs": {"max_num_frames_per_episode": 60}, "num_envs": 2, "eval_episodes": 1}
    policy = {"hidden_size": 8, "frame_stack": 2}  # the learner then sees the envs through a view
    run = train_briefly("ALE/Breakout-v5", total_timesteps=16, policy=policy, out=tmp_path, **brief)
    spaces = model_of(run.policy).spaces
    assert (spaces.observation_shape, spaces.observation_dtype) == ((4, 84, 84), "uint8")
    assert main(["eval", str(tmp_path), "--episodes", "1", "--json"]) == 0
    assert json.loads(capfd.readouterr().out)["episodes"] == 1


@pytest.mark.parametrize(
    ("env", "arguments", "message"),
    [
        ("CartPole-v1", {}, "needs an Atari id"),
        ("cartpole", {}, "does not apply"),
        ("ALE/Pong-v5", {"env_kwargs": {"obs_type": "ram"}}, "sets obs_type itself"),
        ("ALE/Pong-v5", {"preprocess": "atary"}, "did you mean atari"),
    ],
)
def test_preprocessing_that_cannot_apply_is_refused(env, arguments, message):
    with pytest.raises(ValueError, match=message):
        puffer.make(env, **{"preprocess": "atari"} | arguments)

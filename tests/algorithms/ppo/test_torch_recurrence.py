import pickle

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from learners import weights_of
from ocean import fixtures
from torch_runs import (
    STILL,
    advance,
    assert_same_tensors,
    chaos,
    learner_for,
    train_briefly,
)

import puffer
from puffer.policy.torch.cores import CORES, SequenceMask


@pytest.mark.parametrize("core", CORES)
def test_a_core_gives_the_same_over_a_sequence_as_step_by_step(core):
    torch.manual_seed(0)
    module = CORES[core](5)
    x, first = torch.randn(7, 6, 5), torch.randn(6, module.state_size)
    starts, live = torch.rand(7, 6, 1) < 0.2, torch.rand(7, 6, 1) < 0.7
    outputs, last = module(x.flatten(0, 1), first, SequenceMask(starts, live))
    for agent in range(6):
        state = first[agent : agent + 1]
        for step in range(7):
            state = state * ~starts[step, agent]
            if live[step, agent]:
                output, state = module(x[step, agent : agent + 1], state, None)
                torch.testing.assert_close(outputs[step * 6 + agent], output[0])
        torch.testing.assert_close(last[agent], state[0])


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize(("batch_size", "sequence_length"), [(None, 32), (2, 3), (3, 4), (1, 1)])
def test_training_reproduces_the_rollouts_log_probabilities(core, batch_size, sequence_length):
    envs = chaos(batch_size=batch_size, action_space=Discrete(4), masked=True)
    policy = {"core": core, "action_gain": 3}
    learner = learner_for(envs, policy, sequence_length=sequence_length, minibatch_size=32)
    for _ in range(4):
        losses = advance(learner, rates=STILL)
        assert abs(losses.approx_kl) < 1e-7 and losses.entropy > 0.05
        assert learner._update.loss.sums[-1] == learner._totals["samples"] > 0  # each sample, once


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("batch_size", [None, 2])
def test_state_follows_its_agent_and_bootstraps_a_truncation(core, batch_size):
    envs = chaos(batch_size=batch_size)
    learner = learner_for(envs, {"core": core}, horizon=12, seed=3)
    learner.collect()
    data, checked = learner._buffer.data, 0

    def forward(obs, state):
        with torch.no_grad():
            return learner._network(learner._encoder.read(torch.tensor(obs[None]))[0], state)[1:]

    twin = chaos()
    twin.reset(seed=3)
    states = torch.zeros(twin.num_agents, 1, learner._network.state_size)
    for slot in range(1, 12):
        for row in np.flatnonzero(twin.masks):
            value, states[row] = forward(twin.observations[row], states[row])
            assert data["value"][slot, row].item() == pytest.approx(value.item(), abs=1e-5)
        twin.step(np.zeros(twin.num_agents, int))
        for row in np.flatnonzero(twin.truncations & ~twin.terminals):
            value, _ = forward(twin.final_observations[row], states[row])
            assert data["final_value"][slot, row].item() == pytest.approx(value.item(), abs=1e-5)
            checked += 1
        states[torch.from_numpy(twin.terminals | twin.truncations)] = 0
    assert checked > 3


@pytest.mark.parametrize(
    ("core", "low", "high"), [("none", 0, 0.65), *((c, 0.95, 1) for c in CORES)]
)
def test_only_a_recurrent_policy_remembers_the_cue(core, low, high):
    run = puffer.train(
        "tmaze",
        env_kwargs={"length": 3, "max_steps": 12},
        policy={"core": core, "hidden_size": 16, "num_layers": 1, "separate_value": False},
        num_envs=128,
        horizon=16,
        minibatch_size=1024,
        update_epochs=2,
        learning_rate=0.02,
        total_timesteps=50_000,
        eval_episodes=300,
        learner="torch",
        device="cpu",
        threads=1,
        out=False,
    )
    assert low <= run.eval_return <= high


@pytest.mark.parametrize(
    ("name", "policy", "optimizer"),
    [
        ("nim", {"core": "lstm"}, "adam"),
        ("relay", {"core": "mingru"}, "muon"),
        ("mixed", {}, "adam"),
    ],
)
def test_a_restored_learner_goes_on_exactly(name, policy, optimizer):
    def start():
        envs = fixtures.make(name, 6, copy=False)
        return envs, learner_for(envs, policy, horizon=5, minibatch_size=16, optimizer=optimizer)

    envs, unbroken = start()
    advance(unbroken, 3)
    snapshot, saved, state = envs.snapshot(), unbroken.model(), unbroken.state()
    assert name != "nim" or len(state["torch.open.row"])
    advance(unbroken, 3)
    envs, resumed = start()
    envs.restore(snapshot)
    resumed.load_model(saved)
    resumed.load_state(state, same_envs=True)
    advance(resumed, 3)
    assert_same_tensors(unbroken.state(), resumed.state())
    assert_same_tensors(unbroken.model().weights, resumed.model().weights)
    assert_same_tensors(unbroken._normalizer.tensors(), resumed._normalizer.tensors())


def test_a_run_resumes_exactly_from_its_checkpoint(tmp_path):
    settings = {"policy": {"core": "mingru"}, "total_timesteps": 128}
    whole = train_briefly("pendulum", **settings)
    train_briefly("pendulum", out=tmp_path, callbacks=lambda now: now.updates == 2, **settings)
    assert_same_tensors(weights_of(puffer.train(resume=tmp_path).policy), weights_of(whole.policy))


def test_a_loaded_recurrent_policy_needs_its_state_and_clears_it_at_starts(tmp_path):
    envs = chaos(action_space=Box(-1, 1, (2,)))
    run = train_briefly(envs, policy={"core": "lstm", "action_gain": 1}, out=tmp_path)
    policy, obs = puffer.load(tmp_path), np.full((2, 3), 4.0)
    state = policy.initial_state(2)
    first = policy.act(obs, state=state, deterministic=True)
    assert state.any()
    trained = run.policy.act(obs, state=run.policy.initial_state(2), deterministic=True)
    np.testing.assert_array_equal(first, trained)
    second = policy.act(obs, state=state, starts=[True, False], deterministic=True)
    assert (second == first).all(axis=1).tolist() == [True, False]
    copied = pickle.loads(pickle.dumps(policy))
    np.testing.assert_array_equal(copied.act(obs, state=0 * state, deterministic=True), first)
    with pytest.raises(ValueError, match="initial_state"):
        policy.act(obs)
    with pytest.raises(ValueError, match=r"shape \(2, 256\), not \(3, 256\)"):
        policy.act(obs, state=policy.initial_state(3))
    with pytest.raises(ValueError, match="starts must have shape"):
        policy.act(obs, state=state, starts=[True])
    with pytest.raises(ValueError, match="row 1 is not finite"):
        policy.act([[0, 0, 0], [0, np.inf, 0]], state=state)

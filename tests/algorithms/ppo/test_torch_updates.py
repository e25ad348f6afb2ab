"""Gradients and optimizers against torch's own, and what bad data does to training."""

import copy

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, MultiDiscrete
from scripted_envs import Scripted, random_script
from torch.distributions import Categorical, Normal
from torch_runs import (
    MOVING,
    STILL,
    advance,
    assert_same_tensors,
    chaos,
    learner_for,
    train_briefly,
)
from toy_envs import Counter

import puffer
from puffer.algorithms.ppo.common import Rates


@pytest.mark.parametrize("core", ["none", "lstm", "mingru"])
def test_the_gradient_is_that_of_the_textbook_loss(core):
    script = random_script(8, 6, choices=(2, 4), live=0.7, legal=0.7)
    script.action_masks[..., [0, 3]] = True
    envs = Scripted(script, low=[-1, 0], high=[1, 9])
    policy = {"core": core, "action_gain": 1}
    learner = learner_for(envs, policy, minibatch_size=999, max_grad_norm=1e9)
    learner.collect()
    data, found = learner._buffer.data, learner._advantages
    data["log_prob"] += 0.3 * torch.sin(torch.arange(54.0)).view(9, 6)
    losses = learner.update(Rates(0, 0.2, 0.05))

    network, state, terms = learner._network, torch.zeros_like(learner._behaviour.state), []
    for slot in range(1, 9):
        outputs, value, after = network({"features": data["features"][slot]}, state)
        state = (
            torch.where(data["live"][slot, :, None], after, state) * ~data["ended"][slot, :, None]
        )
        logits = outputs[:, :6].masked_fill(~data["legal"][slot], -1e9).split([2, 4], 1)
        parts = [Categorical(logits=part) for part in logits]
        gaussian = Normal(outputs[:, 6:], network.log_std.exp())
        log_prob = gaussian.log_prob(data["controls"][slot]).sum(1)
        log_prob += sum(p.log_prob(a) for p, a in zip(parts, data["choices"][slot].T, strict=True))
        entropy = gaussian.entropy().sum(1) + sum(part.entropy() for part in parts)
        ratio, advantage = (log_prob - data["log_prob"][slot]).exp(), found.advantage[slot]
        loss = torch.maximum(-advantage * ratio, -advantage * ratio.clamp(0.8, 1.2))
        loss += 0.5 * (value - found.target[slot]) ** 2 / 2 - 0.05 * entropy
        terms.append(loss[found.counts[slot] > 0])
    torch.cat(terms).mean().backward()
    assert losses.clip_fraction > 0.1
    for name, gradient in learner._optimizer.views(learner._optimizer.gradient).items():
        torch.testing.assert_close(gradient, network.get_parameter(name).grad, atol=1e-5, rtol=1e-4)


def test_samples_follow_the_distribution_and_reach_the_env_scaled_and_clipped():
    script = random_script(8, 2000, choices=(2, 3), legal=1.1)
    script.action_masks[..., 3] = script.action_masks[:, :1000, :2] = False
    envs = Scripted(script, low=[2], high=[6])
    learner = learner_for(envs, {"action_gain": 0, "initial_log_std": -1})
    with torch.no_grad():
        learner._network.action_head.bias.copy_(torch.tensor([1, 3, 1, 9, 4, 1.5]).log())
    learner.collect()
    sent = np.concatenate(envs.sent)
    none_legal, all_legal = sent[:, 0].reshape(8, 2, 1000).mean((0, 2))
    assert (none_legal, all_legal) == pytest.approx((0.5, 0.75), abs=0.02)
    assert np.bincount(sent[:, 1].astype(int)) / 16000 == pytest.approx([0.2, 0, 0.8], abs=0.015)
    sampled = learner._buffer.data["controls"][1:].flatten().numpy()
    assert (sampled.mean(), sampled.std()) == pytest.approx((np.log(1.5), np.exp(-1)), abs=0.015)
    np.testing.assert_allclose(sent[:, 2], np.clip(4 + 2 * sampled, 2, 6), atol=1e-6)
    assert sampled.max() > 1


@pytest.mark.parametrize("kind", ["adam", "muon"])
def test_an_optimizer_steps_as_torchs_does(kind):
    if kind == "muon" and not hasattr(torch.optim, "Muon"):
        pytest.skip("this torch has no Muon to compare with")
    learner = learner_for(chaos(action_space=Box(0, 1, (2,))), optimizer=kind, max_grad_norm=1e9)
    ours, theirs = learner._network, copy.deepcopy(learner._network)
    first = copy.deepcopy(theirs.state_dict())
    hidden = {p for name, p in theirs.named_parameters() if kind == "muon" and "trunk" in name}
    hidden = [p for p in hidden if p.ndim == 2]
    rest = [p for p in theirs.parameters() if not any(p is matrix for matrix in hidden)]
    references = [torch.optim.Adam(rest, 0.01, (0.9, 0.99), 1e-5)]
    if hidden:
        references.append(torch.optim.Muon(hidden, 0.01, 0, 0.9, adjust_lr_fn="match_rms_adamw"))
    optimizer = learner._optimizer
    optimizer.learning_rate.fill_(0.01)
    for seed in range(4):
        optimizer.gradient.normal_(generator=torch.Generator().manual_seed(seed))
        for name, gradient in optimizer.views(optimizer.gradient).items():
            theirs.get_parameter(name).grad = gradient.clone()
        for one in (*references, optimizer):
            one.step()
    for name, weight in theirs.state_dict().items():
        error = (ours.state_dict()[name] - weight).norm() / (weight - first[name]).norm()
        assert error < (0.05 if hidden and weight.ndim == 2 else 1e-4), name  # theirs is bfloat16


@pytest.mark.parametrize("core", ["none", "lstm"])
def test_garbage_in_masked_rows_changes_nothing(core):
    results = []
    for garbage in (0.0, np.nan, 3e38):
        learner = learner_for(chaos(garbage=garbage), {"core": core}, minibatch_size=16)
        losses = advance(learner, 3)
        results.append(learner.model().weights | learner._normalizer.tensors() | vars(losses))
    assert_same_tensors(results[0], results[1])
    assert_same_tensors(results[0], results[2])


def test_a_hand_worked_rollout_bootstraps_by_its_flags():
    script = random_script(4, 1, ends=0)
    script.rewards[1:, 0] = 1, 2, 3, 4
    script.terminals[[1, 3]] = script.truncations[[2, 3]] = True
    settings = {"normalize_rewards": False, "gamma": 0.5, "horizon": 4}
    learner = learner_for(Scripted(script), **settings)
    with torch.no_grad():
        learner._network.value_head.weight.zero_()
        learner._network.value_head.bias.fill_(10)
    advance(learner, rates=STILL)
    assert learner._advantages.target[1:, 0].tolist() == pytest.approx([1, 7, 3, 9])


@pytest.mark.parametrize("core", ["none", "mingru"])
@pytest.mark.parametrize("live", [0, 1])
def test_one_live_sample_or_none_gives_a_finite_update(live, core):
    script = random_script(8, 3, live=0, ends=0, legal=0)
    script.masks[2, 1], script.terminals[5, 1] = live, True
    learner = learner_for(Scripted(script), {"core": core})
    assert np.isfinite(list(vars(advance(learner)).values())).all()
    assert all(np.isfinite(weight).all() for weight in learner.model().weights.values())
    assert learner.state()["optimizer.steps"] == live


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("field", ["rewards", "observations", "final_observations"])
def test_a_value_that_is_not_finite_stops_the_run_and_names_the_env(field, bad):
    script = random_script(8, 4, choices=(), ends=0)
    script.truncations[3, 2], getattr(script, field)[3, 2] = True, bad
    learner = learner_for(Scripted(script, low=[0], high=[1]))
    what = "reward" if field == "rewards" else "observation"
    with pytest.raises(puffer.EnvError, match=f"env 2 returned a NaN or infinite {what}"):
        learner.collect()


def test_a_gradient_that_is_not_finite_stops_the_run():
    script = random_script(8, 4)
    script.rewards[3] = 1e30
    learner = learner_for(Scripted(script), normalize_rewards=False)
    with pytest.raises(FloatingPointError, match="diverged"):
        advance(learner)
    assert all(np.isfinite(weight).all() for weight in learner.model().weights.values())


def test_the_count_of_steps_goes_on_past_float32s_last_whole_number():
    learner = learner_for(chaos())
    learner.load_state(learner.state() | {"optimizer.steps": np.array([2**24])}, same_envs=False)
    advance(learner)
    assert learner.state()["optimizer.steps"] == 2**24 + 1


def test_the_step_that_a_restarted_worker_lost_is_dropped():
    script = random_script(5, 2, ends=0)
    script.truncations[3, 1] = True
    learner = learner_for(Scripted(script, lost_step=3), horizon=5)
    advance(learner)
    assert learner._advantages.counts[1:].T.tolist() == [[1, 1, 1, 1, 1], [1, 1, 0, 1, 1]]


def test_batches_that_come_first_ready_lose_no_sample():
    with puffer.make(Counter, 4, num_workers=2, batch_size=2, first_ready=True) as envs:
        learner, steps, trained = learner_for(envs, {"core": "mingru"}), 0, 0
        for _ in range(5):
            steps += learner.collect().steps
            assert abs(learner.update(STILL).approx_kl) < 1e-7
            trained += learner._totals["samples"]
        assert steps - trained == len(learner.state()["torch.open.row"]) == 2


@pytest.mark.parametrize("core", ["none", "lstm", "mingru"])
def test_bfloat16_is_close_to_float32_but_not_the_same(core):
    losses = [
        advance(learner_for(chaos(action_space=MultiDiscrete([2, 2])), {"core": core}, precision=p))
        for p in ("float32", "bfloat16")
    ]
    assert losses[0].value_loss != losses[1].value_loss
    assert losses[0].value_loss == pytest.approx(losses[1].value_loss, rel=0.05)


def test_a_rollout_too_large_for_memory_is_refused_before_it_is_allocated():
    with pytest.raises(ValueError, match=r"65,536 rows by 16,000,000 steps.* bytes"):
        train_briefly("cartpole", learner="torch", num_envs=65_536, horizon=16_000_000)


def test_training_leaves_torchs_threads_and_random_stream_alone():
    before = torch.get_num_threads(), torch.get_rng_state().tolist()
    advance(learner_for(chaos(), {"core": "lstm"}, threads=before[0] + 1), rates=MOVING)
    assert (torch.get_num_threads(), torch.get_rng_state().tolist()) == before

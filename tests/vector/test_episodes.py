from functools import partial

from toy_envs import Counter


def counters(count, **kwargs):
    return [partial(Counter, env_id, **kwargs) for env_id in range(count)]


def test_four_episodes_give_twelve_transitions_and_none_spans_two(make):
    envs = make(counters(3))
    before, _ = envs.reset(seed=0)
    for t in range(12):
        episode, step = divmod(t, 3)
        after, rewards, terminals, truncations, _ = envs.step([0, 1, 0])
        ended = step == 2
        reached = envs.final_observations if ended else after
        assert before.tolist() == [[env, episode, step] for env in range(3)]
        assert reached.tolist() == [[env, episode, step + 1] for env in range(3)]
        assert rewards.tolist() == [step + 1] * 3
        assert terminals.tolist() == envs.env_resets.tolist() == [ended] * 3
        assert envs.masks.all() and not truncations.any()
        if ended:
            assert envs.episode_returns.tolist() == [6] * 3
            assert envs.episode_lengths.tolist() == [3] * 3
        before = after

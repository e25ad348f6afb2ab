"""A task that gets harder as the policy gets better: python examples/curriculum.py [STEPS]

The T-maze's corridor grows whenever most turns are right, so the cue must be kept for longer.
"""

import sys

import puffer

LONGEST = 40


def train(steps: int = 1_000_000) -> float:
    """The share of right turns in the longest corridor."""
    with puffer.make("tmaze", 64, env_kwargs={"length": 2}) as envs:
        changed_at = 0  # episodes

        def lengthen(progress: puffer.Progress) -> None:
            nonlocal changed_at
            length = envs.get_attr("length", 0)[0]
            is_known = progress.episodes > changed_at + 200  # the running mean is of this length
            if is_known and progress.episode_return > 0.9 and length < LONGEST:
                envs.set_attr("length", min(length + 4, LONGEST))
                changed_at = progress.episodes

        run = puffer.train(
            envs, total_timesteps=steps, sequence_length=64, callbacks=lengthen, out=False
        )
    return puffer.evaluate(run.policy, "tmaze", env_kwargs={"length": LONGEST}).mean_return


if __name__ == "__main__":
    print("right turns", train(*map(int, sys.argv[1:2])))

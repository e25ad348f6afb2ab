"""The torch learner on the CPU: its speed beside Y, a task that needs memory, and Atari.

python bench/torch_learner.py [speed] [memory] [atari]
"""

import resource
import sys

from yardstick import Timer, interleaved, yardstick

import puffer

# A 64 x 64 network, and one pass over each rollout.
CARTPOLE = {
    "policy": {"hidden_size": 64, "activation": "relu", "separate_value": False},
    "num_envs": 2048,
    "horizon": 64,
    "minibatch_size": 4096,
    "update_epochs": 1,
    "learning_rate": 0.003,
    "total_timesteps": 3_000_000,
}
TMAZE = {
    "num_envs": 256,
    "horizon": 32,
    "minibatch_size": 2048,
    "update_epochs": 2,
    "learning_rate": 0.01,
    "ent_coef": 0.01,
    "total_timesteps": 300_000,
    "eval_episodes": 1000,
}


def train(env: str, **settings: object):
    return puffer.train(env, learner="torch", device="cpu", out=False, **settings)


def training_timer(minibatch_size: int) -> Timer:
    def timer(seconds: float) -> float:
        changes = {"minibatch_size": minibatch_size, "total_timesteps": 10**10, "eval_episodes": 0}
        run = train("cartpole", callbacks=lambda now: now.seconds > seconds, **CARTPOLE | changes)
        return run.steps_per_second

    return timer


def speed() -> None:
    timers = {f"minibatch {size}": training_timer(size) for size in (512, 2048, 4096)}
    rates = interleaved({"Y": yardstick(), **timers}, seconds=0.4)
    for name in timers:
        print(f"cartpole, {name}: {rates[name]:,.0f} steps/s, {rates[name] / rates['Y']:.3f} Y")
    scores = [train("cartpole", seed=seed, **CARTPOLE).eval_return for seed in (101, 102, 103)]
    print(f"returns with minibatch {CARTPOLE['minibatch_size']}: {scores} (targets: 0.05 Y, 475)")


def memory() -> None:
    for core in ("none", "lstm", "mingru"):
        policy = {"core": core, "hidden_size": 32, "num_layers": 1, "separate_value": False}
        run = train("tmaze", seed=101, policy=policy, **TMAZE)
        print(f"tmaze, core {core}: return {run.eval_return:.2f} in {run.seconds:.1f} s")
    print("(a perfect policy gets 1, and one with no memory 0.5)")


def atari() -> None:
    seen = []
    run = train("ALE/Breakout-v5", total_timesteps=6144, eval_episodes=0, callbacks=seen.append)
    frames = max(seen[-1]._learner._buffers.data.values(), key=lambda array: array.nbytes)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"ALE/Breakout-v5: {run.steps_per_second:.0f} steps/s; the rollout's frames are "
        f"{frames.nbytes / 2**20:.0f} MiB of {frames.dtype}; the trainer peaks at {peak:.0f} MiB"
    )
    print("value loss by update:", *(f"{progress.losses.value_loss:.3f}" for progress in seen))


if __name__ == "__main__":
    for name in sys.argv[1:] or ("speed", "memory", "atari"):
        {"speed": speed, "memory": memory, "atari": atari}[name]()

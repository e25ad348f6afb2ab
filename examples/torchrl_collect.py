"""TorchRL collects from Ocean's CartPole: python examples/torchrl_collect.py [STEPS]"""

import sys

from torchrl.collectors import Collector
from torchrl.envs import GymWrapper

import puffer

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 65_536
# TorchRL resets finished envs itself.
envs = puffer.to_gymnasium(puffer.make("cartpole", num_envs=256), autoreset_mode="disabled")
collector = Collector(
    GymWrapper(envs, categorical_action_encoding=True),
    policy=None,  # random actions
    frames_per_batch=256 * 32,
    total_frames=steps,
)
collector.set_seed(0)
rewards = episodes = 0
for batch in collector:
    rewards += batch["next", "reward"].sum().item()
    episodes += batch["next", "done"].sum().item()
collector.shutdown()
print(f"reward for each finished episode: {rewards / episodes:.1f}")

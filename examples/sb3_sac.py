"""Stable-Baselines3's SAC on a Gymnasium env, in workers: python examples/sb3_sac.py [STEPS]"""

import sys

from stable_baselines3 import SAC
from stable_baselines3.common.evaluation import evaluate_policy

import puffer

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 16_000
envs = puffer.to_sb3(puffer.make("Pendulum-v1", num_envs=8, num_workers=2))
model = SAC(
    "MlpPolicy",
    envs,
    learning_rate=3e-3,
    gamma=0.98,
    tau=0.03,
    policy_kwargs={"net_arch": [64, 64]},
    seed=0,
    device="cpu",
)
model.learn(steps)
mean, _ = evaluate_policy(model, envs, n_eval_episodes=8)
envs.close()
print(f"mean return: {mean:.1f}")

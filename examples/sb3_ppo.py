"""Stable-Baselines3's PPO on Ocean's CartPole: python examples/sb3_ppo.py [STEPS]"""

import sys

from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy

import puffer

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 60_000
envs = puffer.to_sb3(puffer.make("cartpole", num_envs=64))
model = PPO(
    "MlpPolicy",
    envs,
    n_steps=32,
    batch_size=256,
    learning_rate=2e-3,
    gamma=0.98,
    gae_lambda=0.8,
    seed=0,
    device="cpu",
)
model.learn(steps)
mean, _ = evaluate_policy(model, envs, n_eval_episodes=64)
envs.close()
print(f"mean return: {mean:.1f}")

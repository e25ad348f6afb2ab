"""Stable-Baselines3's DQN on Ocean's CartPole: python examples/sb3_dqn.py [STEPS]"""

import sys

from stable_baselines3 import DQN
from stable_baselines3.common.evaluation import evaluate_policy

import puffer

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 40_000
envs = puffer.to_sb3(puffer.make("cartpole", num_envs=16))
model = DQN(
    "MlpPolicy",
    envs,
    learning_rate=2e-3,
    gamma=0.98,
    n_steps=4,
    batch_size=128,
    train_freq=1,
    target_update_interval=640,
    exploration_fraction=0.3,
    seed=0,
    device="cpu",
)
model.learn(steps)
mean, _ = evaluate_policy(model, envs, n_eval_episodes=16)
envs.close()
print(f"mean return: {mean:.1f}")

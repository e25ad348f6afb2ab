"""RLlib's PPO on Ocean's CartPole: python examples/rllib_ppo.py [STEPS]

Unless this process is connected to a cluster, RLlib starts Ray on its defaults. docs/scaling.md
says what Ray then contacts.
"""

import sys

from ray.rllib.algorithms.ppo import PPOConfig

import puffer  # noqa: F401  (it registers puffer/NAME-v0 with Gymnasium)

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 30_000
algorithm = (
    PPOConfig()
    .environment("puffer/cartpole-v0")
    .env_runners(num_env_runners=0, num_envs_per_env_runner=8)
    .training(train_batch_size_per_learner=1000, minibatch_size=250, num_epochs=8, lr=2e-3)
    .rl_module(model_config={"fcnet_hiddens": [32, 32]})
    .reporting(metrics_num_episodes_for_smoothing=20)
    .debugging(seed=0)
    .build_algo()
)
for _ in range(-(-steps // 1000)):
    result = algorithm.train()
algorithm.stop()
print(f"mean return: {result['env_runners']['episode_return_mean']:.1f}")

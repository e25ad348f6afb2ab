"""The learning algorithms, a folder each."""

# For each algorithm's name and each learner that it has: the `Algorithm`, as "module:Class".
# It is imported only when chosen, so that a run on the native learner never loads torch.
_PPO = {
    "native": "puffer.algorithms.ppo.native:NativePpo",
    "torch": "puffer.algorithms.ppo.torch:TorchPpo",
}
_OFF_POLICY = {"native": "puffer.algorithms.off_policy.native:NativeOffPolicy"}
_TD3 = _OFF_POLICY | {"torch": "puffer.algorithms.td3.torch:TorchTd3"}
ALGORITHMS = {
    "ppo": _PPO,
    "a2c": _PPO,
    "dqn": _OFF_POLICY | {"torch": "puffer.algorithms.dqn.torch:TorchDqn"},
    "ddpg": _TD3,
    "td3": _TD3,
    "sac": _OFF_POLICY | {"torch": "puffer.algorithms.sac.torch:TorchSac"},
}

"""The learning algorithms, a folder each."""

# For each algorithm's name and each learner that it has: the `Algorithm`, as "module:Class".
# It is imported only when chosen, so that a run on the native learner never loads torch.
ALGORITHMS = {
    "ppo": {
        "native": "puffer.algorithms.ppo.native:NativePpo",
        "torch": "puffer.algorithms.ppo.torch:TorchPpo",
    },
}

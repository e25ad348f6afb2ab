"""PPO: settings, the loop, the learners, policies and checkpoints."""

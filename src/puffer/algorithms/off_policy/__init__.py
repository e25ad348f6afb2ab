"""What DQN, TD3 and SAC share. In C all three are one agent; in torch each has its own folder."""

"""The training loop, and what both learners share."""

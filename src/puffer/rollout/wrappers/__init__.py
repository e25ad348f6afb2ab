"""The batch-level wrappers that training puts around an engine."""

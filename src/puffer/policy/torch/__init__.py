"""Networks in torch, with their action distributions and optimizers."""

"""Rollouts in torch, on a CPU or a GPU.

Their tensors never move, and nothing that works on them reads a value back, so that rollouts and
updates can be CUDA graphs. The host reads once after each, through `gpu.fetch`.
"""

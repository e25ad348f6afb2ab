#!/usr/bin/env bash
# Builds, runs the tests that need a GPU, and times envs and training on it. It uses no network.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

python=${PYTHON:-.venv/bin/python}
export PYTHONPATH="$PWD/src"
fail() { echo "error: $1" >&2; exit 2; }

"$python" -c 'import torch, pytest, cuda.core' ||
    fail "run ./build.sh --cu --test first, or set \$PYTHON to an interpreter that has those packages"
"$python" -c 'import sys, torch; sys.exit(not torch.cuda.is_available())' ||
    fail "torch finds no GPU; see ./puffer doctor"

"$python" setup.py --quiet build_ext --inplace
"$python" -m puffer doctor
status=0 # the timings are worth having even if a test fails
"$python" -m pytest -q -m gpu tests/ocean/test_cuda.py tests/algorithms/ppo/test_torch_gpu.py || status=1
"$python" bench/gpu.py || status=1
exit $status

#!/usr/bin/env bash
# Builds, runs the tests that need a GPU, and times envs and training on it. See docs/gpu.md.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
python=$root/.venv/bin/python
[[ -x $python ]] || python=python3
PYTHONPATH="$root/src:$root${PYTHONPATH:+:$PYTHONPATH}" exec "${PYTHON:-$python}" -P -m bench.gpu "$@"

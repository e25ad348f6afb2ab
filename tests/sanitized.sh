#!/usr/bin/env bash
# Builds the C again under ASan and UBSan, and runs the tests that exercise it on that build.
set -euo pipefail
cd "$(dirname "$0")/.."

out=$PWD/build/sanitized
flags="-O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
CFLAGS=$flags python setup.py --quiet build --build-lib "$out/lib" --build-temp "$out/temp" >/dev/null

# Python itself is not built with ASan, so the runtime must be loaded before it.
runtime=$(${CC:-cc} -print-file-name=libasan.so)
if ${CC:-cc} --version | grep -q clang; then
    runtime=$(${CC:-cc} -print-file-name="libclang_rt.asan-$(uname -m).so")
fi
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc
LD_PRELOAD=$runtime PYTHONPATH=$out/lib exec pytest -q -n logical --maxprocesses 4 --capture=sys \
    -m 'not no_sanitizer' "$@" tests/test_actions.py tests/ocean tests/training/test_native_rollouts.py

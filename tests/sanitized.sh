#!/usr/bin/env bash
# Builds the C again under ASan and UBSan, and runs the tests that exercise it on that build.
# With --build it only builds; other arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

out=$PWD/build/sanitized
# -O1 is slow to compile with these checks, and -O0 slow to run.
flags="-Og -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
CFLAGS=$flags python setup.py --quiet build --build-lib "$out/lib" --build-temp "$out/temp" >/dev/null
if [[ ${1:-} == --build ]]; then exit; fi

tests=(
    tests/core/test_actions.py tests/ocean tests/checks/test_conformance.py tests/native
    tests/rollout/native tests/algorithms/ppo/test_native_*.py
    tests/compiler tests/vector/compiled/test_{fallback,mujoco}.py
)
if [[ " $* " == *" --exhaustive "* ]]; then # most of their time goes to compiling
    tests+=(tests/vector/compiled/test_{engine,snapshots,compiled_agents}.py)
fi
# Python itself is not built with ASan, so the runtime must be loaded before it.
runtime=$(${CC:-cc} -print-file-name=libasan.so)
if ${CC:-cc} --version | grep -q clang; then
    runtime=$(${CC:-cc} -print-file-name="libclang_rt.asan-$(uname -m).so")
fi
export CC="env -u LD_PRELOAD ${CC:-cc}" # tests compile envs, and ASan would slow the compiler
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc
export SANITIZER_FLAGS=$flags # for the C that the compiler generates
LD_PRELOAD=$runtime PYTHONPATH=$out/lib exec pytest --capture=sys \
    -m 'not no_sanitizer' "$@" "${tests[@]}"

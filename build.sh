#!/usr/bin/env bash
# Makes .venv and builds Puffer in it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

usage="usage: ./build.sh [NAME] [--cu] | --test | --coverage

  (nothing)    make .venv, and build whatever has changed
  NAME         build just that env
  --cu         also install torch and NVRTC; with NAME, compile that env for CUDA
  --test       install the test tools and run the checks and the tests
  --coverage   run the tests with line tracing, and require 90% of the Python lines

\$PYTHON and \$CC choose the interpreter and the compiler; \$CFLAGS adds flags."
python=.venv/bin/python
TESTED_TORCH=torch==2.13.0
IN_PARALLEL=(-q -n logical --maxprocesses 4 --dist worksteal)

fail() { echo "error: $1" >&2; exit 2; }
say() { echo "== [$SECONDS s] $1" >&2; }
pip_install() { "$python" -m pip install --quiet --disable-pip-version-check "$@"; }
runs() { "$python" -c "$1" 2>/dev/null; }
has() { runs "import importlib.util as u; assert u.find_spec('$1')"; }

find_python() {
    local candidate
    for candidate in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11 python}; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    fail "Puffer needs Python 3.11 or later; install it, or set \$PYTHON to its path"
}

make_venv() {
    local base
    base=$(find_python)
    "$base" -P src/puffer/ocean/compile.py || exit 2 # says what to install if it cannot compile
    say "making .venv"
    "$base" -m venv --clear .venv || {
        rm -rf .venv
        fail "cannot make a virtual environment; on Debian or Ubuntu: sudo apt install python3-venv"
    }
}

# Installs the dependencies, with those of the extras in $1, and builds everything afresh.
install() {
    say "installing dependencies and building"
    local requirements
    requirements=$("$python" -c 'import tomllib
print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"])')
    # shellcheck disable=SC2086
    pip_install $requirements
    pip_install --no-build-isolation --editable ".${1:+[$1]}"
    touch .venv/installed
}

install_test_tools() {
    say "installing the test tools"
    if has torch; then TESTED_TORCH=torch; fi
    "$python" tests/install_tools.py "$TESTED_TORCH"
}

build_strictly() {
    say "building, with warnings as errors"
    CFLAGS="${CFLAGS:-} -Werror" pip_install --no-build-isolation --no-deps --editable .
    touch .venv/installed
}

# mypy and the sanitizers' build run in the background, on the cores that other stages leave idle.
run_checks() {
    say "formatting, lint, types and imports"
    ruff check
    ruff format --check
    lint-imports
    find csrc ocean tests/native tests/portability -name '*.[ch]' -exec clang-format --dry-run --Werror {} +
    wait "$type_check"
    say "tests"
    if [[ $(uname) != Linux ]]; then # the sanitizers are loaded in a way that only Linux has
        pytest "${IN_PARALLEL[@]}"
        return
    fi
    nice tests/sanitized.sh --build &
    local sanitized_build=$!
    pytest "${IN_PARALLEL[@]}"
    wait "$sanitized_build"
    say "tests under AddressSanitizer and UndefinedBehaviorSanitizer"
    tests/sanitized.sh "${IN_PARALLEL[@]}"
}

measure_coverage() {
    say "tests, with line tracing"
    coverage erase
    coverage run -m pytest "${IN_PARALLEL[@]}"
    coverage combine --quiet
    coverage report
}

name='' cuda='' test=''
for argument in "$@"; do
    case $argument in
    --test) test=run_checks ;;
    --coverage) test=measure_coverage ;;
    --cu) cuda=1 ;;
    -h | --help) echo "$usage" && exit ;;
    -*) fail "unknown option $argument"$'\n'"$usage" ;;
    *) [[ -f ocean/$argument/$argument.h ]] && name=$argument ||
        fail "unknown env $argument; choose from $(cd ocean && echo *)" ;;
    esac
done

mkdir -p build
exec 9>build/lock # two first runs at once take turns
if command -v flock >/dev/null; then flock 9; fi
touch build/began

if has pip; then
    "$python" -P src/puffer/ocean/compile.py || exit 2
else
    make_venv
fi

extras=''
if [[ $cuda ]] || nvidia-smi -L >/dev/null 2>&1; then extras=cuda; fi
if [[ $extras ]] && ! has torch; then pip_install "$TESTED_TORCH"; fi
if [[ $extras ]] && runs 'import torch; assert torch.version.cuda.startswith("12.")'; then extras=cuda12; fi
if [[ $test ]]; then
    export PATH="$PWD/.venv/bin:$PATH"
    unset PYTHONDONTWRITEBYTECODE # the tools are installed without bytecode
    trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
    install_test_tools # which include the extra for CUDA
    if [[ $test == run_checks ]]; then
        mypy 9>&- &
        type_check=$!
    fi
    build_strictly
elif [[ ! .venv/installed -nt pyproject.toml ]] || { [[ $extras ]] && ! runs 'import cuda.core'; }; then
    install "$extras"
else
    PUFFER_BUILD_ENV=$name "$python" setup.py --quiet build_ext --inplace
fi
"$python" -m compileall -q src # $PYTHONDONTWRITEBYTECODE would make every start do this
# ./puffer compares the sources with this, so one edited during the build still counts as newer.
if [[ ! $name ]]; then mv build/began .venv/built; fi
exec 9>&-

if [[ $name && $cuda ]]; then "$python" -m puffer.ocean.cuda "$name"; fi
if [[ $test ]]; then
    "$test"
    say "passed"
fi

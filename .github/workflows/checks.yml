name: Checks and wheels

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    strategy:
      fail-fast: false
      matrix:
        option: [--test, --coverage]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      # Ubuntu refuses the namespaces in which the tests of Ray and W&B must run.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: ./build.sh ${{ matrix.option }}
        env:
          PUFFER_NEEDS_NAMESPACES: "1"
      - run: .venv/bin/pytest -q -n logical --exhaustive -m exhaustive
        if: matrix.option == '--test'

  toolchains:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: |
          sudo apt-get update
          sudo apt-get install --yes clang qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
      - run: ./build.sh && .venv/bin/python tests/install_tools.py
      - run: tests/portability/run clang -n logical
      - run: tests/portability/run toolchains
      - run: tests/portability/run old-cpu

  dependencies:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { part: oldest, python: "3.11" }
          - { part: newest, python: "3.14" }
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      # Ubuntu refuses the namespaces in which the tests of Ray and W&B must run.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: tests/portability/run ${{ matrix.part }} -n logical
        env:
          PUFFER_NEEDS_NAMESPACES: "1"

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install "cibuildwheel>=4.4,<5"
      - run: python -m cibuildwheel --output-dir dist
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-${{ matrix.os }}
          path: dist/*.whl

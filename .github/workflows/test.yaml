name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  make:
    name: make ${{ matrix.target }}, Python ${{ matrix.python }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target: [test, test-browser, test-compose, test-faults, test-interop, test-packaging, test-slow, test-speech]
        python: ["3.11"]
        include:
          - {target: test, python: "3.13"}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          # Packaging tries both. The last is the default.
          python-version: |
            3.13
            3.11
      - uses: actions/setup-node@v5
        if: matrix.target == 'test-interop'
        with:
          node-version: 22
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: models-${{ matrix.target }}-${{ hashFiles('uv.lock') }}
      - run: make ${{ matrix.target }} PYTHON=python${{ matrix.python }}

"""`python -m tests.bench [NAME...]` runs the benchmarks one after another, so that none disturbs the next."""

import sys
from importlib import import_module

BENCHMARKS = (
    "voice",
    "pipeline",
    "ingest",
    "phone",
    "reading",
    "meaning",
    "meaning_at_scale",
    "interfaces",
    "archive",
    "starting",
)

names = sys.argv[1:] or BENCHMARKS
if unknown := set(names) - set(BENCHMARKS):
    sys.exit(f"There is no benchmark called {unknown.pop()}. Choose from: {', '.join(BENCHMARKS)}.")
for name in names:
    print(f"\n# {name}", flush=True)
    import_module(f"tests.bench.{name}").main()

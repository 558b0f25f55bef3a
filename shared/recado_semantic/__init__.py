"""Search by meaning: a small local embedding model, and the ranking built on it. See docs/search.md.

Services import only `client`. The rest needs NumPy and ONNX Runtime, and runs in processes that end when idle.
"""

"""NVIDIA's Parakeet TDT 0.6B v3 (CC BY 4.0) on ONNX Runtime: the default for Portuguese and English on a CPU."""

"""Whisper, from a faster-whisper model: on ONNX Runtime for a CPU, and on CTranslate2 for a GPU."""

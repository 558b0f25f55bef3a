"""Whisper's network on ONNX Runtime, from the weights of a faster-whisper model.

CTranslate2 rearranges every matrix again for each token that it writes on most CPUs. ONNX Runtime does it once, which
makes writing about three times faster. `weights` reads the model, `graph` restates it, and `network` runs it.
"""

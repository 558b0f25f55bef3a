"""Convert OpenAI's checkpoint (safetensors) to an int8 faster-whisper folder, without torch."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from safetensors.numpy import load_file
from tokenizers import Tokenizer

Weights = dict[str, np.ndarray]


def fill(spec: Any, weights: Weights, *names: str) -> None:
    """Set a linear or convolution layer, stacking several. Key projections have no bias."""
    parts = [weights[f"{name}.weight"] for name in names]
    zeros = np.zeros(len(parts[0]), parts[0].dtype)
    spec.weight = np.concatenate(parts)
    spec.bias = np.concatenate([weights.get(f"{name}.bias", zeros) for name in names])


def fill_norm(spec: Any, weights: Weights, name: str) -> None:
    spec.gamma, spec.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]


def fill_attention(spec: Any, weights: Weights, name: str, *groups: str) -> None:
    """Each group names the projections that CTranslate2 fuses into one matrix."""
    for linear, group in zip(spec.linear, groups, strict=True):
        fill(linear, weights, *(f"{name}.{part}_proj" for part in group.split()))
    fill_norm(spec.layer_norm, weights, f"{name}_layer_norm")


def fill_stack(spec: Any, weights: Weights, name: str) -> None:
    spec.position_encodings.encodings = weights[f"{name}.embed_positions.weight"]
    fill_norm(spec.layer_norm, weights, f"{name}.layer_norm")
    for index, layer in enumerate(spec.layer):
        at = f"{name}.layers.{index}"
        fill_attention(layer.self_attention, weights, f"{at}.self_attn", "q k v", "out")
        if hasattr(layer, "attention"):
            fill_attention(layer.attention, weights, f"{at}.encoder_attn", "q", "k v", "out")
        fill(layer.ffn.linear_0, weights, f"{at}.fc1")
        fill(layer.ffn.linear_1, weights, f"{at}.fc2")
        fill_norm(layer.ffn.layer_norm, weights, f"{at}.final_layer_norm")


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    generation = json.loads((source / "generation_config.json").read_bytes())
    weights = load_file(source / "model.safetensors")

    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    fill(spec.encoder.conv1, weights, "model.encoder.conv1")
    fill(spec.encoder.conv2, weights, "model.encoder.conv2")
    fill_stack(spec.encoder, weights, "model.encoder")
    fill_stack(spec.decoder, weights, "model.decoder")
    spec.decoder.embeddings.weight = weights["model.decoder.embed_tokens.weight"]
    spec.decoder.projection.weight = spec.decoder.embeddings.weight

    vocabulary = Tokenizer.from_file(str(source / "tokenizer.json")).get_vocab()
    tokens = sorted(vocabulary, key=vocabulary.__getitem__)
    tokens += [f"<|{i * 0.02:.2f}|>" for i in range(config["vocab_size"] - len(tokens))]
    spec.register_vocabulary(tokens)
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation.get("alignment_heads", [])
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())

    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(target))
    # Without a tokenizer beside the model, faster-whisper downloads one at every load.
    for name in ("tokenizer.json", "preprocessor_config.json"):
        shutil.copyfile(source / name, target / name)

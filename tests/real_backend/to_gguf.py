"""Downloads SmolLM2-135M-Instruct, and writes it as the GGUF file that llama.cpp reads.

Usage: to_gguf.py FILE. llama.cpp's own converter is in none of its packages, and needs PyTorch.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import ml_dtypes  # noqa: F401  It teaches NumPy the weights' type, bfloat16.
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")


def add_dimensions(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer, folder):
    added = json.loads((folder / "tokenizer.json").read_bytes())["added_tokens"]
    tokens, _, kinds = map(list, zip(*gguf.BpeVocab(folder).all_tokens(), strict=True))
    for token in added:
        kinds[token["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def add_weights(writer, folder, config):
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, weights in load_file(folder / "model.safetensors").items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Transformers rotates the two halves of a head, and llama.cpp neighbouring rows.
            halves = weights.reshape(-1, 2, head_size // 2, config["hidden_size"])
            weights = halves.transpose(0, 2, 1, 3).reshape(weights.shape)
        precision = "float32" if weights.ndim == 1 else "float16"
        writer.add_tensor(names.get_name(name, [".weight"]), weights.astype(precision))


def main(target):
    with TemporaryDirectory(dir=target.parent) as scratch:
        folder = Path(scratch)
        for name in FILES:
            hf_hub_download(MODEL, name, local_dir=folder)
        config = json.loads((folder / "config.json").read_bytes())
        writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
        add_dimensions(writer, config)
        add_tokenizer(writer, folder)
        add_weights(writer, folder, config)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        (folder / "model.gguf").rename(target)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

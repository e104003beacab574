"""Downloads a small Llama-shaped model, and writes it as llama.cpp reads it.

Usage, in the venv of local_model.lock: python to_gguf.py NAME FILE
"""

import json
import sys
from pathlib import Path

import gguf  # pants: no-infer-dep
import ml_dtypes  # noqa: F401 (it teaches numpy the weights' type)  # pants: no-infer-dep
from huggingface_hub import hf_hub_download  # pants: no-infer-dep
from safetensors.numpy import load_file  # pants: no-infer-dep

name, target = sys.argv[1:]
config, tokenizer, settings = (
    json.loads(Path(hf_hub_download(name, f"{file}.json")).read_bytes())
    for file in ("config", "tokenizer", "tokenizer_config")
)
heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
writer = gguf.GGUFWriter(target, "llama")
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(heads["q_proj"])
writer.add_head_count_kv(heads["k_proj"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])

vocabulary, special = tokenizer["model"]["vocab"], {t["id"] for t in tokenizer["added_tokens"]}
kinds = (gguf.TokenType.NORMAL, gguf.TokenType.CONTROL)
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
writer.add_token_types([kinds[at in special] for at in range(len(vocabulary))])
merges = tokenizer["model"]["merges"]
writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_add_bos_token(False)
writer.add_chat_template(settings["chat_template"])

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for key, stored in load_file(hf_hub_download(name, "model.safetensors")).items():
    weights, own = stored.astype("float32"), names.get_name(key, try_suffixes=(".weight",))
    # llama.cpp rotates neighbouring rows of a head, where the original rotates its two halves.
    if count := heads.get(key.split(".")[-2]):
        halves = weights.reshape(count, 2, -1, weights.shape[1])
        weights = halves.swapaxes(1, 2).reshape(weights.shape)
    if weights.ndim == 1:
        writer.add_tensor(own, weights)
    else:
        kind = gguf.GGMLQuantizationType.Q8_0
        writer.add_tensor(own, gguf.quantize(weights, kind), raw_dtype=kind)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()

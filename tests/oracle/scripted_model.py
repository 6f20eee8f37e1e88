"""A tiny byte-level tokenizer, and a Llama model whose replies are known in advance."""

import json
from itertools import pairwise

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

CONTROL = ["<|begin|>", "<|end|>", "<|turn|>"]
TEMPLATE = (
    "{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)
VOCABULARY = 261  # odd on purpose
REPLY = "Hi, café!"
ESCAPES = "X\x1b[J\u009b\x07Y"
SCRIPTS = (f"\n{REPLY}<|end|>", f"?{ESCAPES}<|end|>", "01234567890")


def byte_spelling(word):
    return pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False).pre_tokenize_str(word)[0][0]


def write_tokenizer(folder, add_bos=False, added=(), control=(), end=CONTROL[1], words=()):
    """No merge leads to `words`, so only a model writes them."""
    spellings = [*CONTROL, *sorted(pre_tokenizers.ByteLevel.alphabet()), "th", "the", *map(byte_spelling, words)]
    vocabulary = {spelling: index for index, spelling in enumerate(spellings)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [("t", "h"), ("th", "e")]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([*CONTROL, *control])
    tokenizer.add_tokens(list(added))
    if add_bos:
        tokenizer.post_processor = processors.TemplateProcessing("<|begin|> $A", special_tokens=[("<|begin|>", 0)])
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"bos_token": CONTROL[0], "eos_token": end, "chat_template": TEMPLATE}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return tokenizer


def write_scripted_model(folder, scripts=SCRIPTS, **tokens):
    """Each token decides the next, since the embedding is one-hot and the layer adds nothing.

    A newline, which ends every chat prompt, leads to REPLY and the end token, and "?" leads to ESCAPES. Digits count
    on for ever. After "~", and after any token with no script, all tokens are equally likely. A script is a text, or a
    list of single tokens.
    """
    tokenizer = write_tokenizer(folder, **tokens)
    vocabulary, width = tokenizer.get_vocab_size(), 288
    successor = np.zeros((vocabulary, width), np.float32)
    for script in scripts:
        listed = isinstance(script, list)
        ids = (
            [tokenizer.token_to_id(byte_spelling(word)) for word in script] if listed else tokenizer.encode(script).ids
        )
        for token, following in pairwise(ids):
            assert not successor[:, token].any()
            successor[following, token] = 10
    shapes = {
        "self_attn.q_proj": (64, width),
        "self_attn.k_proj": (64, width),
        "self_attn.v_proj": (64, width),
        "self_attn.o_proj": (width, 64),
        "mlp.gate_proj": (64, width),
        "mlp.up_proj": (64, width),
        "mlp.down_proj": (width, 64),
        "input_layernorm": width,
        "post_attention_layernorm": width,
    }
    tensors = {f"model.layers.0.{name}.weight": np.zeros(shape, np.float32) for name, shape in shapes.items()}
    tensors["model.embed_tokens.weight"] = np.eye(vocabulary, width, dtype=np.float32)
    tensors["model.norm.weight"] = np.ones(width, np.float32)
    tensors["lm_head.weight"] = successor
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "vocab_size": vocabulary,
        "hidden_size": width,
        "intermediate_size": 64,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "head_dim": 64,
        "max_position_embeddings": 16384,
        "rms_norm_eps": 1e-5,
        "tie_word_embeddings": False,
        "bos_token_id": 0,
        "eos_token_id": tokenizer.token_to_id(tokens.get("end", CONTROL[1])),
    }
    (folder / "config.json").write_text(json.dumps(config))
    return folder

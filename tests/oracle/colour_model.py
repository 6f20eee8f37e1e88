"""A tiny SmolVLM that names the colour at the top left of its pictures: "red" or "blue", and else "nothing".

`python colour_model.py FOLDER` writes it to `colours/`, and as `gguf/colours-F32.gguf` with its mmproj.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import load_file, save_file
from scripted_model import TEMPLATE, write_scripted_model
from tokenizers import Tokenizer

SIDE, PATCH, WIDTH = 16, 8, 32
SEEN, GATHERED = 286, 287  # columns that no token uses: of a picture's row, and their mean over the prompt
ENCODER = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 1}
LAYER = {
    "layer_norm1": "ln1",
    "layer_norm2": "ln2",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.out_proj": "attn_out",
    "mlp.fc1": "ffn_up",
    "mlp.fc2": "ffn_down",
}


def encoder_tensors(text_width):
    """By their names in a folder and an mmproj. A patch's first value is red less blue; the layer adds nothing."""
    patches = np.zeros((WIDTH, 3, PATCH, PATCH))
    patches[0, 0], patches[0, 2] = 1, -1
    projection = np.zeros((text_width, 4 * WIDTH))
    projection[SEEN, 0] = 1
    tensors = [
        ("embeddings.patch_embedding.weight", "patch_embd.weight", patches),
        ("embeddings.patch_embedding.bias", "patch_embd.bias", np.zeros(WIDTH)),
        ("embeddings.position_embedding.weight", "position_embd.weight", np.zeros((4, WIDTH))),
        ("post_layernorm.weight", "post_ln.weight", np.ones(WIDTH)),
        ("post_layernorm.bias", "post_ln.bias", np.zeros(WIDTH)),
    ]
    for ours, theirs in LAYER.items():
        for kind, shape in (("weight", WIDTH if "norm" in ours else (WIDTH, WIDTH)), ("bias", WIDTH)):
            tensors.append((f"encoder.layers.0.{ours}.{kind}", f"blk.0.{theirs}.{kind}", np.zeros(shape)))
    named = [(f"model.vision_model.{ours}", f"v.{theirs}", values) for ours, theirs, values in tensors]
    named.append(("model.connector.modality_projection.proj.weight", "mm.model.fc.weight", projection))
    return [(ours, theirs, values.astype(np.float32)) for ours, theirs, values in named]


def write_folder(folder):
    """Returns the decoder's config and tensors, and the tokenizer."""
    words = ["nothing", "red", "blue"]
    scripts = [["\n", "nothing"], *([word, "<|end|>"] for word in words)]
    write_scripted_model(folder, scripts, words=words, control=["<image>", "<fake_token_around_image>", "<global-img>"])
    tokenizer, tensors = Tokenizer.from_file(str(folder / "tokenizer.json")), load_file(folder / "model.safetensors")
    tensors["model.layers.0.input_layernorm.weight"][SEEN] = 1
    tensors["model.layers.0.self_attn.v_proj.weight"][0, SEEN] = 1
    tensors["model.layers.0.self_attn.o_proj.weight"][GATHERED, 0] = 1
    tensors["lm_head.weight"][tokenizer.token_to_id("<|end|>")] *= 10
    for word, sign in (("red", 1), ("blue", -1)):
        row = tensors["lm_head.weight"][tokenizer.token_to_id(word)]
        row[tokenizer.encode("\n").ids[0]], row[GATHERED] = 9.5, 15 * sign
    config = json.loads((folder / "config.json").read_text())
    whole = {name.replace("model.", "model.text_model."): values for name, values in tensors.items()}
    whole |= {name: values for name, _, values in encoder_tensors(config["hidden_size"])}
    save_file(whole, folder / "model.safetensors", {"format": "pt"})
    vision = ENCODER | {"image_size": SIDE, "patch_size": PATCH}
    outer = {"model_type": "idefics3", "text_config": config, "vision_config": vision, "tie_word_embeddings": False}
    (folder / "config.json").write_text(json.dumps(outer))
    processor = {"size": {"longest_edge": SIDE}, "max_image_size": {"longest_edge": SIDE}}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return config, tensors, tokenizer


def finish(writer, tensors):
    for name, values in tensors:
        writer.add_tensor(name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_gguf(path, config, tensors, tokenizer):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(1)
    writer.add_context_length(2048)
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(1)
    writer.add_key_length(config["head_dim"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    ids = range(config["vocab_size"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list([tokenizer.id_to_token(token) for token in ids])
    writer.add_token_types([3 if token in tokenizer.get_added_tokens_decoder() else 1 for token in ids])
    writer.add_token_merges(["t h", "th e"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(TEMPLATE)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 1)
    finish(writer, ((names.get_name(name, (".weight",)), values) for name, values in tensors.items()))


def write_mmproj(path, text_width, projector="idefics3"):
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(projector)
    writer.add_vision_image_size(SIDE)
    writer.add_vision_preproc_image_size(SIDE)
    writer.add_vision_patch_size(PATCH)
    writer.add_vision_embedding_length(WIDTH)
    writer.add_vision_feed_forward_length(WIDTH)
    writer.add_vision_block_count(1)
    writer.add_vision_head_count(1)
    writer.add_vision_projector_scale_factor(2)
    writer.add_vision_use_gelu(True)
    finish(writer, ((name, values) for _, name, values in encoder_tensors(text_width)))


def write_colour_models(place):
    for name in ("colours", "gguf"):
        (place / name).mkdir(parents=True)
    config, tensors, tokenizer = write_folder(place / "colours")
    write_gguf(place / "gguf/colours-F32.gguf", config, tensors, tokenizer)
    write_mmproj(place / "gguf/mmproj-F32.gguf", config["hidden_size"])
    return place


def write_pictures(place):
    """Each is red at its top left as a viewer shows it, and blue elsewhere; `blue.png` is blue all over."""
    from picture_files import Image, saved, turned

    picture = Image.new("RGB", (64, 48), "blue")
    (place / "blue.png").write_bytes(saved(picture))
    picture.paste("red", (0, 0, 32, 24))
    (place / "red.png").write_bytes(saved(picture))
    for kind in ("JPEG", "PNG", "WEBP"):
        (place / f"turned.{kind.lower()}").write_bytes(saved(picture.rotate(90, expand=True), kind, exif=turned(6)))
    (place / "cmyk.jpeg").write_bytes(saved(picture.convert("CMYK"), "JPEG"))
    (place / "damaged.png").write_bytes(saved(picture)[:60])


if __name__ == "__main__":
    write_pictures(write_colour_models(Path(sys.argv[1])))

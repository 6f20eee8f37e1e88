"""A small seeded model of each family that sees: in transformers, as a folder, and as a GGUF twin with its mmproj."""

import re
from dataclasses import dataclass
from pathlib import Path

import architectures
import gguf
import gguf_convert
import hybrid_convert
import numpy as np
import test_hybrid_models
import torch
from safetensors.torch import load_file, save_file
from scripted_model import VOCABULARY, write_tokenizer
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText
from transformers.models.gemma3.image_processing_pil_gemma3 import Gemma3ImageProcessorPil
from transformers.models.gemma4.image_processing_pil_gemma4 import Gemma4ImageProcessorPil
from transformers.models.idefics3.image_processing_pil_idefics3 import Idefics3ImageProcessorPil
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import Qwen2VLImageProcessorPil

PLACEHOLDER = 2  # a control token, which no text has
LEVELS = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.3, 0.5, 0.7]}
# Like the large ones, its heads are no multiple of 16, and its patches no multiple of 8 values.
SIGLIP = {"hidden_size": 48, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 6}
QWEN = {
    "hidden_size": 48,
    "intermediate_size": 64,
    "depth": 3,
    "num_heads": 2,
    "patch_size": 4,
    "out_hidden_size": 64,
    "num_position_embeddings": 36,
}
GEMMA4 = SIGLIP | {"head_dim": 24, "num_key_value_heads": 2, "patch_size": 4, "position_embedding_size": 40}
UNIFIED = {"patch_size": 4, "mm_embed_dim": 48, "output_proj_dims": 48, "mm_posemb_size": 9}
GRID_ROPE = architectures.PLAIN | {"mrope_section": [6, 5, 5], "mrope_interleaved": True}
# llama.cpp needs these as tokens.
TILE_MARKERS = ["<fake_token_around_image>", "<global-img>", "<row_1_col_1>", "\n\n"]
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 96}


@dataclass
class Family:
    model_type: str
    projector: str
    vision: dict
    sizes: list  # of views, as (width, height)
    outer: dict | None = None


QWEN_SIZES = [(56, 24), (16, 48), (8, 8)]
GEMMA4_SIZES = [(60, 36), (24, 48), (12, 12)]
FAMILIES = {
    "smolvlm": Family("idefics3", "idefics3", SIGLIP | {"image_size": 48}, [(48, 48)] * 3, {"scale_factor": 2}),
    "gemma3": Family("gemma3", "gemma3", SIGLIP | {"image_size": 96}, [(96, 96)] * 3, {"mm_tokens_per_image": 16}),
    "qwen3vl": Family("qwen3_vl", "qwen3vl_merger", QWEN | {"deepstack_visual_indexes": [0, 2]}, QWEN_SIZES),
    "qwen3vlmoe": Family("qwen3_vl_moe", "qwen3vl_merger", QWEN | {"deepstack_visual_indexes": [1]}, QWEN_SIZES),
    "qwen35": Family("qwen3_5", "qwen3vl_merger", QWEN, QWEN_SIZES),
    "gemma4": Family("gemma4", "gemma4v", GEMMA4 | {"use_clipped_linears": True}, GEMMA4_SIZES),
    "gemma4 large": Family("gemma4", "gemma4v", GEMMA4 | {"standardize": True}, GEMMA4_SIZES),
    "gemma4 unified": Family("gemma4_unified", "gemma4uv", UNIFIED, GEMMA4_SIZES),
}


def make_decoder(name, folder):
    """The model without its sight, which is saved in `folder`."""
    if name == "qwen35":
        return test_hybrid_models.make_model(folder, "qwen3_5_text")
    if name == "qwen3vlmoe":
        changes = EXPERTS | {"head_dim": 32, "rope_parameters": GRID_ROPE}
        return test_hybrid_models.make_model(folder, "qwen3_moe", **changes)
    if name == "smolvlm":
        config = AutoConfig.for_model("llama", **architectures.SHAPE | {"vocab_size": VOCABULARY + len(TILE_MARKERS)})
        model = architectures.randomize(AutoModelForCausalLM.from_config(config))
    elif name == "gemma4 unified":
        model = architectures.make_model(
            "gemma4 large", pad_token_id=0, use_bidirectional_attention="vision", enable_moe_block=False
        )
    elif name == "qwen3vl":
        model = architectures.make_model("qwen3", num_hidden_layers=3, rope_parameters=GRID_ROPE)
    else:
        both_ways = {"use_bidirectional_attention": "vision"} if name == "gemma4 large" else {}
        model = architectures.make_model(name, pad_token_id=0, **both_ways)
    model.save_pretrained(folder)
    write_tokenizer(folder, control=TILE_MARKERS if name == "smolvlm" else ())
    return model


def is_of_decoder(name):
    return bool(re.search("language_model|text_model|lm_head", name))


def randomize_encoder(model):
    for name, value in model.state_dict().items():
        if is_of_decoder(name):
            continue
        if name.endswith(("_min", "_max")):
            value.uniform_(1, 2).mul_(-1 if name.endswith("_min") else 1)
        elif "position_embedding" in name or "pos_embed" in name:
            value.normal_(0, 0.5)
        elif "embedding_projection" in name:
            # It keeps each row's size, as llama.cpp once had the norm on its other side.
            torch.nn.init.orthogonal_(value, (len(value) / value.shape[1]) ** 0.5)
        elif value.ndim > 1:
            value.normal_(0, value[0].numel() ** -0.5)
        elif name.endswith("bias"):
            value.normal_(0, 0.3)
        else:
            value.uniform_(0.5, 1.5).mul_(0.3 if "q_norm" in name else 1)
        # So that every file holds the same values.
        value.copy_(value.half())
    if getattr(model.config.vision_config, "use_clipped_linears", False):
        layers = model.model.vision_tower.encoder.layers
        layers[0].mlp.up_proj.output_max.fill_(torch.inf)
        # llama.cpp clamps an input in place, so the layers that share one must agree.
        for attention, mlp in ((layer.self_attn, layer.mlp) for layer in layers):
            for first, *others in (
                (attention.q_proj, attention.k_proj, attention.v_proj),
                (mlp.gate_proj, mlp.up_proj),
            ):
                for other in others:
                    other.input_min, other.input_max = first.input_min.clone(), first.input_max.clone()


def make_model(name, decoder):
    family, text = FAMILIES[name], decoder.config.to_dict()
    if family.model_type.startswith(("qwen3_vl", "gemma4_unified")):
        del text["model_type"]
    tied = {"tie_word_embeddings": text["tie_word_embeddings"]}
    settings = {"text_config": text, "vision_config": family.vision, "image_token_id": PLACEHOLDER}
    config = AutoConfig.for_model(family.model_type, **settings | tied | (family.outer or {}))
    config.vision_config.vision_use_head = False
    model = AutoModelForImageTextToText.from_config(config, attn_implementation="eager", dtype=torch.float32).eval()
    model.get_decoder().load_state_dict(decoder.model.state_dict())
    model.lm_head.load_state_dict(decoder.lm_head.state_dict())
    randomize_encoder(model)
    return model


def make_processor(name):
    """It resizes nothing."""
    size = FAMILIES[name].vision["patch_size"]
    if name == "smolvlm":
        return Idefics3ImageProcessorPil(
            do_resize=False, do_image_splitting=False, max_image_size={"longest_edge": 48}, **LEVELS
        )
    if name == "gemma3":
        return Gemma3ImageProcessorPil(do_resize=False, **LEVELS)
    if name.startswith("gemma4"):
        # The 12B model's own needs torchvision. It joins each nine patches into one.
        patch = 3 * size if name == "gemma4 unified" else size
        return Gemma4ImageProcessorPil(do_resize=False, patch_size=patch, max_soft_tokens=70)
    return Qwen2VLImageProcessorPil(do_resize=False, patch_size=size, **LEVELS)


def merge_of(config):
    vision = config.vision_config
    if config.model_type == "gemma3":
        return vision.image_size // vision.patch_size // int(config.mm_tokens_per_image**0.5)
    names = ("scale_factor", "spatial_merge_size", "pooling_kernel_size")
    return next(getattr(part, name) for part in (config, vision) for name in names if hasattr(part, name))


# ---- GGUF ----

# From the names in transformers to llama.cpp's, applied in turn.
RENAMES = [
    (r"model\.embed_vision\.patch_dense", "v.patch_embd"),
    (r"model\.embed_vision\.patch_ln", "v.patch_norm."),
    (r"model\.embed_vision\.pos_norm", "v.patch_norm.3"),
    (r"model\.embed_vision\.pos_embedding", "v.position_embd.weight"),
    (r"multimodal_embedder\.", ""),
    (r"^model\.(vision_model|vision_tower(\.vision_model)?|visual)\.", "v."),
    (r"v\.(encoder\.layers|blocks)\.", "v.blk."),
    (r"embeddings\.patch_embedding|patch_embed\.proj|patch_embedder\.input_proj", "patch_embd"),
    (r"embeddings\.position_embedding|pos_embed\b", "position_embd"),
    (r"patch_embedder\.position_embedding_table", "position_embd.weight"),
    (r"post_layernorm|merger\.norm", "post_ln"),
    (r"v\.merger\.linear_fc1", "mm.0"),
    (r"v\.merger\.linear_fc2", "mm.2"),
    (r"deepstack_merger_list(\.\d+\.)(linear_)?", r"deepstack\1"),
    (r"\.linear\.", "."),
    (r"(layer_)?norm([12])", r"ln\2"),
    (r"input_layernorm", "ln1"),
    (r"pre_feedforward_layernorm", "ln2"),
    (r"post_attention_layernorm", "attn_post_norm"),
    (r"post_feedforward_layernorm", "ffn_post_norm"),
    (r"self_attn\.o(ut)?_proj|attn\.proj", "attn_out"),
    (r"(self_)?attn\.(q|k|v|qkv)(_proj)?", r"attn_\2"),
    (r"mlp\.((linear_)?fc1|up_proj)", "ffn_up"),
    (r"mlp\.((linear_)?fc2|down_proj)", "ffn_down"),
    (r"mlp\.gate_proj", "ffn_gate"),
    (r"model\.connector\.modality_projection\.proj", "mm.model.fc"),
    (r"model\.multi_modal_projector\.mm_input_projection_weight", "mm.input_projection.weight"),
    (r"model\.multi_modal_projector\.mm_", "mm."),
    (r"model\.embed_vision\.embedding_projection", "mm.input_projection"),
]


def unified_values(name, values):
    if name.startswith(("v.patch_embd.weight", "v.patch_norm.1")):
        return values.reshape(*values.shape[:-1], -1, 3).swapaxes(-1, -2).reshape(values.shape)
    return values.swapaxes(0, 1) if name == "v.position_embd.weight" else values


def encoder_tensors(model):
    vision = model.config.vision_config
    for name, value in model.state_dict().items():
        if is_of_decoder(name):
            continue
        values = np.atleast_1d(value.numpy())
        for pattern, replacement in RENAMES:
            name = re.sub(pattern, replacement, name)
        name = re.sub(r"(?<=deepstack\.)\d+", lambda index: str(vision.deepstack_visual_indexes[int(index[0])]), name)
        if model.config.model_type == "gemma4_unified":
            values = unified_values(name, values)
        elif name == "v.patch_embd.weight" and values.ndim == 5:
            yield name + ".1", values[:, :, 1]
            values = values[:, :, 0]
        elif name == "v.patch_embd.weight" and values.ndim == 2:
            values = values.reshape(-1, vision.patch_size, vision.patch_size, 3).transpose(0, 3, 1, 2)
        yield name, values + 1 if "soft_emb_norm" in name else values


def save_mmproj(name, model, processor, path, rename=lambda name: name):
    vision, writer = model.config.vision_config, gguf.GGUFWriter(path, "clip")
    side = getattr(vision, "image_size", 6 * vision.patch_size)
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(FAMILIES[name].projector)
    writer.add_vision_projection_dim(model.config.text_config.hidden_size)
    writer.add_vision_image_size(side)
    writer.add_vision_patch_size(vision.patch_size)
    if name != "gemma4 unified":
        writer.add_vision_embedding_length(vision.hidden_size)
        writer.add_vision_feed_forward_length(vision.intermediate_size)
        writer.add_vision_block_count(vision.num_hidden_layers)
        writer.add_vision_head_count(vision.num_attention_heads)
    writer.add_vision_attention_layernorm_eps(1e-6)
    writer.add_vision_image_mean(list(processor.image_mean))
    writer.add_vision_image_std(list(processor.image_std))
    writer.add_vision_use_gelu(True)
    if name == "smolvlm":
        writer.add_vision_projector_scale_factor(merge_of(model.config))
        writer.add_vision_preproc_image_size(side)
    if name.startswith("qwen"):
        writer.add_vision_spatial_merge_size(vision.spatial_merge_size)
    for tensor, values in encoder_tensors(model):
        matrix = tensor.startswith("v.blk.") and values.ndim == 2
        writer.add_tensor(rename(tensor), np.ascontiguousarray(values, np.float16 if matrix else np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def save_qwen3vl(name, decoder, folder, path):
    writer = gguf.GGUFWriter(path, name)
    hybrid_convert.add_settings(writer, decoder.config, 0)
    writer.add_rope_dimension_sections([*GRID_ROPE["mrope_section"], 0])
    writer.add_num_deepstack_layers(len(FAMILIES[name].vision["deepstack_visual_indexes"]))
    gguf_convert.add_vocabulary(writer, folder, decoder.config, "gpt-2", False)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[name.upper()], decoder.config.num_hidden_layers)
    for tensor, values in hybrid_convert.tensors_of(decoder):
        writer.add_tensor(names.get_name(tensor, (".weight",)), np.ascontiguousarray(values))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def save_decoder(name, decoder, folder):
    path = folder / "twin.gguf"
    if name == "smolvlm":
        return gguf_convert.convert(folder, path, "F32")[0]
    if name == "qwen35":
        return hybrid_convert.convert(decoder, folder)
    if name.startswith("qwen"):
        return save_qwen3vl(name, decoder, folder, path)
    return architectures.save_gguf(name.replace("unified", "large"), decoder, folder, path)


def transpose_experts(path):
    """The released folders have a row for each input, however transformers saves them."""
    tensors = load_file(path)
    for name, value in tensors.items():
        inputs = 64 if "gate_up" in name else EXPERTS["moe_intermediate_size"]
        tensors[name] = value.mT.contiguous() if ".experts." in name and value.shape[1] != inputs else value
    save_file(tensors, path)


class Seeing:
    def __init__(self, name, place: Path):
        self.name, self.folder = name, place / "folder"
        decoder = make_decoder(name, place / "decoder")
        self.model, self.processor = make_model(name, decoder), make_processor(name)
        self.model.save_pretrained(self.folder)
        self.processor.save_pretrained(self.folder)
        if name == "qwen3vlmoe":
            transpose_experts(self.folder / "model.safetensors")
        write_tokenizer(self.folder)
        self.gguf = save_decoder(name, decoder, place / "decoder")
        self.mmproj = save_mmproj(name, self.model, self.processor, place / "mmproj.gguf")
        self.step = self.model.config.vision_config.patch_size * merge_of(self.model.config)

    def rows(self, pixels):
        return (pixels.shape[0] // self.step) * (pixels.shape[1] // self.step)

    def logits(self, tokens, views):
        """For each position. Only placeholders before the end of the last view stand for pictures."""
        ids = torch.tensor([tokens])
        inputs = dict(self.processor(images=views, return_tensors="pt")) if views else {}
        kinds = (ids == PLACEHOLDER).int()
        if self.name == "gemma3":
            inputs["token_type_ids"] = kinds
        elif self.name != "smolvlm":
            inputs["mm_token_type_ids"] = kinds
        if self.name == "gemma4 unified":
            # Only these masks are the ones that its makers describe; a plain call lets a view see past the window.
            places = torch.zeros(1, len(tokens), 1)
            inputs["attention_mask"] = self.model.create_masks_for_generate(
                self.model.config, places, None, None, None, kinds
            )
        for spare in ("num_soft_tokens_per_image", "num_crops", "rows", "cols"):
            inputs.pop(spare, None)
        with torch.no_grad():
            logits = self.model(input_ids=ids, use_cache=False, **inputs).logits[0]
        # Only the class without sight caps Gemma 3's.
        cap = self.model.config.text_config.final_logit_softcapping if self.name == "gemma3" else None
        return (torch.tanh(logits / cap) * cap if cap else logits).numpy()

"""A small seeded model of each text encoder, as a sentence-transformers folder and as its GGUF twin."""

import io
import string
from functools import cache

import gguf
import numpy as np
import sentencepiece
import torch
from architectures import CONFIGS, FULL, SLIDING, add_decoder, begin_gguf, randomize
from gguf_convert import add_vocabulary, write_gguf
from measures import PROSE
from safetensors.numpy import load_file
from scripted_model import write_tokenizer
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer
from test_embeddings import CONTROL, add_word_piece, word_piece
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, PreTrainedTokenizerFast

CONTEXT = 160
SIZES = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4}
ENCODERS = {
    "bert": SIZES | {"max_position_embeddings": CONTEXT},
    "xlm-roberta": SIZES | {"max_position_embeddings": CONTEXT + 2, "type_vocab_size": 1},
    "mpnet": SIZES | {"max_position_embeddings": CONTEXT + 2},
    "nomic_bert": SIZES | {"max_position_embeddings": CONTEXT},
    "gemma3_text": {name: value for name, value in CONFIGS["gemma3"].items() if name != "model_type"}
    | {"use_bidirectional_attention": True, "sliding_window": 12, "final_logit_softcapping": None},
}
ARCHITECTURES = {"xlm-roberta": "bert", "nomic_bert": "nomic-bert", "gemma3_text": "gemma-embedding"}
PROMPTS = {"query": "find: ", "document": "text: ", "topic": "about: "}
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]


def field_of(message, number):
    """A field of a protocol buffer whose earlier fields all have lengths too."""
    stream = io.BytesIO(message)
    while key := stream.read(1):
        length, shift = 0, 0
        while (byte := stream.read(1)[0]) & 128:
            length, shift = length | (byte & 127) << shift, shift + 7
        value = stream.read(length | byte << shift)
        if key[0] >> 3 == number:
            return value
    raise KeyError(number)


def train_unigram(texts, size):
    """With SentencePiece's usual normalizer, and XLM-RoBERTa's ids."""
    stored = io.BytesIO()
    ids = {"bos_id": 0, "pad_id": 1, "eos_id": 2, "unk_id": 3}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_writer=stored, vocab_size=size, num_threads=1, minloglevel=2, **ids
    )
    return sentencepiece.SentencePieceProcessor(model_proto=stored.getvalue())


def charsmap_of(pieces):
    return field_of(field_of(pieces.serialized_model_proto(), 3), 2)


def scored(pieces):
    return [(pieces.id_to_piece(i), pieces.get_score(i)) for i in range(len(pieces))]


def unigram(pieces):
    tokenizer = Tokenizer(models.Unigram(scored(pieces), unk_id=3))
    tokenizer.normalizer = normalizers.Precompiled(charsmap_of(pieces))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", pair="<s> $A </s> </s> $B </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    tokenizer.add_special_tokens(SPECIAL)
    return tokenizer


def add_unigram(writer, pieces):
    kinds = gguf.TokenType
    writer.add_tokenizer_model("t5")
    writer.add_token_list([piece for piece, _ in scored(pieces)])
    writer.add_token_scores([score for _, score in scored(pieces)])
    writer.add_token_types([kinds.CONTROL] * 3 + [kinds.UNKNOWN] + [kinds.NORMAL] * (len(pieces) - 4))
    writer.add_precompiled_charsmap(charsmap_of(pieces))
    writer.add_add_space_prefix(True)
    writer.add_remove_extra_whitespaces(True)
    writer.add_token_type_count(1)
    for number, role in enumerate(["bos", "pad", "eos", "unk"]):
        getattr(writer, f"add_{role}_token_id")(number)
    writer.add_add_bos_token(True)
    writer.add_add_eos_token(True)


@cache
def prose_pieces():
    return train_unigram(PROSE.split(". "), 200)


def letter_pieces():
    alphabet = string.ascii_lowercase + string.digits
    spellings = [*CONTROL, *alphabet, *string.punctuation, *(f"##{c}" for c in alphabet), "the", "##ing"]
    tokenizer = word_piece([], 1)
    tokenizer.model = models.WordPiece({spelling: i for i, spelling in enumerate(spellings)}, unk_token="[UNK]")
    return tokenizer


def save_encoder(kind, folder, *, scores=False):
    """As transformers saves it. With `scores` it is a cross-encoder."""
    folder.mkdir(exist_ok=True)
    if kind == "gemma3_text":
        (folder / "chat").mkdir()
        write_tokenizer(folder / "chat")  # apart, as sentence-transformers would use its chat template
        tokenizer = Tokenizer.from_file(str(folder / "chat/tokenizer.json"))
        padding = tokenizer.id_to_token(1)
    elif kind in ("xlm-roberta", "mpnet"):
        tokenizer, padding = unigram(prose_pieces()), "<pad>"
    else:
        tokenizer, padding = letter_pieces(), "[PAD]"
    inputs = ["input_ids", "attention_mask"] + ["token_type_ids"] * (kind == "bert")
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token=padding,
        model_max_length=CONTEXT,
        model_input_names=inputs,
    ).save_pretrained(folder)
    config = AutoConfig.for_model(kind, **{"vocab_size": tokenizer.get_vocab_size()} | ENCODERS[kind], num_labels=1)
    model = randomize((AutoModelForSequenceClassification if scores else AutoModel).from_config(config))
    model.save_pretrained(folder)
    return model


def save_embedder(kind, folder):
    save_encoder(kind, folder)
    torch.manual_seed(1)
    dense = {
        "mpnet": [Dense(64, 40)],
        "gemma3_text": [Dense(a, b, bias=False, activation_function=None) for a, b in [(64, 128), (128, 64)]],
    }
    modules = [Transformer(str(folder)), Pooling(64, "mean"), *dense.get(kind, [])]
    model = SentenceTransformer(modules=modules, prompts=PROMPTS, device="cpu")
    model.save(str(folder), create_model_card=False)
    return model


def twin_tensors(kind, folder):
    """Under names that the gguf package knows, and as llama.cpp's converter changes them."""
    tensors = load_file(folder / "model.safetensors")
    for place in folder.glob("*_Dense"):
        tensors[f"dense_{place.name[0]}_out.weight"] = load_file(place / "model.safetensors")["linear.weight"]
    for name, values in tensors.items():
        if kind == "xlm-roberta" and "position_embeddings" in name:
            yield name.removeprefix("roberta."), values[2:]
        elif "pooler" not in name:
            short = name.removeprefix("roberta.").removeprefix("bert.")
            yield (
                short.replace("classifier.weight", "classifier.out_proj.weight"),
                values + (kind == "gemma3_text" and "norm" in name),
            )


def save_twin(kind, folder, pooling, matrix_type="F32"):
    config, path = AutoConfig.from_pretrained(folder), folder / f"{matrix_type}.gguf"
    writer = begin_gguf(path, ARCHITECTURES.get(kind, kind), config)
    writer.add_context_length(CONTEXT)
    writer.add_pooling_type(pooling)
    if kind == "gemma3_text":
        add_decoder(writer, config.to_dict())
        add_vocabulary(writer, folder / "chat", config, "gpt-2", False)
        writer.add_sliding_window(ENCODERS[kind]["sliding_window"])
        writer.add_sliding_window_pattern(config.layer_types.index(FULL) + 1)
        writer.add_rope_freq_base_swa(config.rope_parameters[SLIDING]["rope_theta"])
        writer.add_dense_features_dims("dense_2", 64, 128)
        writer.add_dense_features_dims("dense_3", 128, 64)
    else:
        writer.add_feed_forward_length(config.intermediate_size)
        writer.add_layer_norm_eps(config.layer_norm_eps)
        writer.add_causal_attention(False)
        add_unigram(writer, prose_pieces()) if kind == "xlm-roberta" else add_word_piece(writer, letter_pieces())
    if kind == "nomic_bert":
        writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    known = next(number for number, name in gguf.MODEL_ARCH_NAMES.items() if name == writer.arch)
    names = gguf.get_tensor_name_map(known, config.num_hidden_layers)
    for source, values in twin_tensors(kind, folder):
        name = names.get_name(source, (".weight", ".bias"))
        stored = gguf.GGMLQuantizationType[matrix_type if values.ndim == 2 and name.startswith("blk.") else "F32"]
        writer.add_tensor(name, gguf.quantize(np.ascontiguousarray(values), stored), raw_dtype=stored)
    write_gguf(writer)
    return path

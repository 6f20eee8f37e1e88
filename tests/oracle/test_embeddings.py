"""`gunnel embed` against transformers and sentence-transformers, and WordPiece against the tokenizers library."""

import json
import shutil
import string
from pathlib import Path

import gguf
import numpy as np
import pytest
import torch
from architectures import begin_gguf, finish_gguf, make_model, randomize, save_folder, save_gguf
from measures import PROSE, llama_cpp_says, worst_error
from test_architectures import BARE
from test_tiny_models import FLOAT_TOLERANCE, edit_config
from test_tokenizer import assert_same, random_text
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from transformers import BertConfig, BertForPreTraining, BertModel

CONTROL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
# Several steps' worth, of many lengths.
TEXTS = ["a", *(PROSE[50 * i :][: 5 + 37 * i % 150].strip() for i in range(12))]
LINES = "\n".join(TEXTS) + "\n"
FLAGS = {"mean": "pooling_mode_mean_tokens", "first": "pooling_mode_cls_token", "last": "pooling_mode_lasttoken"}


def word_piece(texts, size, **rules):
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = (
        normalizers.BertNormalizer(**rules),
        pre_tokenizers.BertPreTokenizer(),
    )
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    trainer = trainers.WordPieceTrainer(vocab_size=size, special_tokens=CONTROL, show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def add_word_piece(writer, tokenizer):
    spellings = [tokenizer.id_to_token(i) for i in range(tokenizer.get_vocab_size())]
    writer.add_tokenizer_model("bert")
    writer.add_token_list([s if s in CONTROL else s[2:] if s.startswith("##") else "▁" + s for s in spellings])
    writer.add_token_types([gguf.TokenType.CONTROL if s in CONTROL else gguf.TokenType.NORMAL for s in spellings])
    writer.add_token_type_count(2)
    for add, name in [("pad", "[PAD]"), ("unk", "[UNK]"), ("bos", "[CLS]"), ("sep", "[SEP]"), ("mask", "[MASK]")]:
        getattr(writer, f"add_{add}_token_id")(CONTROL.index(name))


def state_pooling(folder, settings, modules=("Transformer", "Pooling")):
    (folder / "modules.json").write_text(json.dumps([{"type": f"sentence_transformers.models.{m}"} for m in modules]))
    (folder / "1_Pooling").mkdir(exist_ok=True)
    (folder / "1_Pooling/config.json").write_text(json.dumps(settings))


def reference(model, folder, pooling, texts=TEXTS, most=None, normalize=True):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(most or 10**6)
    with torch.no_grad():
        states = [model(torch.tensor([tokenizer.encode(text).ids])).last_hidden_state[0].numpy() for text in texts]
    vectors = np.array([{"mean": rows.mean(0), "first": rows[0], "last": rows[-1]}[pooling] for rows in states])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True) if normalize else vectors


@pytest.fixture
def embed(gunnel):
    def run(model, *options, stdin=LINES):
        return np.array(
            [json.loads(line) for line in gunnel("embed", model, *options, stdin=stdin).stdout.splitlines()]
        )

    return run


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    """The model, and a folder that also holds its GGUF twin."""
    folder = tmp_path_factory.mktemp("bert")
    alphabet = string.ascii_lowercase + string.digits
    spellings = [*CONTROL, *alphabet, *string.punctuation, *(f"##{c}" for c in alphabet), "the", "##ing", "object"]
    tokenizer = word_piece([], 1)
    tokenizer.model = models.WordPiece({spelling: i for i, spelling in enumerate(spellings)}, unk_token="[UNK]")
    tokenizer.save(str(folder / "tokenizer.json"))
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = BertConfig(vocab_size=len(spellings), max_position_embeddings=160, **sizes)
    whole = randomize(BertForPreTraining(config))
    whole.save_pretrained(folder)
    state_pooling(folder, {flag: kind == "mean" for kind, flag in FLAGS.items()})

    model = BertModel.from_pretrained(folder, add_pooling_layer=False)
    writer = begin_gguf(folder / "bert.gguf", "bert", config)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_layer_norm_eps(config.layer_norm_eps)
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.CLS)
    add_word_piece(writer, tokenizer)
    finish_gguf(writer, model)
    return model, folder


@pytest.mark.parametrize("options", [[], BARE], ids=["own", "bare"])
def test_bert(embed, bert, options):
    model, folder = bert
    assert worst_error(embed(folder, *options), reference(model, folder, "mean")) < FLOAT_TOLERANCE
    assert worst_error(embed(folder / "bert.gguf", *options), reference(model, folder, "first")) < FLOAT_TOLERANCE


def test_llama_cpp_reads_the_twin_alike(embed, bert):
    path = bert[1] / "bert.gguf"
    command = ["llama-embedding", "-m", path, "-p", TEXTS[3], "--embd-output-format", "array", "--device", "none"]
    expected = json.loads(llama_cpp_says([*command, "-t", "1"], r"\[\[[-\d.,]+\]\]")[0])
    assert worst_error(embed(path, "-p", TEXTS[3]), np.array(expected)) < FLOAT_TOLERANCE


def test_options_and_lines(gunnel, embed, bert):
    model, folder = bert
    expected = reference(model, folder, "last", ["one", "", "two\nlines"], normalize=False)
    options = ["--pooling", "last", "--no-normalize"]
    assert worst_error(embed(folder, *options, "-p", "one", "-p", "", "-p", "two\nlines"), expected) < FLOAT_TOLERANCE
    assert worst_error(embed(folder, *options, stdin="\ufeffone\r\n\r\ntwo lines\r\n"), expected) < FLOAT_TOLERANCE
    for lines in "one\r\rtwo lines\r", "one\r\r\n\r\r\ntwo lines\n\n \t\r\n":
        assert worst_error(embed(folder, *options, stdin=lines), expected) < FLOAT_TOLERANCE
    assert "'max'" in gunnel.error("embed", folder, "--pooling", "max", "-p", "a", status=2)
    assert "empty" in gunnel.error("embed", folder, stdin="\r\n\n")


def test_a_long_text_is_refused_or_cut(gunnel, embed, bert):
    model, folder = bert
    assert "text 2 has 202 tokens, and the context holds 160" in gunnel.error("embed", folder, stdin="a\n" + "a " * 200)
    assert "at most 160 tokens" in gunnel.error("embed", folder, "-p", "a", "-c", 161)
    expected = reference(model, folder, "mean", most=10)
    assert worst_error(embed(folder, "-c", 10, "--truncate"), expected) < FLOAT_TOLERANCE


def test_the_stated_length_is_the_default(gunnel, embed, bert, tmp_path):
    model, folder = bert[0], Path(shutil.copytree(bert[1], tmp_path / "bert"))
    refusal = ["embed", folder, "-p", "a " * 200]
    (folder / "tokenizer_config.json").write_text(json.dumps({"model_max_length": int(1e30)}))
    assert "holds 160" in gunnel.error(*refusal)
    (folder / "tokenizer_config.json").write_text(json.dumps({"model_max_length": 20}))
    assert "holds 20" in gunnel.error(*refusal)

    expected = reference(model, folder, "mean", ["The Objects " * 9], most=10)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": 10, "do_lower_case": True}))
    assert worst_error(embed(folder, "--truncate", "-p", "The Objects " * 9), expected) < FLOAT_TOLERANCE
    assert "holds 160" in gunnel.error(*refusal, "-c", 160)


@pytest.mark.parametrize(("name", "pooling"), [("qwen3", "last"), ("gemma3", "mean"), ("gpt2", "last")])
def test_pooled_decoder(gunnel, embed, tmp_path, name, pooling):
    model = make_model(name)
    folder = save_folder(model.base_model, tmp_path / "folder")
    expected = reference(model.base_model, folder, pooling)
    assert "--pooling" in gunnel.error("embed", folder, "-p", "a")
    state_pooling(folder, {"pooling_mode": "lasttoken"} if name == "qwen3" else {FLAGS[pooling]: True})
    path = save_gguf(name, model, folder, tmp_path / "model.gguf", pooling=gguf.PoolingType[pooling.upper()])
    for source in (folder, path):
        assert worst_error(embed(source, stdin=LINES + "\n"), expected) < FLOAT_TOLERANCE


def test_what_cannot_be_done_is_named(gunnel, bert, tmp_path):
    folder = Path(shutil.copytree(bert[1], tmp_path / "bert"))
    assert "gunnel embed" in gunnel.error("run", folder, "--raw", "-p", "a")
    assert "gunnel embed" in gunnel.error("chat", folder)
    state_pooling(folder, {"pooling_mode_max_tokens": True})
    assert "pooling_mode_max_tokens" in gunnel.error("embed", folder, "-p", "a")
    state_pooling(folder, dict.fromkeys(FLAGS.values(), True))
    assert "several" in gunnel.error("embed", folder, "-p", "a")
    state_pooling(folder, {FLAGS["mean"]: True}, ["Transformer", "Pooling", "LayerNorm"])
    assert "models.LayerNorm" in gunnel.error("embed", folder, "-p", "a")
    assert "models.LayerNorm" in json.loads(gunnel("info", folder, "--json").stdout)["reason"]
    edit_config(folder, position_embedding_type="relative_key")
    assert "relative_key" in gunnel.error("embed", folder, "-p", "a")
    (folder / "modules.json").write_text("[{")
    assert "modules.json" in gunnel.error("embed", folder, "-p", "a")
    assert "gemma4" in gunnel.error("embed", save_folder(make_model("gemma4"), tmp_path / "gemma"), "-p", "a")


@pytest.mark.parametrize(
    "rules",
    [{}, {"lowercase": False}, {"strip_accents": False}, {"clean_text": False, "handle_chinese_chars": False}],
    ids=str,
)
def test_word_piece(gunnel, tmp_path, rules):
    # GGUF cannot spell a piece that holds the space mark.
    tokenizer = word_piece((random_text(seed, 30).replace("▁", "") for seed in range(200)), 3000, **rules)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    sources = [tmp_path / "tokenizer.json"]
    if "clean_text" not in rules:  # GGUF has no key for that
        sources.append(tmp_path / "vocabulary.gguf")
        writer = gguf.GGUFWriter(sources[1], "bert")
        add_word_piece(writer, tokenizer)
        for rule, value in rules.items():
            writer.add_bool(f"tokenizer.ggml.normalizer.{rule}", value)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.close()
    text = random_text(1000, 5000).replace("▁", "") + f" İΣ \ue000 {'o' * 100} {'o' * 101} \U00020000x"
    for source in sources:
        ids = json.loads(gunnel("tokenize", source, stdin=text).stdout)
        assert_same(ids, tokenizer.encode(text).ids, tokenizer.id_to_token)


@pytest.mark.usefixtures("optimized")
def test_real_minilm(gunnel, embed):
    from huggingface_hub import snapshot_download
    from sentence_transformers import SentenceTransformer

    files = ["*config.json", "modules.json", "model.safetensors", "tokenizer.json"]
    folder = snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=files)
    long = " ".join(PROSE.split() * 10)[:1800]
    texts = [*TEXTS[:4], "Crème brûlée in 東京, anyone?", long]
    assert "the context holds 256" in gunnel.error("embed", folder, "-p", long)
    expected = SentenceTransformer(folder, device="cpu").encode(texts)
    cosines = (embed(folder, "--truncate", stdin="\n".join(texts)) * expected).sum(1)
    assert cosines.min() > 0.99999

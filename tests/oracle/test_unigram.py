"""The Unigram tokenizer against the tokenizers library (tokenizer.json) and SentencePiece (GGUF)."""

import json

import gguf
import pytest
from encoders import add_unigram, charsmap_of, scored, train_unigram, unigram
from test_tokenizer import assert_same, random_text
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

TEXTS = [random_text(1, 6000), "", " ", "  the  fox ", "<s>the</s>", "a" * 700 + " " + "中文字" * 300]


@pytest.fixture(scope="module")
def pieces():
    return train_unigram([random_text(seed, 30) for seed in range(300)], 1200)


def with_later_steps(pieces):
    tokenizer = unigram(pieces)
    steps = [normalizers.Precompiled(charsmap_of(pieces)), normalizers.Strip(left=False), normalizers.Lowercase()]
    replacing = [normalizers.Replace(Regex(" {2,}"), "▁"), normalizers.Replace(Regex("o*(?=x)"), "y")]
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Sequence(steps + replacing), pre_tokenizers.Metaspace()
    return tokenizer


def with_bytes_and_no_splits(pieces):
    tokenizer = unigram(pieces)
    vocabulary = scored(pieces) + [(f"<0x{byte:02X}>", -30.0) for byte in range(256)]
    tokenizer.model = models.Unigram(vocabulary, unk_id=3, byte_fallback=True)
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(split=False)
    return tokenizer


@pytest.mark.parametrize("style", [unigram, with_later_steps, with_bytes_and_no_splits])
def test_folder(gunnel, pieces, tmp_path, style):
    style(pieces).save(str(tmp_path / "tokenizer.json"))
    oracle = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    for text in TEXTS:
        # The library's search finds the spellings of control and byte tokens in plain text, and gunnel's must not.
        plain = text.replace("s>", "s").replace("<0x", "<")
        assert_same(
            json.loads(gunnel("tokenize", tmp_path, "-p", plain).stdout), oracle.encode(plain).ids, oracle.id_to_token
        )
    assert not {0, 1, 2} & set(json.loads(gunnel("tokenize", tmp_path, "--no-bos", "-p", "<s><pad> </s>").stdout))


def test_gguf(gunnel, pieces, tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "vocabulary.gguf", "bert")
    add_unigram(writer, pieces)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    # SentencePiece sums its scores in 32 bits, so its texts are kept too short for that to decide.
    texts = [random_text(seed, 150) for seed in range(8)] + TEXTS[1:5]
    for text in texts:
        ids = json.loads(gunnel("tokenize", tmp_path / "vocabulary.gguf", "-p", text).stdout)
        assert_same(ids, [0, *pieces.encode(text), 2], pieces.id_to_piece)

"""`gunnel tokenize` against the tokenizers library (tokenizer.json) and llama.cpp (GGUF)."""

import json
import random
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import gguf
import pytest
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

SENTENCE = "the quick brown Fox JUMPS over lazyDog it's I'M we'll you'Re don't naïve Straße ǅungla привет Мир"
WORDS = SENTENCE.split()
AWKWARD = [
    *[" ", " ", " ", "  ", "     ", "\t", "\n", "\n\n", "\r\n", " \n ", "\x0b", "\x0c", "\x1c", "\x7f", "\x85"],
    *["\xa0", "\xad", "\u2003", "\u2028", "\u3000", "\u200b", "\ufeff", "\ufffd", "▁", "▁▁", "Ġ", "Ċ"],
    *["1", "42", "2024", "1234567", "3.14", "٣٤٥", "½", "Ⅷ", "²", "１２"],
    *["!", "...", "?!", ",", "/", "//\n", "'", "$", "+=", "`", "~", "_", "(", ")", "—", "«", "。", "€", "<", "|>"],
    *["中文字", "日本語のテキスト", "한국어", "ภาษาไทย", "العربية", "😀", "👩\u200d👩\u200d👧", "🇩🇪", "𐐀𐐨"],
]
# llama.cpp approximates some patterns, and differs from the models' own tokenizers on these.
SUBTLE = [
    "e\u0301",
    "a\u0323\u0307",
    "a\u0307\u0323",
    "\u0301",
    "हिन्दी",
    "\u1112\u1161\u11ab",
    "ﬁ",
    "Å",
    "ﷺ",
    "\u180e",
    "'ſ",
]
SPELLINGS = ["<s>", "</s>", "<|im_end|>", "<|im_", "<tool_call>", "<0x41>", "[L]", "[R]", "[LR]", "word", "wordy", "ﬁx"]
# The oracles carry Unicode tables of several ages, so random characters are ones that never changed class.
STABLE = [
    c
    for c in map(chr, [*range(1, 0x3400), *range(0xAC00, 0xAD00), *range(0xF900, 0xFFFD)])
    if unicodedata.ucd_3_2_0.category(c) == unicodedata.category(c) != "Cn"
]


def random_text(seed, pieces, pool=WORDS + AWKWARD + SUBTLE + SPELLINGS, rare=STABLE):
    draw = random.Random(seed)
    return "x" + "".join(draw.choice(rare if draw.random() < 0.1 else pool) for _ in range(pieces))


@pytest.fixture
def tokenize(gunnel, tmp_path):
    def run(model, text, *options):
        (tmp_path / "input.txt").write_bytes(text.encode())
        return json.loads(gunnel("tokenize", model, "-f", tmp_path / "input.txt", *options).stdout)

    return run


def assert_same(got, expected, spell):
    at = next((i for i, (a, b) in enumerate(zip(got, expected, strict=False)) if a != b), min(len(got), len(expected)))
    near = slice(max(at - 4, 0), at + 4)
    assert [(i, spell(i)) for i in got[near]] == [(i, spell(i)) for i in expected[near]]


def assert_matches(tokenize, folder):
    oracle = Tokenizer.from_file(str(folder / "tokenizer.json"))
    for text in [random_text(1, 8000), "", " ", "  the ", "<s>the</s> the", "\nthe"]:
        for control in (False, True):
            oracle.encode_special_tokens = not control
            options = ["--control", "--no-bos"] if control else []
            expected = oracle.encode(text, add_special_tokens=not control).ids
            assert_same(tokenize(folder, text, *options), expected, oracle.id_to_token)


def test_smollm2(tokenize, smollm):
    assert_matches(tokenize, smollm)


# ---- tokenizer.json ----

BYTES = pre.ByteLevel(add_prefix_space=False, use_regex=False)
GPT4 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
TEKKEN = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
MARK_SPACES = normalizers.Replace(" ", "▁")


def split(pattern, behavior="isolated", invert=False):
    return pre.Sequence([pre.Split(Regex(pattern), behavior, invert), BYTES])


# name: (normalizer, pre-tokenizer, BPE options)
FALLBACK = {"byte_fallback": True, "fuse_unk": True, "unk_token": "<unk>"}
STYLES = {
    "llama2": (normalizers.Sequence([normalizers.Prepend("▁"), MARK_SPACES]), None, FALLBACK),
    "mistral": (None, pre.Metaspace(prepend_scheme="first", split=False), FALLBACK),
    "gemma": (MARK_SPACES, pre.Split(" ", "merged_with_previous"), FALLBACK),
    "metaspace": (normalizers.NFKC(), pre.Metaspace(), {"unk_token": "<unk>", "fuse_unk": True}),
    "unknowns": (normalizers.NFD(), pre.Metaspace(prepend_scheme="never"), {"unk_token": "<unk>"}),
    "llama3": (None, split(GPT4), {"ignore_merges": True}),
    "qwen": (normalizers.NFC(), split(GPT4.replace("{1,3}", "")), {}),
    "tekken": (None, split(TEKKEN), {"ignore_merges": True}),
    "prefixed": (normalizers.NFKD(), pre.ByteLevel(add_prefix_space=True), {}),
    "bloom": (None, split(" ?[^(\\s|[.,!?…。，、।۔،])]+"), {}),
    "falcon": (
        None,
        pre.Sequence(
            [
                pre.Punctuation("contiguous"),
                pre.ByteLevel(add_prefix_space=False),
                pre.Digits(),
                pre.Split(Regex("[0-9]{3}"), "isolated"),
            ]
        ),
        {},
    ),
    "line-ends": (None, split(r"\s+$"), {}),
    "empty-matches": (None, split(r"(?=(\d{3})+(?!\d))|o*"), {}),
    **{
        f"{behavior}-{invert}": (None, split(r"[\so]", behavior, invert), {})
        for behavior in ["removed", "merged_with_previous", "merged_with_next", "contiguous"]
        for invert in (False, True)
    },
}


def trained(byte_level, **options):
    """Trained without splitting, so that a split in the wrong place changes the tokens."""
    tokenizer = Tokenizer(models.BPE(**options))
    if byte_level:
        tokenizer.pre_tokenizer = BYTES
    else:
        tokenizer.normalizer = MARK_SPACES
    reserved = ["<unk>", "<s>", "</s>"] + [f"<0x{b:02X}>" for b in range(256) if options.get("byte_fallback")]
    trainer = trainers.BpeTrainer(
        vocab_size=3000,
        special_tokens=reserved,
        initial_alphabet=pre.ByteLevel.alphabet() if byte_level else [],
        show_progress=False,
    )
    pool = WORDS + AWKWARD + SUBTLE + ["\0"]
    tokenizer.train_from_iterator((random_text(seed, 6, pool, " ") for seed in range(2500)), trainer)
    saved = json.loads(tokenizer.to_str())
    saved["added_tokens"] = saved["added_tokens"][:3]
    return saved


@pytest.fixture(scope="module")
def bases():
    return {"bytes": trained(True), "fallback": trained(False, **FALLBACK)}


def styled(bases, style):
    normalizer, pre_tokenizer, options = STYLES[style]
    saved = bases["fallback" if "unk_token" in options else "bytes"]
    model = {**saved["model"], "byte_fallback": False, "fuse_unk": False, **options}
    if options.get("ignore_merges"):
        model["merges"] = model["merges"][::2]
    tokenizer = Tokenizer.from_str(json.dumps({**saved, "model": model}))
    tokenizer.normalizer, tokenizer.pre_tokenizer, tokenizer.decoder = normalizer, pre_tokenizer, decoders.Fuse()
    tokenizer.add_special_tokens(["<|im_end|>"])
    tokenizer.add_tokens(
        [
            AddedToken("<tool_call>", normalized=False),
            AddedToken("[L]", lstrip=True, normalized=False),
            AddedToken("[R]", rstrip=True, normalized=False),
            AddedToken("[LR]", lstrip=True, rstrip=True),
            AddedToken("wordy", single_word=True, normalized=False),
            AddedToken("ﬁx", normalized=True),
        ]
    )
    frame = {"llama2": "<s> $A", "mistral": "<s> $A", "llama3": "<s> $A", "gemma": "<s> <s> $A </s>"}.get(style, "$A")
    template = processors.TemplateProcessing(single=frame, special_tokens=[("<s>", 1), ("</s>", 2)])
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    return json.loads(tokenizer.to_str())


def save(folder, saved):
    (folder / "tokenizer.json").write_text(json.dumps(saved))
    (folder / "config.json").write_text("{}")
    return folder


@pytest.mark.parametrize("style", STYLES)
def test_style(tokenize, bases, style, tmp_path):
    assert_matches(tokenize, save(tmp_path, styled(bases, style)))


@pytest.mark.parametrize("style", ["qwen", "prefixed", "llama2"])
def test_long_runs_of_marks_and_letters(tokenize, bases, style, tmp_path):
    draw = random.Random(6)
    text = (
        "a" + "".join(draw.choices("\u0307\u0323\u0301\u0316\u05b0", k=1000)) + "".join(draw.choices("theo", k=40_000))
    )
    folder = save(tmp_path, styled(bases, style))
    oracle = Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert_same(tokenize(folder, text), oracle.encode(text).ids, oracle.id_to_token)


def test_old_file_with_bom_and_crlf(tokenize, bases, tmp_path):
    saved = styled(bases, "llama2")
    text = random_text(2, 500, WORDS + AWKWARD)
    expected = Tokenizer.from_str(json.dumps(saved)).encode(text).ids
    del saved["model"]["type"]
    saved["model"]["merges"] = [" ".join(pair) for pair in saved["model"]["merges"]]
    (save(tmp_path, saved) / "tokenizer.json").write_text(json.dumps(saved, indent=1), "utf-8-sig", newline="\r\n")
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"model_max_length": int(1e30)}))
    assert tokenize(tmp_path, text) == expected


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"normalizer": {"type": "Nmt"}}, "Nmt"),
        ({"pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "UnicodeScripts"}]}}, "UnicodeScripts"),
        ({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "[\\p{L}&&[^a]]"}}}, "&&"),
        ({"post_processor": {"type": "PairProcessing"}}, "PairProcessing"),
        ({"model": {"type": "WordLevel"}}, "WordLevel"),
        ({"model": {"type": "BPE", "end_of_word_suffix": "</w>"}}, "end_of_word_suffix"),
    ],
)
def test_unsupported_part_is_named(gunnel, bases, tmp_path, change, named):
    message = gunnel.error("tokenize", save(tmp_path, {**bases["bytes"], **change}), "-p", "a")
    assert named in message
    assert "unsupported" in message


# ---- GGUF ----


@pytest.fixture(scope="module")
def llama_tokenize():
    program = shutil.which("llama-tokenize") or shutil.which("llama-tokenize", path=Path(sys.executable).parent)
    if not program:
        pytest.skip("llama-tokenize is absent")

    def run(model, text, *options):
        command = [program, "-m", model, "--stdin", "--ids", "--no-escape", "--log-disable", *options]
        return json.loads(subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout)

    return run


# Where llama.cpp departs from the models' own patterns: non-ASCII letter case and spaces, and ~ as a symbol.
CASED, WIDE_SPACES = "ĠĊßïǅпМ𐐀中日한ภا", "\x85\xa0\u2003\u2028\u3000"
DEPARTURES = {
    "tekken": CASED,
    "gpt-4o": CASED,
    "deepseek-llm": WIDE_SPACES,
    "deepseek-coder": WIDE_SPACES,
    "deepseek-v3": "~",
    "phi-3": WIDE_SPACES,
}


def text_for_llama_cpp(name, *more):
    pool = [piece for piece in [*WORDS, *AWKWARD, *SPELLINGS, *more] if not set(piece) & set(DEPARTURES.get(name, ""))]
    return random_text(3, 4000, pool, " ")


def write_gguf(path, model, name):
    writer = gguf.GGUFWriter(path, "llama")
    tokens = [*sorted(model["vocab"], key=model["vocab"].get), "<tool_call>"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(name)
    writer.add_token_list(tokens)
    writer.add_token_types([3] * 3 + [1] * (len(tokens) - 4) + [4])
    writer.add_token_merges([" ".join(pair) for pair in model["merges"]])
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return tokens


@pytest.mark.parametrize(
    "name",
    [
        *["gpt-2", "smollm", "llama-bpe", "dbrx", "qwen2", "qwen35", "tekken", "gpt-4o", "seed-coder"],
        *["deepseek-llm", "deepseek-coder", "deepseek-v3", "falcon", "default", "bloom", "viking"],
    ],
)
def test_named_pre_tokenizer(tokenize, llama_tokenize, bases, tmp_path, name):
    path = tmp_path / "vocabulary.gguf"
    model = bases["bytes"]["model"]
    # With merges missing, it shows whether a whole word is looked up first.
    tokens = write_gguf(path, {**model, "merges": [pair for i, pair in enumerate(model["merges"]) if i % 7]}, name)
    text = text_for_llama_cpp(name)
    assert_same(tokenize(path, text), llama_tokenize(path, text, "--no-parse-special"), tokens.__getitem__)


@pytest.mark.parametrize(("name", "style"), [("llama-bpe", "llama3"), ("tekken", "tekken")])
def test_gguf_follows_the_models_own_pattern(tokenize, bases, tmp_path, name, style):
    saved = styled(bases, style)
    tokens = write_gguf(tmp_path / "vocabulary.gguf", saved["model"], name)
    text = random_text(4, 8000, WORDS + AWKWARD + SUBTLE)
    expected = Tokenizer.from_str(json.dumps(saved)).encode(text, add_special_tokens=False).ids
    assert_same(tokenize(tmp_path / "vocabulary.gguf", text, "--no-bos"), expected, tokens.__getitem__)


def test_gemma4(tokenize, llama_tokenize, bases, tmp_path):
    saved = json.loads(json.dumps(bases["fallback"]).replace("\\u0000", "\\ue000"))  # llama.cpp cannot hold a NUL
    model, path = saved["model"], tmp_path / "vocabulary.gguf"
    # As in Gemma's own vocabulary, newlines merge only with each other.
    merges = [pair for pair in model["merges"] if "\n" not in "".join(pair) or set("".join(pair)) == {"\n"}]
    tokens = sorted(model["vocab"], key=model["vocab"].get)
    writer = gguf.GGUFWriter(path, "gemma4")
    writer.add_tokenizer_model("gemma4")
    writer.add_token_list(tokens)
    writer.add_token_types([3] * 3 + [6] * 256 + [1] * (len(tokens) - 259))
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    oracle = Tokenizer.from_str(json.dumps({**saved, "model": {**model, "merges": merges}}))
    text = random_text(5, 4000, WORDS + AWKWARD + SUBTLE)
    assert_same(tokenize(path, text), [1, *oracle.encode(text).ids], tokens.__getitem__)
    assert_same(tokenize(path, text), llama_tokenize(path, text, "--no-parse-special"), tokens.__getitem__)


@pytest.mark.parametrize("name", ["llama-spm", "phi-3", "gpt-2", "starcoder"])
def test_real_vocabulary(tokenize, llama_tokenize, shared, name):
    path = shared / f"fixtures/vocab/ggml-vocab-{name}.gguf"
    text = text_for_llama_cpp(name, "<|endoftext|>", "<|user|>", "<|end|>")
    assert_same(tokenize(path, text), llama_tokenize(path, text, "--no-parse-special"), str)
    assert_same(tokenize(path, text, "--control"), llama_tokenize(path, text), str)

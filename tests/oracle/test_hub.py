"""Downloading, against a mock Hub. huggingface_hub is the oracle for the cache's layout."""

import json
import os
import random
import shutil
import ssl
import subprocess
import threading
import time
from pathlib import Path

import gguf
import huggingface_hub
import numpy as np
import pytest
from mock_hub import REPO, MockHub, content_hash
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

SPEC = f"hf:{REPO}"
WEIGHTS = random.Random(1).randbytes(300_000)


def tokenizer_json():
    tokenizer = Tokenizer(models.BPE({c: i for i, c in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer.to_str().encode()


TEXT_FILES = {"config.json": b"{}", "tokenizer.json": tokenizer_json(), "tokenizer_config.json": b"{ }"}
FOLDER = {**TEXT_FILES, "model.safetensors": WEIGHTS}
EXTRAS = {"README.md": b"", "pytorch_model.bin": b"pickle", "onnx/config.json": b"[]", "extra.safetensors": b"x"}


def named(*names):
    return {name: name.encode() for name in names}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = MockHub()
    server.publish({"tiny.gguf": WEIGHTS})
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGING", "TRANSFORMERS_", "XDG_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HF_ENDPOINT", server.endpoint)
    yield server
    server.close()


@pytest.fixture
def cache(tmp_path):
    return tmp_path / ".cache/huggingface/hub"


@pytest.fixture
def pull(gunnel, hub):
    return lambda suffix="", **env: Path(gunnel("pull", SPEC + suffix, env=env).stdout.rstrip("\n"))


@pytest.fixture
def oracle(hub, cache):
    """The arguments that point huggingface_hub at the mock."""
    return {"repo_id": REPO, "cache_dir": cache, "endpoint": hub.endpoint, "token": False}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def draft_of(cache):
    path = cache / "models--acme--tiny/blobs" / (content_hash("tiny.gguf", WEIGHTS) + ".incomplete")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


# ---- Which files ----


def test_folder_brings_only_what_is_needed(hub, pull):
    hub.publish({**EXTRAS, **FOLDER, "tiny-Q4_0.gguf": b"gguf"})
    assert contents(pull()) == FOLDER
    assert hub.downloaded() == sorted(FOLDER)


def test_index_decides_the_shards(hub, pull):
    shards = named("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors")
    index = json.dumps({"weight_map": dict(zip("abc", [*shards, *shards], strict=False))}).encode()
    wanted = {**TEXT_FILES, **shards, "model.safetensors.index.json": b"\xef\xbb\xbf" + index}
    hub.publish({**EXTRAS, **wanted})
    assert contents(pull()) == wanted


QUANTS = named(
    *(f"Tiny-1.5B-{quant}.gguf" for quant in ["BF16", "F16", "IQ4_XS", "Q4_0_4_4", "Q4_0", "UD-Q4_K_M", "Q4_K_M"]),
    "mmproj-Tiny-F16.gguf",
    "mmproj-Tiny-Q8_0.gguf",
    "Tiny-1.5B-Q6_K-00001-of-00002.gguf",
    "Tiny-1.5B-Q6_K-00002-of-00002.gguf",
    "Tiny-1.5B-Q6_K.gguf",
    "more/Tiny #1 50% é?.Q5_0.imat.GGUF",
    "config.json",
)


@pytest.mark.parametrize(
    ("suffix", "name"),
    [
        ("", "Tiny-1.5B-Q4_K_M.gguf"),
        (":q4_k_m", "Tiny-1.5B-Q4_K_M.gguf"),
        (":ud-Q4_K_M", "Tiny-1.5B-UD-Q4_K_M.gguf"),
        (":Q4_0", "Tiny-1.5B-Q4_0.gguf"),
        (":f16", "Tiny-1.5B-F16.gguf"),
        (":Q6_K", "Tiny-1.5B-Q6_K.gguf"),
        (":q5_0", "more/Tiny #1 50% é?.Q5_0.imat.GGUF"),
        (":tiny-1.5b-bf16.GGUF", "Tiny-1.5B-BF16.gguf"),
        (":mmproj-Tiny-F16.gguf", "mmproj-Tiny-F16.gguf"),
    ],
)
def test_choice(hub, pull, suffix, name):
    hub.publish(QUANTS)
    assert pull(suffix).read_bytes() == name.encode()
    assert hub.downloaded() == [name]


@pytest.mark.parametrize(
    ("model", "others"),
    [
        ("t-UD-Q4_K_XL.gguf", ["MTP/mtp-t-Q8_0.gguf", "MTP/t-Q4_0.gguf", "t-UD-Q2_K_XL.gguf", "t-BF16.gguf"]),
        ("t-UD-Q4_K_XL.gguf", ["eagle3-t-Q4_K_M.gguf", "t-DFlash-F16.gguf", "t-Q8_0-MTP.gguf", "dspark-t.gguf"]),
        ("t-MTP-Q4_K_M.gguf", ["mtp-t-Q4_K_M.gguf"]),
        ("Eagle-7B-Q4_K_M.gguf", ["Eagle-7B-Q8_0.gguf"]),
    ],
)
def test_drafting_heads_are_not_the_model(hub, pull, model, others):
    hub.publish(named(*others, model))
    assert pull().name == pull(":" + model.removesuffix(".gguf").split("-")[-1]).name == model
    assert pull(":" + others[0]).read_bytes() == others[0].encode()


def test_a_folder_with_a_drafting_head_is_its_model(gunnel, tmp_path):
    for name in ["eagle3-t.gguf", "t-Q4_0.gguf", "t-MTP.gguf"]:
        (tmp_path / name).touch()
    assert "t-Q4_0.gguf: is empty" in gunnel.error("info", tmp_path)


def test_the_default_is_the_smallest_of_four_bits_or_more(hub, pull):
    hub.publish(named("t-F16.gguf", "t-Q2_K.gguf", "t-Q5_K_M.gguf"))
    assert pull().name == "t-Q5_K_M.gguf"


@pytest.mark.parametrize("suffix", ["", ":q8_0", ":big/t-Q8_0-00002-of-00003.gguf"])
def test_sharded_gguf(hub, pull, suffix):
    shards = named(*(f"big/t-Q8_0-0000{n}-of-00003.gguf" for n in (3, 1, 2)))
    hub.publish({**shards, **named("t-Q2_K.gguf")})
    path = pull(suffix)
    assert path.name == "t-Q8_0-00001-of-00003.gguf"
    assert contents(path.parents[1]) == shards


@pytest.mark.parametrize(
    ("files", "suffix", "message"),
    [
        (QUANTS, ":Q8_0", "has no 'Q8_0'; it has"),
        (named("t-1.5B-Q2_K.gguf", "t-1.5B-Q3_K_L.gguf", "mmproj-F16.gguf"), "", "one of Q2_K, Q3_K_L\n"),
        (named("t-Q2_K.gguf", "mtp-t-Q8_0.gguf"), ":q8_0", "has no 'q8_0'; it has Q2_K\n"),
        (named("a-Q4_0.gguf", "b-Q4_0.gguf"), ":q4_0", "a-Q4_0.gguf, b-Q4_0.gguf"),
        (named("t-00001-of-00002.gguf"), "", "t-00002-of-00002.gguf"),
        (FOLDER, ":q4_0", "--quant"),
        ({**TEXT_FILES, "pytorch_model.bin": b"x"}, "", "safetensors version"),
        (named("config.json", "model.safetensors"), "", "no tokenizer.json"),
    ],
)
def test_no_choice_downloads_nothing(gunnel, hub, files, suffix, message):
    hub.publish(files)
    assert message in gunnel.error("pull", SPEC + suffix)
    assert hub.downloaded() == []


@pytest.mark.parametrize(
    "spec", ["hf:", "hf:tiny", "hf:a/b/c", "hf:../b", "hf:a/..", "hf:a--b/c", "hf:a/b?x", "hf:a/b\n"]
)
def test_bad_spec(gunnel, hub, spec):
    assert "hf:owner/repo" in gunnel.error("pull", spec)
    assert hub.requests == []


def test_tokenizer_comes_without_weights_and_then_from_the_cache(gunnel, hub):
    hub.publish(FOLDER)
    first = gunnel("tokenize", SPEC, "-p", "hi").stdout
    assert hub.downloaded() == sorted(TEXT_FILES)
    hub.requests.clear()
    assert gunnel("tokenize", SPEC, "-p", "hi").stdout == first
    assert hub.requests == []


# ---- Before the weights ----


def test_a_config_that_cannot_run_spares_the_weights(gunnel, hub):
    hub.publish({**FOLDER, "config.json": b'{"model_type": "mamba", "num_hidden_layers": 3}'})
    for command in (["pull"], ["run", "Hello"]):
        assert '"mamba" is not supported' in gunnel.error(command[0], SPEC, *command[1:])
    facts = json.loads(gunnel("info", SPEC, "--json").stdout)
    assert (facts["runs"], facts["layers"], facts["downloaded"]) == (False, 3, False)
    assert hub.downloaded() == sorted(TEXT_FILES)
    forced = gunnel("pull", SPEC, "--force")
    assert contents(Path(forced.stdout.strip())) == hub.files
    assert "cannot run" in forced.stderr


def test_headers_that_cannot_run_spare_the_weights(gunnel, hub, tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "t.gguf", "mamba", split_max_tensors=1)
    writer.add_description("long " * 20_000)
    for name in "ab":
        writer.add_tensor(name, np.zeros(1 << 18, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    hub.publish({f"sub/{path.name}": path.read_bytes() for path in tmp_path.glob("*.gguf")})
    assert '"mamba" is not supported' in gunnel.error("pull", SPEC)
    assert [request.range for request in hub.downloads()] == ["bytes=0-65535", "bytes=65536-131071", "bytes=0-65535"]
    hub.file_faults = [cut_at(1000), cut_at(None), cut_at(None)]  # and no ranges
    assert json.loads(gunnel("info", SPEC, "--json").stdout)["parameters"] == 1 << 19
    assert not list(tmp_path.glob("**/blobs/*"))


def test_info_needs_only_headers_and_they_let_a_good_model_come(gunnel, hub, pull, scripted):
    files = contents(scripted)
    files["model.safetensors"] += bytes(1 << 20)
    hub.publish(files)
    remote, local = (json.loads(gunnel("info", model, "--json").stdout) for model in (SPEC, scripted))
    assert remote | {"path": str(scripted)} == local | {"downloaded": False}
    assert [request.range for request in hub.downloads() if "safetensors" in request.path] == ["bytes=0-65535"]
    hub.publish(files | {"config.json": json.dumps(json.loads(files["config.json"]) | {"hidden_size": 8}).encode()})
    assert "not downloaded" in gunnel.error("pull", SPEC)
    hub.publish(files)
    result = gunnel("pull", SPEC)
    assert (contents(Path(result.stdout.strip())), result.stderr) == (files, "")


# ---- The shared cache ----


def test_huggingface_hub_finds_our_download(hub, pull, cache, oracle):
    hub.publish({**EXTRAS, **FOLDER, "sub/tiny.gguf": b"gguf"})
    folder, gguf = pull(), pull(":tiny.gguf")
    hub.requests.clear()
    assert (
        Path(huggingface_hub.snapshot_download(**oracle, allow_patterns=list(FOLDER), local_files_only=True)) == folder
    )
    assert Path(huggingface_hub.hf_hub_download(**oracle, filename="sub/tiny.gguf")) == gguf
    assert hub.downloaded() == []
    scan = huggingface_hub.scan_cache_dir(cache)
    assert scan.warnings == []
    assert [(repo.repo_id, repo.nb_files, list(repo.refs)) for repo in scan.repos] == [(REPO, 5, ["main"])]


def test_layout_equals_huggingface_hub(hub, pull, cache, oracle):
    def layout():
        root = cache / "models--acme--tiny"
        return {
            path.relative_to(root): path.readlink() if path.is_symlink() else json_or_bytes(path)
            for path in root.rglob("*")
            if path.is_file()
        }

    def json_or_bytes(path):
        return json.loads(path.read_text()) if path.parent.name == "trees" else path.read_bytes()

    hub.publish({**FOLDER, "a/b/tiny.gguf": b"gguf"})
    huggingface_hub.snapshot_download(**oracle)
    theirs = layout()
    shutil.rmtree(cache)
    pull()
    pull(":tiny.gguf")
    assert layout() == theirs


def test_we_find_their_snapshot(gunnel, hub, pull, oracle):
    hub.publish({**EXTRAS, **FOLDER})
    folder = Path(huggingface_hub.snapshot_download(**oracle, allow_patterns=list(FOLDER)))
    hub.requests.clear()
    gunnel("tokenize", SPEC, "-p", "hi")
    assert pull(HF_HUB_OFFLINE="1") == folder
    assert hub.requests == []


def test_we_find_their_single_files(gunnel, hub, pull, oracle):
    hub.publish({**FOLDER, "sub/tiny-Q8_0.gguf": b"gguf"})
    gguf = Path(huggingface_hub.hf_hub_download(**oracle, filename="sub/tiny-Q8_0.gguf"))
    for name in FOLDER:
        huggingface_hub.hf_hub_download(**oracle, filename=name)
    for name in ["special_tokens_map.json", "chat_template.jinja", "chat_template.json", "generation_config.json"]:
        with pytest.raises(huggingface_hub.errors.EntryNotFoundError):
            huggingface_hub.hf_hub_download(**oracle, filename=name)
    hub.requests.clear()
    assert pull(":q8_0", HF_HUB_OFFLINE="true") == gguf
    gunnel("tokenize", SPEC, "-p", "hi")
    assert hub.requests == []


def test_an_embedding_model_comes_with_its_pooling(hub, pull):
    files = {**FOLDER, "modules.json": b"[]", "1_Pooling/config.json": b"{}", "sentence_bert_config.json": b"{  }"}
    files |= {
        "config_sentence_transformers.json": b"{ }",
        "2_Dense/config.json": b"{}\n",
        "2_Dense/model.safetensors": b"d",
    }
    hub.publish(files)
    folder = pull()
    assert {name: (folder / name).read_bytes() for name in files} == files


def test_partial_snapshot_is_completed(gunnel, hub, pull, oracle):
    hub.publish(FOLDER)
    for name in ["config.json", "tokenizer.json"]:
        huggingface_hub.hf_hub_download(**oracle, filename=name)
    assert "not in the cache" in gunnel.error("pull", SPEC, env={"HF_HUB_OFFLINE": "1"})
    hub.requests.clear()
    gunnel("tokenize", SPEC, "-p", "hi")
    assert hub.downloaded() == ["tokenizer_config.json"]
    assert contents(pull()) == FOLDER


def test_offline_goes_without_an_optional_file_and_says_so(gunnel, hub, oracle):
    hub.publish({**FOLDER, "generation_config.json": b"{}\n"})
    huggingface_hub.snapshot_download(**oracle, allow_patterns=list(FOLDER))
    assert "generation_config.json" in gunnel("pull", SPEC, env={"HF_HUB_OFFLINE": "1"}).stderr


@pytest.mark.parametrize("lacking", ["chat_template.jinja", "tokenizer_config.json", "sentence_bert_config.json"])
def test_offline_refuses_a_model_whose_prompts_would_be_wrong(gunnel, hub, oracle, lacking):
    files = FOLDER | named("chat_template.jinja", "modules.json", "sentence_bert_config.json")
    files["tokenizer_config.json"] = b'{"chat_template": "{{ outdated }}"}'
    hub.publish(files)
    huggingface_hub.snapshot_download(**oracle, ignore_patterns=[lacking])
    assert "not all of it" in gunnel.error("pull", SPEC, env={"HF_HUB_OFFLINE": "1"})


def test_new_revision_reuses_unchanged_files(hub, pull):
    hub.publish(FOLDER)
    old = pull()
    hub.publish({**FOLDER, "config.json": b'{"new": 1}'})
    hub.requests.clear()
    new = pull()
    assert hub.downloaded() == ["config.json"]
    assert (contents(old), contents(new)) == (FOLDER, hub.files)
    assert pull(HF_HUB_OFFLINE="1") == new


def test_failed_update_keeps_the_old_revision(gunnel, hub, pull):
    old = pull()
    hub.publish({"tiny.gguf": b"newer"})
    hub.file_faults = [lambda handler, _: handler.reply(403)]
    gunnel.error("pull", SPEC)
    assert pull(HF_HUB_OFFLINE="1") == old


def test_offline_uses_an_older_revision_but_no_other_branch(gunnel, hub, pull, cache):
    old = pull()
    hub.publish({"tiny.gguf": b"newer", "other.gguf": b"other"})
    pull(":other.gguf")
    assert pull(":tiny.gguf", HF_HUB_OFFLINE="1") == old
    (cache / "models--acme--tiny/refs/experiment").write_text(old.parent.name)
    gunnel.error("pull", f"{SPEC}:tiny.gguf", env={"HF_HUB_OFFLINE": "1"})


def test_the_latest_cached_revision_of_a_model_needs_no_network(gunnel, hub, pull, cache):
    """Each file is too short to load, so the error names the one that was chosen."""
    for version in b"1234":
        hub.publish({"t-Q8_0.gguf": bytes([version]), "t-Q4_0.gguf": b"0"})
        latest = pull(":q8_0")
    hub.publish(named("t-Q8_0.gguf", "t-Q4_0.gguf"))
    pull(":q4_0")
    hub.requests.clear()
    assert str(latest) in gunnel.error("info", f"{SPEC}:q8_0")
    ref = cache / "models--acme--tiny/refs/refs/pr/1"
    ref.parent.mkdir(parents=True)
    ref.write_text(latest.parent.name)
    assert str(latest) not in gunnel.error("info", f"{SPEC}:q8_0")
    assert hub.requests == []
    assert pull(":q8_0").read_bytes() == b"t-Q8_0.gguf"


def test_cached_model_outlives_the_hub(gunnel, hub, pull):
    path = pull()
    hub.api_faults = [lambda handler: handler.reply(307, headers={"Location": handler.path})] * 20
    result = gunnel("pull", SPEC)
    assert result.stdout == f"{path}\n"
    assert "cached copy" in result.stderr


@pytest.mark.parametrize("damage", [lambda blob: blob.unlink(), lambda blob: blob.write_bytes(WEIGHTS[:100])])
def test_damaged_cache_is_repaired(pull, damage):
    damage(pull().resolve())
    assert pull().read_bytes() == WEIGHTS


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("where", ["blob", "blob of a new revision", "snapshot without links"])
def test_pull_mends_damage_at_the_right_size(gunnel, hub, pull, name, where):
    hub.publish(FOLDER)
    path = pull() / name
    if where == "snapshot without links":
        path.resolve().replace(path)
    path.write_bytes(FOLDER[name][::-1])
    assert gunnel("pull", SPEC, env={"HF_HUB_OFFLINE": "1"}, status=1).stderr.count(f"{name} is damaged") == 1
    if where == "blob of a new revision":
        hub.publish({**FOLDER, **EXTRAS})
    hub.requests.clear()
    assert contents(pull()) == FOLDER
    assert hub.downloaded() == [name]


@pytest.mark.parametrize(
    ("env", "folder"),
    [
        ({"HF_HOME": ""}, ".cache/huggingface/hub"),
        ({"XDG_CACHE_HOME": "~/x"}, "x/huggingface/hub"),
        ({"XDG_CACHE_HOME": "~/x", "HF_HOME": "~/my hôme"}, "my hôme/hub"),
        ({"HF_HOME": "~/h", "HUGGINGFACE_HUB_CACHE": "~/old"}, "old"),
        ({"HUGGINGFACE_HUB_CACHE": "~/old", "HF_HUB_CACHE": "~/new"}, "new"),
    ],
)
def test_cache_location(pull, tmp_path, env, folder):
    assert pull(**env).parents[3] == tmp_path / folder


@pytest.mark.parametrize("variable", ["HF_HOME", "HF_HUB_CACHE"])
@pytest.mark.parametrize("place", ["file", "closed/new", "/proc/cache"])
def test_unwritable_cache(gunnel, hub, tmp_path, variable, place):
    (tmp_path / "file").touch()
    (tmp_path / "closed").mkdir(0o555)
    if place == "closed/new" and os.access(tmp_path / "closed", os.W_OK):
        pytest.skip("root may write anywhere")
    message = gunnel.error("pull", SPEC, env={variable: str(tmp_path / place)})
    assert f"not writable: cannot write {tmp_path / place} " in message
    assert f"set {variable} " in message
    assert "No such file" not in message


# ---- Faults ----


def cut_at(length):
    return lambda handler, data: handler.reply(200, data, sent=length)


def test_dropped_connection_resumes(hub, pull):
    hub.file_faults = [cut_at(1000), lambda handler, _: handler.reply(503, b"busy")]
    assert pull().read_bytes() == WEIGHTS
    assert [request.range for request in hub.downloads()] == [None, "bytes=1000-", "bytes=1000-"]


def test_next_run_resumes(gunnel, hub, pull, cache):
    hub.file_faults = [cut_at(1000), lambda handler, _: handler.reply(403, b"denied")]
    assert "403" in gunnel.error("pull", SPEC)
    assert not list(cache.glob("*/snapshots/*/*"))
    gunnel.error("pull", SPEC, env={"HF_HUB_OFFLINE": "1"})
    assert pull().read_bytes() == WEIGHTS
    assert hub.downloads()[-1].range == "bytes=1000-"
    assert not draft_of(cache).exists()


def test_server_that_ignores_ranges(hub, pull):
    hub.file_faults = [cut_at(100_000), cut_at(50_000), cut_at(None)]
    assert pull().read_bytes() == WEIGHTS
    assert len(hub.downloads()) == 3


@pytest.mark.parametrize(
    ("draft", "ranges"),
    [(WEIGHTS, []), (b"wrong", ["bytes=5-", None]), (WEIGHTS + b"x", [None]), (WEIGHTS[::-1], [None])],
    ids=["complete", "wrong start", "too long", "wrong throughout"],
)
def test_leftover_draft(hub, pull, cache, draft, ranges):
    draft_of(cache).write_bytes(draft)
    assert pull().read_bytes() == WEIGHTS
    assert [request.range for request in hub.downloads()] == ranges


@pytest.mark.parametrize("files", [{"tiny.gguf": WEIGHTS}, FOLDER], ids=["sha256", "sha1"])
@pytest.mark.parametrize(
    ("damage", "message"), [(lambda data: data[::-1], "hash"), (lambda data: data * 2, "more than")]
)
def test_wrong_contents_are_discarded(gunnel, hub, cache, files, damage, message):
    hub.publish(files)
    hub.file_faults = [lambda handler, data: handler.reply(200, damage(data))]
    assert message in gunnel.error("pull", SPEC)
    assert not list(cache.glob("*/blobs/*"))


def test_stall_is_retried(hub, pull):
    def stall(handler, data):
        handler.reply(200, data, sent=10)
        handler.rfile.read()  # until the client hangs up

    hub.file_faults = [stall]
    assert pull(HF_HUB_DOWNLOAD_TIMEOUT="1").read_bytes() == WEIGHTS
    assert hub.downloads()[-1].range == "bytes=10-"


def test_api_is_retried(hub, pull):
    hub.api_faults = [lambda handler: handler.reply(429), lambda handler: handler.reply(200, b"[" * 999, sent=500)]
    assert pull().read_bytes() == WEIGHTS


def test_a_rate_limit_is_waited_out(gunnel, hub):
    def limit(quotas):
        return lambda handler, *_: handler.reply(429, headers={"RateLimit": quotas})

    hub.api_faults = [limit('"api";r=0;t=2')]
    hub.file_faults = [limit('"pages";r=5;t=500, "resolvers"; t=1; r=0')]
    start = time.monotonic()
    said = gunnel("pull", SPEC).stderr
    assert time.monotonic() - start >= 3
    assert "waiting 2 s; set HF_TOKEN" in said
    assert "waiting 1 s; set HF_TOKEN" in said
    hub.api_faults = [limit('"api";r=0;t=9000')]
    assert "try again in 9000 s; set HF_TOKEN" in gunnel.error("pull", "hf:acme/other")


def test_retries_end(gunnel, hub):
    hub.file_faults = [lambda handler, _: handler.reply(500)] * 50
    assert "HTTP 500" in gunnel.error("pull", SPEC)
    assert len(hub.downloads()) == 5


def test_login_page(gunnel, hub):
    hub.api_faults = [lambda handler: handler.reply(200, b"<html>Welcome to the airport</html>")]
    assert "login" in gunnel.error("pull", SPEC)


def test_unknown_repository(gunnel, hub):
    assert "acme/other was not found" in gunnel.error("pull", "hf:acme/other")


def test_concurrent_pulls_download_once(gunnel, hub):
    started, proceed = threading.Event(), threading.Event()

    def hold(handler, data):
        started.set()
        proceed.wait(60)
        handler.reply(200, data)

    def start():
        return subprocess.Popen([gunnel.path, "pull", SPEC], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    hub.file_faults = [hold]
    with start() as first:
        assert started.wait(60)
        with start() as second:
            waited = any("waiting for another download" in line for line in second.stderr)
            proceed.set()
            paths = {process.communicate()[0].strip() for process in (first, second)}
    assert waited
    assert [Path(path).read_bytes() for path in paths] == [WEIGHTS]
    assert hub.downloaded() == ["tiny.gguf"]


# ---- Names from the server ----


@pytest.mark.parametrize("name", ["../../../../x.gguf", "a/../../x.gguf", "..\\x.gguf", "c:x.gguf", "{tmp}/x.gguf"])
def test_file_name_cannot_leave_the_cache(gunnel, hub, tmp_path, name):
    hub.publish(named(name.format(tmp=tmp_path)))
    assert "neither GGUF" in gunnel.error("pull", SPEC)
    assert contents(tmp_path) == {}


def test_index_cannot_leave_the_cache(gunnel, hub):
    index = json.dumps({"weight_map": {"a": "../x.safetensors"}}).encode()
    hub.publish({**TEXT_FILES, "model.safetensors.index.json": index, "../x.safetensors": b"x"})
    assert "lacks the shard" in gunnel.error("pull", SPEC)


@pytest.mark.parametrize("field", ["commit", "oid", "lfs", "size"])
def test_hashes_and_sizes_are_checked(gunnel, hub, tmp_path, field):
    bad = {"oid": "../" + "0" * 37, "lfs": {"oid": "../" + "0" * 61, "size": 1}, "size": -1}
    if field == "commit":
        hub.commit = bad["oid"]
    else:
        hub.edit_entry = lambda entry: {**entry, field: bad[field]}
    assert "did not describe" in gunnel.error("pull", SPEC)
    assert contents(tmp_path) == {}


# ---- Tokens and certificates ----


@pytest.mark.parametrize("source", ["variable", "file"])
def test_token_goes_to_the_endpoint_alone(hub, pull, cache, source):
    hub.publish({**FOLDER, **EXTRAS})
    hub.token = "hf_secret"
    hub.link_origin = hub.cdn
    cache.mkdir(parents=True)
    (cache.parent / "token").write_bytes(b"\xef\xbb\xbfhf_secret\r\n" if source == "file" else b"hf_stale")
    assert contents(pull(HF_TOKEN="hf_secret\n" if source == "variable" else "")) == FOLDER
    sent = {(request.origin, request.authorization) for request in hub.requests}
    assert sent == {("hub", "Bearer hf_secret"), ("cdn", None)}


def test_token_stays_out_of_other_headers_and_messages(gunnel, hub):
    message = gunnel.error("pull", SPEC, env={"HF_TOKEN": "hf_secret\r\nX-Other: 1"})
    assert "HF_TOKEN" in message
    assert "hf_secret" not in message
    assert hub.requests == []


def test_gated_repository(gunnel, hub):
    hub.edit_entry = lambda entry: {**entry, "lfs": {**entry["lfs"], "oid": "*" * 64}}
    assert f"accept its terms at {hub.endpoint}/{REPO}" in gunnel.error("pull", SPEC)
    hub.token, hub.refusal = "hf_secret", {"X-Error-Code": "GatedRepo"}
    assert "is gated" in gunnel.error("pull", SPEC)


def test_certificates(gunnel, hub, pull, tmp_path, monkeypatch):
    if not shutil.which("openssl"):
        pytest.skip("the openssl program is absent")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=mock -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    secure = MockHub(tls)
    secure.publish(hub.files)
    monkeypatch.setenv("HF_ENDPOINT", secure.endpoint + "/")
    variables = ["CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"]
    for name in variables:
        monkeypatch.delenv(name, raising=False)
    try:
        assert "set SSL_CERT_FILE" in gunnel.error("pull", SPEC)
        for name in variables:
            assert pull(HF_HOME=f"~/{name}", **{name: str(certificate)}).read_bytes() == WEIGHTS
        secure.cdn = hub.cdn  # plain HTTP
        gunnel.error("pull", SPEC, env={"SSL_CERT_FILE": str(certificate)})
        assert hub.requests == []
    finally:
        secure.close()

"""Downloading, against a mock Hub. huggingface_hub is the oracle for the cache's layout."""

import json
import os
import random
import shutil
import ssl
import subprocess
import threading
from pathlib import Path

import huggingface_hub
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
    files = {**FOLDER, "modules.json": b"[]", "1_Pooling/config.json": b"{}"}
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


def test_unwritable_cache(gunnel, hub, tmp_path):
    (tmp_path / "file").touch()
    assert "set HF_HOME" in gunnel.error("pull", SPEC, env={"HF_HOME": str(tmp_path / "file")})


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

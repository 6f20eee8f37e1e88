"""`gunnel list` and `gunnel rm`, on a cache that a mock Hub filled. huggingface_hub checks what is left."""

import fcntl
import json

import huggingface_hub
import pytest
from test_hub import FOLDER, SPEC, WEIGHTS, cache, contents, hub, pull  # noqa: F401

SHARDS = {"tiny-Q8_0-00001-of-00002.gguf": b"a" * 3000, "tiny-Q8_0-00002-of-00002.gguf": b"b" * 2000}
QUANTS = {"tiny-Q4_0.gguf": WEIGHTS, "twin-F16.gguf": WEIGHTS, "other-F16.gguf": b"c" * 100, **SHARDS}


def listed(gunnel):
    return {row["name"]: row["bytes"] for row in json.loads(gunnel("list", "--json").stdout)}


@pytest.fixture
def quants(hub, pull, cache):  # noqa: F811
    hub.publish(QUANTS)
    for selector in (":q4_0", ":twin-F16.gguf", ":q8_0"):
        pull(selector)
    return cache / "models--acme--tiny"


def test_list_names_what_pull_and_rm_take(gunnel, quants, hub):  # noqa: F811
    sizes = {f"{SPEC}:Q4_0": len(WEIGHTS), f"{SPEC}:Q8_0": 5000, f"{SPEC}:twin-F16.gguf": len(WEIGHTS)}
    assert listed(gunnel) == sizes
    assert f" 293.0 KiB  {SPEC}:Q4_0\n" in gunnel("list").stdout
    for name in sizes:
        gunnel("pull", name, env={"HF_HUB_OFFLINE": "1"})
    (quants / "blobs/unfinished.incomplete").write_bytes(bytes(3 << 20))
    (quants.parent / "datasets--acme--texts").mkdir()
    assert f"MiB  {SPEC}  (other files)\n" in gunnel("list").stdout


def test_rm_asks_and_removes_only_what_it_names(gunnel, quants):
    before = contents(quants)
    for answer in ("", "n\n", "yet\n"):
        assert "nothing was removed" in gunnel.error("rm", f"{SPEC}:Q8_0", stdin=answer)
    assert f"{SPEC}:Q8_0" in gunnel.error("rm", SPEC, "--yes")
    assert "not downloaded" in gunnel.error("rm", f"{SPEC}:Q8_0", f"{SPEC}:F16", "--yes")
    assert "not downloaded" in gunnel.error("rm", "hf:acme/absent", "--yes")
    assert "gunnel list" in gunnel.error("rm", quants, "--yes", status=2)
    assert "names no" in gunnel.error("rm", "hf:acme/..", "--yes")
    with next((quants.parent / ".locks" / quants.name).iterdir()).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "is downloading" in gunnel.error("rm", f"{SPEC}:Q8_0", "--yes")
    assert contents(quants) == before

    assert "4.9 KiB" in gunnel("rm", f"{SPEC}:q8_0", stdin="Y\r\n").stderr
    assert contents(quants) == {name: data for name, data in before.items() if data not in SHARDS.values()}
    gunnel("rm", f"{SPEC}:Q4_0", "-y")  # its twin has the same blob
    scan = huggingface_hub.scan_cache_dir(quants.parent)
    assert (scan.warnings, scan.size_on_disk) == ([], len(WEIGHTS))
    gunnel("rm", f"{SPEC}:twin-F16.gguf", "-y")
    assert (listed(gunnel), list((quants / "blobs").iterdir())) == ({}, [])


def test_rm_of_two_models_frees_what_they_share(gunnel, quants):
    gunnel("rm", f"{SPEC}:Q4_0", f"{SPEC}:twin-F16.gguf", "-y")
    assert sorted(contents(quants / "blobs").values()) == sorted(SHARDS.values())


def test_rm_leaves_other_branches_and_what_links_lead_to(gunnel, quants, tmp_path):
    (snapshot,) = (quants / "snapshots").iterdir()
    branch = quants / "snapshots" / ("b" * 40)
    branch.mkdir()
    (quants / "refs/branch").write_text(branch.name)
    (branch / "tiny-Q4_0.gguf").symlink_to((snapshot / "tiny-Q4_0.gguf").readlink())
    (own := tmp_path / "own").mkdir()
    (own / "mine.gguf").write_bytes(b"mine")
    (snapshot / "mine.gguf").symlink_to(own / "mine.gguf")
    (snapshot / "folder").symlink_to(own)
    gunnel("rm", f"{SPEC}:Q4_0", f"{SPEC}:twin-F16.gguf", f"{SPEC}:mine.gguf", "-y")
    assert (branch / "tiny-Q4_0.gguf").read_bytes() == WEIGHTS
    gunnel("rm", SPEC, "-y")
    assert (quants.exists(), contents(own)) == (False, {"mine.gguf": b"mine"})


def test_a_safetensors_model_is_its_whole_folder(gunnel, hub, pull, cache):  # noqa: F811
    assert "no models" in gunnel("list").stderr
    hub.publish(FOLDER)
    gunnel("pull", SPEC, "--force")
    (neighbour := cache / "models--acme--tiny2").mkdir()
    assert list(listed(gunnel)) == [SPEC]
    assert 0 < listed(gunnel)[SPEC] - sum(map(len, FOLDER.values())) < 2000
    assert "models--acme--tiny\n" in gunnel("rm", SPEC, stdin="y\n").stderr
    assert list(cache.glob("models--*")) == [neighbour]

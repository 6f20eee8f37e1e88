"""Files made by the formats' own writers, read through `gunnel info`."""

import json
import shutil
import subprocess

import gguf
import numpy as np
import pytest
from safetensors.numpy import save_file


def info(gunnel, path):
    return json.loads(gunnel("info", path, "--json").stdout)


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


# The package still gives Q8_1 the size that it had before ggml stored its two scales as halves. No model holds it.
@pytest.mark.parametrize("kind", [kind for kind in gguf.GGML_QUANT_SIZES if kind.name != "Q8_1"], ids=lambda k: k.name)
def test_tensor_types(gunnel, tmp_path, kind):
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "llama")
    writer.add_tensor("w", np.zeros((3, 2 * size), np.uint8), raw_dtype=kind)
    finish(writer)
    facts = info(gunnel, tmp_path / "m.gguf")
    assert (facts["tensors"], facts["parameters"], facts["weight_bytes"]) == ({kind.name: 1}, 6 * elements, 6 * size)


def test_metadata(gunnel, tmp_path):
    values = {"uint8": 200, "int8": -5, "uint16": 60000, "int16": -300, "uint32": 2**32 - 1, "int32": -(2**31)}
    values |= {"uint64": 2**60, "int64": -(2**60), "float32": 0.25, "float64": 1e300, "bool": True, "string": "é\n"}
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "llama")
    for name, value in values.items():
        getattr(writer, f"add_{name}")(name, value)
    finish(writer)
    assert info(gunnel, tmp_path)["metadata"] == {"general.architecture": "llama", **values}


def test_big_endian(gunnel, tmp_path):
    finish(gguf.GGUFWriter(tmp_path / "m.gguf", "llama", endianess=gguf.GGUFEndian.BIG))
    assert "big-endian" in gunnel.error("info", tmp_path / "m.gguf")


def write_five_tensors(writer):
    for i in range(5):
        writer.add_tensor(f"w{i}", np.ones((i + 1, 7), np.float16))
    finish(writer)


def check_shards(gunnel, folder):
    shards = sorted(folder.glob("m-*.gguf"))
    assert len(shards) > 2
    for path in shards:
        assert info(gunnel, path)["parameters"] == 15 * 7
    shards[1].unlink()
    assert shards[1].name in gunnel.error("info", shards[2])


@pytest.mark.parametrize("small_first_shard", [False, True])
def test_shards_from_the_gguf_package(gunnel, tmp_path, small_first_shard):
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "llama", split_max_tensors=2, small_first_shard=small_first_shard)
    write_five_tensors(writer)
    check_shards(gunnel, tmp_path)


@pytest.mark.skipif(not shutil.which("llama-gguf-split"), reason="llama.cpp is absent")
def test_shards_from_llama_cpp(gunnel, tmp_path):
    def split(*arguments):
        subprocess.run(["llama-gguf-split", *arguments], cwd=tmp_path, check=True, capture_output=True)

    write_five_tensors(gguf.GGUFWriter(tmp_path / "whole.gguf", "llama"))
    split("--split-max-tensors", "2", "whole.gguf", "m")
    split("--merge", "m-00001-of-00003.gguf", "merged.gguf")
    assert info(gunnel, tmp_path / "merged.gguf")["parameters"] == 15 * 7
    check_shards(gunnel, tmp_path)


def test_safetensors(gunnel, tmp_path):
    kinds = {"F64": "f8", "F32": "f4", "F16": "f2", "I64": "i8", "I32": "i4", "I16": "i2", "I8": "i1", "U8": "u1"}
    kinds |= {"U16": "u2", "U32": "u4", "U64": "u8", "BOOL": "?"}
    tensors = {name: np.zeros((2,) * (i % 6), code) for i, (name, code) in enumerate(kinds.items())}
    save_file(tensors, tmp_path / "model.safetensors", metadata={"format": "np"})
    config = {"model_type": "llama", "limits": [0.0, float("inf")], "rope_scaling": {"factor": 8.0}}
    (tmp_path / "config.json").write_text(json.dumps(config, indent=2), encoding="utf-8-sig", newline="\r\n")
    facts = info(gunnel, tmp_path)
    assert facts["tensors"] == dict.fromkeys(kinds, 1)
    assert facts["parameters"] == sum(tensor.size for tensor in tensors.values())
    assert facts["weight_bytes"] == sum(tensor.nbytes for tensor in tensors.values())
    assert facts["metadata"]["rope_scaling.factor"] == 8

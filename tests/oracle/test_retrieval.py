"""Text encoders, prompts, shorter vectors and reranking, against sentence-transformers and llama.cpp."""

import json
import shutil
from functools import cache
from types import SimpleNamespace

import gguf
import numpy as np
import pytest
from encoders import CONTEXT, save_embedder, save_encoder, save_twin
from measures import PROSE, llama_cpp_says, worst_error
from python_rig import output_of, start_python
from sentence_transformers import CrossEncoder, SentenceTransformer
from server_rig import Server
from test_gpu_kernels import SHORT_SHADERS
from test_tiny_models import FLOAT_TOLERANCE, QUANTIZED_TOLERANCE, edit_config

# The last is longer than MPNet's farthest bucket.
TEXTS = ["a", *(PROSE[50 * i :][: 5 + 37 * i % 60].strip() for i in range(4)), "q " * 70]
QUERY, LONG = "what is an object", "z " * 300
GPU = ["--limit", "kernels=gpu", "--tuning", SHORT_SHADERS]
LANGUAGES = [
    "The harbour was full of small boats on Sunday morning.",
    "Der Hafen war am Sonntagmorgen voller kleiner Boote, trotz des Gewitters über der Straße.",
    "В воскресенье утром гавань была полна маленьких лодок.",
    "日曜日の朝、港は小さな船でいっぱいだった。ＡＢＣ１２３",
    "كان الميناء مليئًا بالقوارب الصغيرة صباح الأحد.",
    "रविवार की सुबह बंदरगाह छोटी नावों से भरा था। 😀",
    PROSE[:2500],
]


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    @cache
    def make(kind):
        folder = tmp_path_factory.mktemp("embedder")
        return SimpleNamespace(folder=folder, model=save_embedder(kind, folder))

    return make


@pytest.fixture(scope="module")
def reranker(tmp_path_factory):
    @cache
    def make(kind):
        folder = tmp_path_factory.mktemp("reranker")
        save_encoder(kind, folder, scores=True)
        return SimpleNamespace(folder=folder, model=CrossEncoder(str(folder), device="cpu"))

    return make


def embed(gunnel, model, texts, *options):
    printed = gunnel("embed", model, *options, stdin="\n".join(texts)).stdout
    return np.array([json.loads(line) for line in printed.splitlines()])


def scores_of(results):
    """In the documents' order, of results that have the best first."""
    scores = [result["relevance_score"] for result in results]
    assert scores == sorted(scores, reverse=True)
    return [result["relevance_score"] for result in sorted(results, key=lambda result: result["index"])]


def rerank(gunnel, model, query, documents, *options):
    printed = gunnel("rerank", model, query, "--json", *options, stdin="\n".join(documents)).stdout
    return scores_of([json.loads(line) for line in printed.splitlines()])


def llama_cpp(path, text, *options):
    command = ["llama-embedding", "-m", path, "-p", text, "--embd-output-format", "array", "--device", "none", *options]
    return np.array(json.loads(llama_cpp_says([*command, "-t", "1"], r"\[\[[-\d.,]+\]\]")[0]))


@pytest.mark.parametrize("kind", ["xlm-roberta", "mpnet", "nomic_bert", "gemma3_text"])
def test_encoder(gunnel, embedder, kind):
    made = embedder(kind)
    expected = made.model.encode_query(TEXTS, normalize_embeddings=True)
    assert worst_error(embed(gunnel, made.folder, TEXTS, "--input-type", "query"), expected) < FLOAT_TOLERANCE
    if kind != "mpnet":
        twin = save_twin(kind, made.folder, gguf.PoolingType.MEAN)
        found = embed(gunnel, twin, TEXTS)
        assert worst_error(found, made.model.encode(TEXTS, normalize_embeddings=True)) < FLOAT_TOLERANCE
        assert worst_error(found[3:4], llama_cpp(twin, TEXTS[3])) < FLOAT_TOLERANCE


@pytest.mark.parametrize("kind", ["bert", "xlm-roberta", "mpnet", "nomic_bert", "gemma3_text"])
def test_encoder_on_the_kernels_of_gpus(gunnel, embedder, tmp_path, kind):
    made = embedder(kind)
    found = embed(gunnel, made.folder, TEXTS, *GPU, "--quant", "q8_0", "--dump-wgsl", tmp_path)
    assert worst_error(found, made.model.encode(TEXTS, normalize_embeddings=True)) < QUANTIZED_TOLERANCE
    assert any(path.name.startswith("matmul_tensor_cores") for path in tmp_path.iterdir())


def test_prompts_and_dimensions(gunnel, embedder, tmp_path):
    made = embedder("nomic_bert")
    expected = made.model.encode(TEXTS, prompt_name="topic", truncate_dim=24, normalize_embeddings=True)
    folder = shutil.copytree(made.folder, tmp_path / "model")
    settings = folder / "config_sentence_transformers.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"default_prompt_name": "topic"}))
    assert worst_error(embed(gunnel, folder, TEXTS, "--dimensions", 24), expected) < FLOAT_TOLERANCE
    assert "query, document, topic" in gunnel.error("embed", folder, "-p", "a", "--input-type", "poem")
    assert "only 64 dimensions" in gunnel.error("embed", folder, "-p", "a", "--dimensions", 65)
    with Server(gunnel, made.folder) as server:
        reply = server.json("/v1/embeddings", {"input": TEXTS, "dimensions": 24, "input_type": "search_document"})
        expected = made.model.encode_document(TEXTS, truncate_dim=24, normalize_embeddings=True)
        assert worst_error(np.array([item["embedding"] for item in reply["data"]]), expected) < FLOAT_TOLERANCE
        assert "cross-encoder" in server.json("/v1/rerank", {"query": "a", "documents": ["b"]}, status=400)["message"]


def test_what_an_embedder_lacks_is_named(gunnel, embedder, tmp_path):
    folder = shutil.copytree(embedder("mpnet").folder, tmp_path / "model")
    assert "is_matryoshka" in gunnel.error("embed", folder, "-p", "a", "--dimensions", 8)
    assert "cross-encoder" in gunnel.error("rerank", folder, "a", "-p", "b")
    edit_config(folder / "1_Pooling", include_prompt=False)
    assert "include_prompt" in gunnel.error("embed", folder, "-p", "a", "--input-type", "query")
    edit_config(folder / "2_Dense", activation_function="torch.nn.modules.activation.ReLU")
    assert "ReLU" in gunnel.error("embed", folder, "-p", "a")
    (folder / "2_Dense/model.safetensors").unlink()
    assert "2_Dense/model.safetensors" in gunnel.error("embed", folder, "-p", "a")


@pytest.mark.parametrize(
    ("kind", "options"),
    [("bert", []), ("xlm-roberta", []), pytest.param("bert", GPU, marks=pytest.mark.slow)],
    ids=["bert", "roberta", "gpu"],
)
def test_rerank(gunnel, reranker, kind, options):
    made, documents = reranker(kind), [*TEXTS[:5], LONG]
    for query in [QUERY, "y " * 200] if not options else [QUERY]:
        expected = made.model.predict([(query, document) for document in documents])
        assert rerank(gunnel, made.folder, query, documents, "--truncate", *options) == pytest.approx(
            expected, abs=1e-5
        )


def test_rerank_from_gguf(gunnel, reranker):
    twin = save_twin("xlm-roberta", reranker("xlm-roberta").folder, gguf.PoolingType.RANK)
    expected = llama_cpp(twin, f"{QUERY}</s></s>{TEXTS[3]}", "--embd-normalize", "-1")
    assert rerank(gunnel, twin, QUERY, TEXTS[3:4]) == pytest.approx(expected[0, :1], abs=FLOAT_TOLERANCE)


def test_what_a_reranker_lacks_is_named(gunnel, reranker):
    folder = reranker("bert").folder
    assert "gunnel rerank" in gunnel.error("embed", folder, "-p", "a")
    assert f"document 2 and the query have 304 tokens, and the context holds {CONTEXT}" in gunnel.error(
        "rerank", folder, "a", "-p", "b", "-p", LONG
    )
    assert "one query" in gunnel.error("rerank", folder, "-p", "b", status=2)
    assert "pooler" in gunnel.error("rerank", save_twin("bert", folder, gguf.PoolingType.RANK), "a", "-p", "b")


def test_rerank_route(gunnel, reranker):
    made, documents = reranker("bert"), [*TEXTS[:5], LONG]
    expected = made.model.predict([(QUERY, document) for document in documents])
    request = {"query": QUERY, "documents": documents, "model": "any"}
    with Server(gunnel, made.folder) as server:
        assert "document 6" in server.json("/v1/rerank", request, status=400)["message"]
        reply = server.json("/v2/rerank", request | {"max_tokens_per_doc": 4096})
        assert scores_of(reply["results"]) == pytest.approx(expected, abs=1e-5)
        objects = [{"text": document} for document in documents]
        best = server.json(
            "/v1/rerank", request | {"documents": objects, "top_n": 2, "return_documents": True, "truncate": True}
        )
        assert [result["document"]["text"] for result in best["results"]] == [
            documents[i] for i in np.argsort(-expected)[:2]
        ]
        for name, wrong in [
            ("query", 1),
            ("documents", []),
            ("documents", [1]),
            ("documents", [""] * 10001),
            ("top_n", 0),
            ("rank_fields", ["title"]),
        ]:
            assert server.json("/v1/rerank", request | {name: wrong}, status=400)["error"]["param"] == name
        assert "rerank" in server.json("/v1/embeddings", {"input": "a"}, status=400)["error"]["message"]


def test_rerank_from_python(reranker):
    program = """
import gunnel, json, sys
with gunnel.load(sys.argv[1]) as engine:
    print(json.dumps(engine.rerank(query=sys.argv[2], documents=sys.argv[3:]).model_dump()["results"]))
"""
    made, documents = reranker("bert"), [*TEXTS[:5], "z " * 130]
    results = json.loads(output_of(start_python(program, made.folder, QUERY, *documents)))
    assert scores_of(results) == pytest.approx(made.model.predict([(QUERY, text) for text in documents]), abs=1e-5)


def download(name):
    from huggingface_hub import snapshot_download

    return snapshot_download(
        name,
        allow_patterns=[
            "*config*.json",
            "modules.json",
            "model.safetensors",
            "tokenizer.json",
            "special_tokens_map.json",
        ],
    )


@pytest.mark.slow
@pytest.mark.usefixtures("optimized")
@pytest.mark.parametrize("name", ["all-mpnet-base-v2", "paraphrase-multilingual-MiniLM-L12-v2"])
def test_real_embedder(gunnel, name):
    folder = download(f"sentence-transformers/{name}")
    expected = SentenceTransformer(folder, device="cpu").encode(LANGUAGES, normalize_embeddings=True)
    cosines = (embed(gunnel, folder, LANGUAGES, "--truncate") * expected).sum(1)
    print(cosines)
    assert cosines.min() > 0.9999


@pytest.mark.slow
@pytest.mark.usefixtures("optimized")
def test_real_cross_encoder(gunnel):
    folder, query = download("cross-encoder/ms-marco-MiniLM-L6-v2"), "When are Python objects garbage collected?"
    documents = [*PROSE.split(". ")[:30], PROSE[:4000]]
    expected = CrossEncoder(folder, device="cpu").predict([(query, document) for document in documents])
    found = rerank(gunnel, folder, query, documents, "--truncate")
    print(np.abs(found - expected).max())
    assert found == pytest.approx(expected, abs=1e-3)

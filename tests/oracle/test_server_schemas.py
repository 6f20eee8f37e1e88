"""Whatever a model samples under `response_format` is valid to jsonschema."""

import json
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from scripted_model import write_scripted_model
from server_rig import HELLO, Server
from test_grammar import CASES, validator

SHORT = [case for case in CASES if case.get("short")]
SEEDS = 10


@pytest.fixture(scope="module")
def client(gunnel, tmp_path_factory):
    """Its model has no script, so every token that the schema allows is as likely as any other."""
    model = write_scripted_model(tmp_path_factory.mktemp("dice"), scripts=())
    with Server(gunnel, model) as server, server.client() as made:
        yield made


def generate(client, schema, seed):
    shape = {"type": "json_schema", "json_schema": {"name": "value", "strict": True, "schema": schema}}
    reply = client.chat.completions.create(model="any", messages=HELLO, response_format=shape, seed=seed, temperature=1)
    assert reply.choices[0].finish_reason == "stop"
    return reply.choices[0].message.content


def test_there_are_200_generations_over_20_schemas():
    assert len(SHORT) >= 20
    assert len(SHORT) * SEEDS >= 200


@pytest.mark.parametrize("case", SHORT, ids=lambda case: case["name"])
def test_every_generation_validates(client, case):
    with ThreadPoolExecutor(SEEDS) as pool:
        texts = list(pool.map(lambda seed: generate(client, case["schema"], seed), range(SEEDS)))
    for text in texts:
        validator(case["schema"]).validate(json.loads(text))
    assert len(set(texts)) > 1


def test_a_keyword_that_cannot_be_enforced_is_refused_by_name(client):
    with pytest.raises(openai.BadRequestError, match="uniqueItems"):
        generate(client, {"type": "array", "items": {"type": "object"}, "uniqueItems": True}, 0)

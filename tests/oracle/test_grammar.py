"""What random walks write under a schema's masks is valid to jsonschema, and valid values can be written.

In schemas.json, a `short` schema ends a reply within about 150 tokens, even for a model with random weights.
"""

import datetime
import enum
import itertools
import json
import math
import os
import random
import re
import subprocess
import uuid
from decimal import Decimal
from pathlib import Path
from pydoc_data.topics import topics
from typing import Annotated, Literal

import pydantic
import pytest
from conftest import SHARED, shared_path
from jsonschema import Draft7Validator, Draft202012Validator
from jsonschema.validators import validator_for
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

CASES = json.loads(Path(__file__).with_name("schemas.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def own_vocabulary(tmp_path_factory):
    """Trained on JSON and prose with no splitting, so that tokens straddle quotes, brackets and characters."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.decoder = decoders.ByteLevel()
    texts = [text for case in CASES for value in [case["schema"], *case["examples"]] for text in spellings(value)]
    options = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet(), "max_token_length": 8, "show_progress": False}
    trainer = trainers.BpeTrainer(vocab_size=3000, special_tokens=["</s>"], **options)
    tokenizer.train_from_iterator(texts + topics["objects"].splitlines(), trainer)
    folder = tmp_path_factory.mktemp("vocabulary")
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text('{"eos_token": "</s>"}')
    (folder / "config.json").write_text("{}")
    return folder


@pytest.fixture(scope="module")
def walk(gunnel, own_vocabulary):
    usual = "llama-spm" if SHARED.is_dir() else "own"

    def run(jobs, vocabulary=usual):
        path = own_vocabulary if vocabulary == "own" else shared_path(f"fixtures/vocab/ggml-vocab-{vocabulary}.gguf")
        lines = "".join(json.dumps({"seed": seed, "hurry_after": 40, **job}) for seed, job in enumerate(jobs))
        command = [gunnel.path.parent / "tests/grammar_walk", path]
        result = subprocess.run(command, input=lines, capture_output=True, text=True, timeout=600, check=False)
        assert result.returncode == 0, result.stderr
        return list(zip(jobs, map(json.loads, result.stdout.splitlines()), strict=True))

    return run


def validator(schema):
    kind = validator_for(schema, Draft202012Validator)
    return kind(schema, format_checker=kind.FORMAT_CHECKER)


def without_repeats(pairs):
    assert len(dict(pairs)) == len(pairs), pairs
    return dict(pairs)


def check_walks(job, answer):
    """Returns the texts of the walks that ended."""
    texts = [walk["text"] for walk in answer["walks"] if walk["text"] is not None]
    for text in texts:
        value = json.loads(text, object_pairs_hook=without_repeats)
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()  # refuses lone surrogates and infinities
        assert validator(job["schema"]).is_valid(value), (job["schema"], text)
    return texts


def spellings(value):
    return [
        json.dumps(value),
        json.dumps(value, indent=2, ensure_ascii=False),
        json.dumps(value, separators=(",", ":")),
    ]


@pytest.mark.parametrize("vocabulary", ["own", "llama-spm", "gpt-2", "starcoder"])
def test_walks_validate_and_examples_fit(walk, vocabulary):
    assert sum(case["short"] for case in CASES) >= 20
    jobs = [
        {**case, "walks": 10, "checks": 1, "texts": [text for value in case["examples"] for text in spellings(value)]}
        | ({"hurry_after": 1000} if case["short"] else {})
        for case in CASES
    ]
    for job, answer in walk(jobs, vocabulary):
        assert answer["error"] is None
        assert all(answer["fits"]), job["name"]
        assert len(check_walks(job, answer)) == 10, job["name"]
        assert not job["short"] or max(walk["tokens"] for walk in answer["walks"][1::2]) <= 150, job["name"]


def test_formats(walk):
    names = [
        "date",
        "time",
        "date-time",
        "duration",
        "uuid",
        "email",
        "hostname",
        "ipv4",
        "ipv6",
        "uri",
        "uri-reference",
        "json-pointer",
    ]
    assert set(names) <= set(Draft202012Validator.FORMAT_CHECKER.checkers)
    for job, answer in walk([{"schema": {"type": "string", "format": name}, "walks": 20} for name in names]):
        assert len(check_walks(job, answer)) == 20


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"] = "cat"
    lives: Annotated[int, pydantic.Field(gt=0, le=9)]


class Dog(pydantic.BaseModel):
    kind: Literal["dog"] = "dog"
    weight: pydantic.PositiveFloat


class Owner(pydantic.BaseModel):
    id: uuid.UUID
    born: datetime.date
    seen: datetime.datetime | None
    pet: Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]
    colours: set[Colour]
    place: tuple[int, float]
    scores: dict[str, int]
    balance: Decimal
    heir: "Owner | None" = None


def test_what_pydantic_parses(walk):
    [(job, answer)] = walk([{"schema": Owner.model_json_schema(), "walks": 20}])
    texts = check_walks(job, answer)
    assert len(texts) == 20, answer["error"]
    for text in texts:
        pydantic.TypeAdapter(Owner.model_fields["pet"].rebuild_annotation()).validate_python(json.loads(text)["pet"])


def test_draft_7_tuples(walk):
    schema = {
        "$schema": Draft7Validator.META_SCHEMA["$id"],
        "items": [{"const": 1}],
        "additionalItems": {"type": "null"},
    }
    [(job, answer)] = walk([{"schema": schema, "walks": 10, "texts": ["[1, null]", "[1, 1]", "[null]"]}])
    assert answer["fits"] == [True, False, False]
    assert len(check_walks(job, answer)) == 10


def test_numbers_fit_exactly_when_they_are_in_range(walk):
    rng = random.Random(1)
    edges = [0, 1, -1, 9, 10, 99, 100, -128, 255, 0.1, -0.1, 0.5, 0.09, 99.99, -273.15, 1e-7, 2**31, 2**53 - 1, 1e300]
    numbers = [
        0,
        2,
        -2,
        9,
        10,
        11,
        99,
        100,
        101,
        -129,
        256,
        0.1,
        0.0999,
        0.1001,
        0.5,
        -0.1,
        99.99,
        99.991,
        -273.16,
        2**31,
    ]
    jobs = []
    for _ in range(100):
        low, high = sorted(rng.sample(edges, 2))
        bounds = {rng.choice(["minimum", "exclusiveMinimum"]): low, rng.choice(["maximum", "exclusiveMaximum"]): high}
        schema = {
            "type": rng.choice(["integer", "number"]),
            **dict(rng.sample(list(bounds.items()), rng.randint(1, 2))),
        }
        jobs.append({"schema": schema, "walks": 4, "texts": [json.dumps(number) for number in numbers]})
    for job, answer in walk(jobs):
        expected = [validator(job["schema"]).is_valid(number) for number in numbers]
        assert (answer["fits"] or [False] * len(numbers)) == expected, (job["schema"], answer["error"])
        check_walks(job, answer)


def random_bound(rng, power):
    digits = rng.choice([1, 1, 2, 5, 17])
    bound = float(f"{rng.choice('+-')}{rng.choice([1, rng.uniform(1, 9.4)]):.{digits - 1}f}e{power}")
    return int(bound) if 1 <= abs(bound) < 2**53 and rng.random() < 0.3 else bound


def test_bounds_of_any_magnitude(walk):
    """Walks stay in range, and the numbers on either side of each bound fit just when they are valid."""
    rng = random.Random(4)
    jobs = []
    for power in [*range(-30, 31), *range(-30, 31), -300, 300]:
        first = random_bound(rng, power)
        second = rng.choice(
            [0, first, first * 1.001, random_bound(rng, power), random_bound(rng, rng.randint(-30, 30))]
        )
        low, high = sorted([first, second])
        bounds = {rng.choice(["minimum", "exclusiveMinimum"]): low, rng.choice(["maximum", "exclusiveMaximum"]): high}
        kind = rng.choice(["number", "number", "integer"]) if abs(power) <= 30 else "number"
        schema = {"type": kind, **dict(rng.sample(list(bounds.items()), rng.choice([1, 2, 2])))}
        near = [math.nextafter(bound, way) for bound in (low, high) if bound for way in (-math.inf, bound, math.inf)]
        near += [(low + high) / 2, first * 10, first / 10]
        if kind == "integer":
            near = [int(number) + step for number in near if abs(number) < 2**53 for step in (-1, 0, 1)]
        texts = [json.dumps(number) for number in near]
        jobs.append({"schema": schema, "walks": 4, "texts": texts, "near": [low, high, (low + high) / 2]})
    jobs.append({"schema": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1e-5}, "walks": 16})
    jobs[-1] |= {"texts": ["0.00001", "0.000010", "1e-5", "0.000009", "9.9e-6", "0", "0.0"], "near": []}
    for job, answer in walk(jobs):
        is_valid = validator(job["schema"]).is_valid
        if answer["error"]:
            assert "no value" in answer["error"]
            candidates = itertools.product(job["near"], [float, int], [-1, 0, 1])
            assert not any(is_valid(kind(number) + step) for number, kind, step in candidates), job["schema"]
        else:
            assert answer["fits"] == [is_valid(json.loads(text)) for text in job["texts"]], job
            assert len(check_walks(job, answer)) == job["walks"]


def random_pattern(rng, depth):
    if not depth:
        return rng.choice(["a", "b", "1", ".", "[ab]", "[^a]", r"\d", r"\w", r"\S", "[a-b1]", "é", "^", "$", ""])
    a, b = random_pattern(rng, depth - 1), random_pattern(rng, rng.randrange(depth))
    repeat = rng.choice(["*", "+", "?", "{2}", "{1,2}", "{2,}", "*?"])
    return rng.choice(
        [a + b, a + b, f"(?:{a}|{b})", f"({a}){repeat}{b}", f"({a}){repeat}", f"(?={a}){b}", f"(?!{a}){b}"]
    )


def test_patterns_agree_with_python(walk):
    rng = random.Random(2)
    jobs = []
    for _ in range(250):
        pattern = rng.choice(["{}", "^(?:{})$"]).format(random_pattern(rng, 3))
        schema = {"type": "string", "pattern": pattern, "minLength": rng.randrange(3), "maxLength": rng.randint(2, 5)}
        strings = ["".join(rng.choices("ab1 ", k=rng.randrange(5))) for _ in range(8)]
        jobs.append({"schema": schema, "walks": 2, "texts": [json.dumps(string) for string in strings]})
    compiled = 0
    for job, answer in walk(jobs):
        if "repeated lookahead" not in (answer["error"] or ""):
            expected = [validator(job["schema"]).is_valid(json.loads(text)) for text in job["texts"]]
            assert (answer["fits"] or [False] * 8) == expected, (job, answer["error"])
            compiled += bool(check_walks(job, answer))
    assert compiled > 100


def random_schema(rng, depth):
    def inner():
        return random_schema(rng, depth - 1) if depth else rng.choice([True, False, {"type": "null"}, {"const": 1}])

    def several():
        return [inner() for _ in range(rng.randint(1, 3))]

    types = ["null", "boolean", "integer", "number", "string", "array", "object"]
    keywords = {
        "type": lambda: rng.sample(types, rng.randint(1, 2)),
        "enum": lambda: rng.sample([None, True, 0, 1, 1.0, 2.5, "", "a", "bcd", [], [1], {"a": 1}], 4),
        "properties": lambda: {key: inner() for key in rng.sample("abc", 2)},
        "required": lambda: rng.sample("abc", rng.randint(1, 2)),
        "propertyNames": lambda: rng.choice([{"enum": ["a", "b", "z"]}, {"maxLength": 1}, {"pattern": "^[b-d]$"}]),
        "patternProperties": lambda: {key: inner() for key in rng.sample(["^a", "b", "^[a-c]$", "^x+$"], 2)},
        "dependentRequired": lambda: {rng.choice("abc"): [rng.choice("abc")]},
        "dependentSchemas": lambda: {rng.choice("abc"): inner()},
        "pattern": lambda: rng.choice(["^a", "b$", "^$"]),
        "const": lambda: rng.choice([None, 1, "a"]),
        "uniqueItems": lambda: True,
        "multipleOf": lambda: rng.randint(1, 4),
        **dict.fromkeys(["items", "additionalProperties", "not", "if", "then", "else"], inner),
        **dict.fromkeys(["prefixItems", "anyOf", "oneOf", "allOf"], several),
        **dict.fromkeys(
            [end + noun for end in ("min", "max") for noun in ("Items", "Length", "Properties", "imum")],
            lambda: rng.randrange(3),
        ),
    }
    weights = [{"type": 6, "oneOf": 3}.get(name, 1) for name in keywords]
    return {name: keywords[name]() for name in rng.choices(list(keywords), weights, k=rng.randint(1, 4))}


VALUES = [None, True, 0, 1, 2, 1.5, -1, "", "a", "ab", [], [1], [1, 1], ["a", None], {}, {"x": 1}]
VALUES += [dict.fromkeys(keys, value) for keys in ["a", "b", "ab", "bc", "abc"] for value in [None, 1, "a"]]


def test_random_schemas_are_enforced_or_refused(walk):
    rng = random.Random(3)
    instances = [json.dumps(value) for value in VALUES]
    schemas = [random_schema(rng, 2) for _ in range(int(os.environ.get("GUNNEL_FUZZ_ROUNDS", "400")))]
    compiled = 0
    jobs = [{"schema": schema, "walks": 3, "hurry_after": 8, "instances": instances} for schema in schemas]
    for job, answer in walk(jobs, "own"):
        assert answer["error"] is None or re.match(r'schema.*: ("\w+" |no value)', answer["error"])
        compiled += bool(check_walks(job, answer))
        fitting = itertools.compress(VALUES, answer["instances"])
        assert all(map(validator(job["schema"]).is_valid, fitting)), job["schema"]
    assert compiled > 0.6 * len(schemas)


ABC = {"type": "object", "properties": dict.fromkeys("abc", True), "additionalProperties": False}
DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}


@pytest.mark.parametrize(
    "schemas",
    [
        [
            {"type": "object", "patternProperties": {"^a": {"type": "integer"}, "[ab]": {"enum": [1, "a"]}}},
            ABC | {"patternProperties": {"^[ax]$": {"type": "integer"}}},
        ],
        [
            ABC | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
            {"oneOf": [{"type": "integer"}, {"type": "number", "minimum": 1}, {"enum": ["a", 0]}]},
            {"type": "string", "oneOf": [{"pattern": "^a"}, {"maxLength": 1}]},
            ABC | {"oneOf": [{"properties": {"a": {"type": "null"}}}, {"properties": {"b": {"const": 1}}}]},
        ],
        [
            {"not": {"enum": [1, "a", None]}},
            ABC | {"if": {"required": ["a"]}, "then": {"required": ["c"]}, "else": {"maxProperties": 1}},
            ABC | DRAFT_4 | {"dependencies": {"a": ["b"], "b": {"properties": {"a": {"type": "null"}}}}},
            DRAFT_4 | {"type": "number", "minimum": 0, "exclusiveMinimum": True, "not": {"minimum": 2}},
        ],
    ],
    ids=["patternProperties", "oneOf", "negations"],
)
def test_just_the_valid_values_fit(walk, schemas):
    instances = [json.dumps(value) for value in VALUES]
    for job, answer in walk([{"schema": schema, "instances": instances, "walks": 4} for schema in schemas], "own"):
        assert answer["instances"] == list(map(validator(job["schema"]).is_valid, VALUES)), job["schema"]
        assert check_walks(job, answer)

"""`gunnel template` against transformers' apply_chat_template."""

import copy
import itertools
import json
import os
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gguf
import pytest
import template_cases as cases
import tokenizers
from conftest import error_of
from jinja2 import TemplateError
from transformers import PreTrainedTokenizerFast

FIXTURES = sorted((Path(__file__).resolve().parents[3] / "shared/fixtures/templates").glob("*.jinja"))
ROUNDS = int(os.environ.get("GUNNEL_FUZZ_ROUNDS", "600"))
TOKENS = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}
# The other templates are written for strings.
READ_PARTS = {"Qwen3.5-4B", "google-gemma-4-31B-it", "mistralai-Ministral-3-14B-Reasoning-2512"}
VARIABLES = {"messages": [cases.ASK], "chat_template_kwargs": cases.VARIABLES}

# Python warns about some of the odd expressions that jinja2 compiles here.
pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore:invalid escape sequence")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A vocabulary with no chat template."""
    path = tmp_path_factory.mktemp("templates") / "vocabulary.gguf"
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("llama")
    writer.add_token_list([*TOKENS.values(), *(f"<0x{byte:02X}>" for byte in range(256))])
    writer.add_token_types([2, 3, 3] + [6] * 256)
    writer.add_token_scores([0.0] * 259)
    writer.add_unk_token_id(0)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


@pytest.fixture(scope="module")
def oracle():
    """Gives the prompt, or the exception."""
    words = tokenizers.models.WordLevel({token: i for i, token in enumerate(TOKENS.values())}, "<unk>")
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer(words), **TOKENS)

    def render(source, request):
        last = request["messages"][-1]
        continued = (
            last["role"] == "assistant" and not last.get("tool_calls") and "add_generation_prompt" not in request
        )
        try:
            return tokenizer.apply_chat_template(
                request["messages"],
                tools=request.get("tools"),
                chat_template=source,
                tokenize=False,
                add_generation_prompt=request.get("add_generation_prompt", not continued),
                continue_final_message=continued,
                **request.get("chat_template_kwargs", {}),
            )
        except Exception as exception:
            return exception

    return render


@pytest.fixture
def arguments(model, tmp_path):
    """Saves a template and a request, and gives the command line for them."""
    numbers = itertools.count()

    def save(source, request):
        stem = tmp_path / str(next(numbers))
        stem.with_suffix(".jinja").write_bytes(source.encode())
        stem.with_suffix(".json").write_bytes((request if isinstance(request, str) else json.dumps(request)).encode())
        return "template", model, "-f", stem.with_suffix(".json"), "--chat-template", stem.with_suffix(".jinja")

    return save


@pytest.fixture
def check(gunnel, oracle, arguments):
    def compare(source, request, sent=None):
        expected = oracle(source, request)
        command = arguments(source, as_openai_sends(sent or request))
        if isinstance(expected, str):
            actual = gunnel(*command).stdout
            assert actual == expected or actual == oracle(source, request), source  # the date may have changed
            return
        message = gunnel.error(*command)
        assert "line " in message
        if type(expected) is TemplateError:
            assert str(expected) in message

    return compare


def as_openai_sends(request):
    request = copy.deepcopy(request)
    for message in request["messages"]:
        for call in message.get("tool_calls", []):
            call["function"]["arguments"] = json.dumps(call["function"]["arguments"])
    return request


def with_parts_joined(request):
    request = copy.deepcopy(request)
    for message in request["messages"]:
        if isinstance(message["content"], list) and all("text" in part for part in message["content"]):
            message["content"] = "\n".join(part["text"] for part in message["content"])
    return request


def with_thinking_parts(request):
    """Mistral's templates take an earlier reply's reasoning as a part of its content."""
    request = copy.deepcopy(request)
    for message in request["messages"]:
        if thoughts := message.get("reasoning_content") or message.get("reasoning"):
            message["content"] = [{"type": "thinking", "thinking": thoughts}, *cases.parts(message["content"])]
    return request


def with_marks(request):
    """The request with a mark for each text and for each call's arguments, and those marks."""
    request, marks = json.loads(json.dumps(request)), []  # a deep copy would still share a repeated message

    def mark():
        marks.append(f"MARK{len(marks)}X")
        return marks[-1]

    for message in request["messages"]:
        for holder, key in (
            [(part, "text") for part in message["content"]]
            if isinstance(message["content"], list)
            else [(message, "content")]
        ):
            if holder.get(key):
                holder[key] = mark()
        for call in message.get("tool_calls", []):
            call["function"]["arguments"] = {"city": mark()}
    return request, marks


def requests():
    system = [cases.say("system", " Be brief. /think ")]
    for messages, lead, tools in itertools.product(cases.CONVERSATIONS.values(), ([], system), (None, cases.TOOLS)):
        yield {"messages": lead + messages, "tools": tools}
    yield {"messages": cases.CONVERSATIONS["thinking"], "add_generation_prompt": False}
    for thinking in (True, False):
        extra = {"enable_thinking": thinking, "builtin_tools": ["browser", "python"], "reasoning_effort": "low"}
        yield {"messages": [cases.ASK], "chat_template_kwargs": extra}


@pytest.mark.parametrize("template", [*FIXTURES, *cases.STYLES], ids=lambda template: Path(template).stem)
def test_conversations(template, check, oracle, gunnel, arguments):
    """The prompt is transformers' wherever that has all the texts. Elsewhere it has them all the same."""
    source = cases.STYLES.get(template) or template.read_text(encoding="utf-8")
    compared = 0
    for sent in requests():
        request = sent if Path(template).stem in READ_PARTS else with_parts_joined(sent)
        request = with_thinking_parts(request) if "Ministral" in str(template) else request
        marked, marks = with_marks(request)
        if isinstance(prompt := oracle(source, marked), str) and all(mark in prompt for mark in marks):
            check(source, request, sent)
            compared += 1
            continue
        marked, marks = with_marks(sent)
        command = arguments(source, as_openai_sends(marked))
        if sent["messages"][-1] in (cases.CONVERSATIONS["image"][-1], cases.CONVERSATIONS["out of turn"][-1]):
            try:
                prompt = gunnel(*command).stdout
            except AssertionError:
                assert f"messages[{len(sent['messages']) - 1}] has" in gunnel.error(*command)
                continue
        else:
            prompt = gunnel(*command).stdout
        assert all(mark in prompt for mark in marks)
    assert compared >= 8


def test_fixtures_are_present(shared):
    assert FIXTURES, f"{shared} has no templates"


def test_smollm_own_template(gunnel, smollm):
    tokenizer = PreTrainedTokenizerFast.from_pretrained(smollm)
    messages = cases.CONVERSATIONS["unicode"]
    expected = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    assert gunnel("template", smollm, stdin=json.dumps({"messages": messages})).stdout == expected


@pytest.mark.parametrize("source", [f"{{{{ {line} }}}}" for line in cases.EXPRESSIONS] + cases.STATEMENTS)
def test_language(source, check):
    check(source, VARIABLES)


def test_date(check):
    check("{{ strftime_now('%Y-%m-%d %y %e %-d %j %a %A %b %B %F %w %I %p %% é%Z') }}", VARIABLES)


def test_floats(check):
    generator = random.Random(1)
    numbers = [round(generator.uniform(-9, 9), generator.randrange(18)) * 10.0**power for power in range(-300, 300)]
    check("{{ x }}{{ x|tojson }}", {"messages": [cases.ASK], "chat_template_kwargs": {"x": numbers}})


def test_random_white_space(check):
    generator = random.Random(2)
    check("".join(cases.random_layout(generator) for _ in range(300)), VARIABLES)


def test_random_expressions(gunnel, oracle, arguments):
    """The result is jinja2's, or an error where that raises or where gunnel names something as unsupported."""
    generator = random.Random(3)
    sources = [f"{{{{ [{cases.random_expression(generator, 3)}] }}}}" for _ in range(ROUNDS)]

    def run(source):
        result = gunnel(*arguments(source, VARIABLES), status=(0, 1))
        return RuntimeError(error_of(result)) if result.returncode else result.stdout

    with ThreadPoolExecutor(2) as pool:
        results = list(zip(sources, pool.map(run, sources), (oracle(s, VARIABLES) for s in sources), strict=True))
    rendered = [row for row in results if isinstance(row[2], str)]
    refused = [row for row in rendered if not isinstance(row[1], str) and "supported" in str(row[1])]
    assert [row for row in rendered if row[1] != row[2] and row not in refused] == []
    assert [row for row in results if isinstance(row[1], str) and not isinstance(row[2], str)] == []
    assert len(refused) < ROUNDS / 100
    assert len(rendered) > ROUNDS / 4


def test_bom_and_crlf(gunnel, arguments):
    source = "{% for m in messages %}\n{{ m.content + '\n' }}\n{% endfor %}\nend\n"
    request = json.dumps({"messages": [cases.ASK]}, indent=1)
    saved = ["\ufeff" + text.replace("\n", "\r\n") for text in (source, request)]
    assert gunnel(*arguments(*saved)).stdout == gunnel(*arguments(source, request)).stdout == "Weather?\n\nend"


def test_a_template_inside_json(gunnel, model, tmp_path):
    request, path = json.dumps({"messages": [cases.ASK]}), tmp_path / "tokenizer_config.json"
    path.write_text(json.dumps({"model_max_length": 10**30, "chat_template": '{{ messages[0]["content"] }}\n!'}))
    assert gunnel("template", model, "--chat-template", path, stdin=request).stdout == "Weather?\n!"
    for content in (request, '{"chat_template": "{{ messages }}",}'):
        path.write_text(content)
        assert ".jinja" in gunnel.error("template", model, "--chat-template", path, stdin=request)


def test_model_without_template(gunnel, model):
    message = gunnel.error("template", model, stdin=json.dumps({"messages": [cases.ASK]}))
    assert "--raw" in message
    assert "--chat-template" in message

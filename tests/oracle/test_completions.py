"""Tool calls and response formats, with real chat templates and two of our own. jinja2 writes what a model would."""

import functools
import json
import os
import re

import pytest
from completion_rig import ASK, FAMILIES, OWN_TEMPLATES, Reply, Rig, read_reply
from conftest import shared_path
from jsonschema import Draft202012Validator
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletionChunk

ROUNDS = int(os.environ.get("GUNNEL_FUZZ_ROUNDS", "40"))


def tool(name, properties, required=(), **more):
    schema = {"type": "object", "properties": properties, "required": list(required), **more}
    return {"type": "function", "function": {"name": name, "description": "Does it", "parameters": schema}}


WEATHER = {
    "city": {"type": "string"},
    "days": {"type": "integer", "minimum": 1, "maximum": 9},
    "unit": {"type": "string", "enum": ["C", "F"]},
}
PLACE = {"type": "object", "properties": {"name": {"type": "string"}, "x": {"type": "number"}}, "required": ["x"]}
# In the order of the alphabet, as Gemma's template sorts them.
MIXED = {
    "code": {"type": "string"},
    "flag": {"type": "boolean"},
    "list": {"type": "array", "items": PLACE},
    "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    "size": {"anyOf": [{"type": "string"}, {"type": "integer", "minimum": 10}]},
    "x:ids[]": {"type": "integer"},
}
TOOLS = [tool("get_weather", WEATHER, ["city"]), tool("get", MIXED), tool("clock.now", {})]
SCHEMAS = {item["function"]["name"]: item["function"]["parameters"] for item in TOOLS}
AWKWARD = 'if a < "b\\n":\n\t{x: [1]},\n</param\n\né😀\x01 call:get{ "name":"get"\n'
CALLS = [
    ("get_weather", {"city": "Zürich", "days": 3, "unit": "C"}),
    ("clock.now", {}),
    ("get", {"code": AWKWARD, "flag": True, "list": [{"name": "}]", "x": -1.5}, {"x": 2}], "note": "a", "size": 12}),
    ("get", {"code": "12", "flag": False, "list": [], "note": "true", "size": "5", "x:ids[]": 1}),
    ("get", {"code": "", "note": None}),
]
JSON_FORMAT = {"type": "json_schema", "json_schema": {"name": "w", "schema": SCHEMAS["get_weather"]}}
every_family = pytest.mark.parametrize("name", FAMILIES)


@pytest.fixture(scope="module")
def rigs(gunnel, tmp_path_factory):
    @functools.cache
    def make(name):
        family = FAMILIES[name]
        source = (
            OWN_TEMPLATES.get(family.template) or shared_path(f"fixtures/templates/{family.template}.jinja").read_text()
        )
        return Rig(gunnel.path.parent / "tests/completion_filter", tmp_path_factory.mktemp("rig"), family, source)

    return make


def turn(calls, content="", reasoning="", encode=lambda arguments: arguments):
    listed = [
        {"id": f"abcdefgh{at}", "type": "function", "function": {"name": name, "arguments": encode(arguments)}}
        for at, (name, arguments) in enumerate(calls)
    ]
    thought = {"reasoning_content": reasoning, "thinking": reasoning} if reasoning else {}
    return {"role": "assistant", "content": content, **thought, **({"tool_calls": listed} if calls else {})}


def decoded(reply):
    return [(name, json.loads(arguments)) for name, arguments in reply.calls]


@every_family
def test_calls_come_back_as_the_template_was_given_them(rigs, name):
    rig = rigs(name)
    content, reasoning = "Let me see." * rig.family.preamble, "Call {it}" * rig.family.reasons
    for calls in [CALLS[:1], CALLS] if rig.family.parallel else [[call] for call in CALLS]:
        reply = rig.reply(rig.written(turn(calls, content, reasoning), TOOLS), tools=TOOLS, stop=["city"])
        assert (decoded(reply), reply.finish) == (calls, "tool_calls")
        assert (reply.content, reply.reasoning.strip()) == (content, reasoning)


@pytest.mark.parametrize("name", ["qwen3", "qwen3.5", "gemma4"])
def test_the_official_client_adds_up_a_stream(rigs, name):
    rig = rigs(name)
    written = rig.written(turn(CALLS[:2], reasoning="Hm"), TOOLS)
    state = ChatCompletionStreamState()
    for chunk in rig.one(written, tools=TOOLS, stream=True, stream_options={"include_usage": True})["out"]:
        state.handle_chunk(ChatCompletionChunk.model_validate(chunk))
    final = state.get_final_completion()
    calls = [(call.function.name, json.loads(call.function.arguments)) for call in final.choices[0].message.tool_calls]
    assert (calls, final.choices[0].finish_reason, chunk["choices"]) == (CALLS[:2], "tool_calls", [])
    assert final.usage.total_tokens == final.usage.prompt_tokens + final.usage.completion_tokens


@every_family
def test_tool_choice(rigs, name):
    rig = rigs(name)
    weather, clock = (rig.written(turn([call], reasoning="Hm" * rig.family.reasons), TOOLS) for call in CALLS[:2])
    words = rig.written(turn([], "Hello"), TOOLS)
    named = {"type": "function", "function": {"name": "get_weather"}}
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [named]}}
    for choice in ["required", named, allowed]:
        assert decoded(rig.reply(weather, tools=TOOLS, tool_choice=choice)) == CALLS[:1]
        assert "masked" in rig.one(words, tools=TOOLS, tool_choice=choice)
        assert ("masked" in rig.one(clock, tools=TOOLS, tool_choice=choice)) == (choice != "required")
    assert rig.reply(words, tools=TOOLS).content == "Hello"
    refused = rig.one(weather, tools=TOOLS, tool_choice="none")
    assert "masked" in refused or not read_reply(refused).calls
    assert rig.tokenizer.decode(refused["prompt"], skip_special_tokens=False).count("get_weather") == 0
    if rig.family.parallel:
        both = rig.written(turn(CALLS[:2]), TOOLS)
        single = rig.one(both, tools=TOOLS, parallel_tool_calls=False)
        # These two lead on to the second call before the first is closed: with a comma, and within the token ">\n<".
        leads_on = name in ("nemo", "hermes-spelled")
        assert "masked" in single if leads_on else decoded(read_reply(single)) == CALLS[:1]


@every_family
def test_a_call_is_held_to_its_tool(rigs, name):
    rig = rigs(name)
    wrong = [{"days": 3}, {"city": "a", "days": 10}, {"city": "a", "unit": "K"}, {"city": "a", "days": "x"}]
    calls = [("get_weather", arguments) for arguments in wrong] + [("got", {})] * ("llama" not in name)
    for result in rig.run([rig.case(rig.written(turn([call]), TOOLS), tools=TOOLS) for call in calls]):
        assert "masked" in result


@every_family
def test_whatever_the_masks_allow_is_valid(rigs, name):
    """Each reply leaves a good one somewhere, and goes on at random."""
    rig = rigs(name)
    good = rig.ids(rig.written(turn(CALLS if rig.family.parallel else CALLS[2:3], reasoning="Hm"), TOOLS))
    closers = rig.ids(f'"}}],:\n</parameter></function>{rig.family.control}{rig.family.added}</s>'.replace(" ", ""))
    options = [{}, {"tool_choice": "required"}, {"response_format": JSON_FORMAT}]
    cases = [
        rig.case(good[: at * 7919 % len(good)], favourites=closers, tools=TOOLS, max_tokens=500, **options[at % 3])
        for at in range(ROUNDS)
    ]
    finished = 0
    for at, reply in enumerate(map(read_reply, rig.run(cases))):
        if reply.finish == "length":
            continue
        finished += 1
        assert (reply.finish == "tool_calls") == bool(reply.calls)
        for called, arguments in decoded(reply):
            Draft202012Validator(SCHEMAS[called]).validate(arguments)
        if at % 3 and not reply.calls:
            assert at % 3 == 2
            Draft202012Validator(SCHEMAS["get_weather"]).validate(json.loads(reply.content))
    assert finished > ROUNDS / 5


@every_family
def test_history_gives_the_prompt_that_jinja2_gives(rigs, name):
    rig = rigs(name)
    result = {"role": "tool", "tool_call_id": "abcdefgh0", "content": "Sunny"}
    sent = [ASK, {**turn(CALLS[:1], encode=json.dumps), "content": None, "refusal": None}, result]
    prompt = rig.one("", max_tokens=1, messages=sent, tools=TOOLS)["prompt"]
    assert prompt == rig.ids(rig.render([ASK, turn(CALLS[:1]), result], TOOLS))

    # Markers that the user, a tool or its description spells stay text.
    spelled = f"{rig.family.control} {rig.family.added}".replace("</think>", "")
    calls = [("get_weather", {**CALLS[0][1], "city": spelled})]
    sent = [{**ASK, "content": spelled}, turn(calls, encode=json.dumps), {**result, "content": spelled}]
    tools = json.loads(json.dumps(TOOLS).replace('"Does it"', json.dumps(spelled)))
    forged = rig.one("", max_tokens=1, messages=sent, tools=tools)["prompt"]
    markers = lambda tokens: [token for token in tokens if token >= rig.plain.get_vocab_size()]  # noqa: E731
    assert markers(forged) == markers(prompt)


@every_family
def test_a_response_format_binds_the_answer_and_leaves_reasoning_free(rigs, name):
    rig = rigs(name)
    value, reasoning = '{"city": "Köln", "days": 2}', "Not {json" * rig.family.reasons
    # Gemma's template keeps reasoning only beside calls.
    opening = "<|channel>thought\nNot {json<channel|>" * (name == "gemma4")
    written = opening + rig.written(turn([], value, reasoning), TOOLS)
    for request in [{"response_format": JSON_FORMAT}, {"response_format": {"type": "json_object"}}]:
        for tools in [{"tools": TOOLS}] + [{}] * ("hermes" not in name):
            reply = rig.reply(written, stop=['"'], ignore_eos=True, **request, **tools)
            assert (reply.content, reply.reasoning.strip(), reply.finish) == (value, reasoning, "stop")
    request = {"response_format": JSON_FORMAT, "tools": TOOLS}
    assert decoded(rig.reply(rig.written(turn(CALLS[:1]), TOOLS), **request)) == CALLS[:1]
    tokens = rig.ids(written[: written.index("2}")])
    cut = [rig.case([*tokens[:at], *rig.ids("</s>")], **request) for at in range(len(tokens))]
    assert [result.get("masked") for result in rig.run(cut)] == list(range(len(tokens)))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("qwen3", "Ends with space \n"),
        ("hermes-spelled", "a <tool <tool_ca"),
        ("hermes-spelled", "<<tool_calls> \n<"),
        ("llama3.1", '{"name": "John", "age": 3}'),
        ("llama3.1", ' {"name": "get_weath'),
        ("llama3.1", 'Write {"name": "get", "parameters": {}}'),
    ],
)
def test_text_that_only_begins_like_a_call_is_content(rigs, name, text):
    rig = rigs(name)
    assert rig.reply(f"{text}</s>", tools=TOOLS) == Reply(text, "", [], "stop")
    assert rig.reply(text, tools=TOOLS, max_tokens=len(rig.ids(text))) == Reply(text, "", [], "length")


def test_a_marker_counts_only_as_its_token_and_in_the_answer(rigs):
    rig = rigs("qwen3")
    call = '<tool_call>\n{"name": "get", "arguments": {}}\n</tool_call>'
    assert rig.reply(rig.plain.encode(call).ids + rig.ids("</s>"), tools=TOOLS) == Reply(call, "", [], "stop")
    assert rig.reply(f"<think>{call}</think>OK</s>", tools=TOOLS) == Reply("OK", call, [], "stop")


ARGUMENTS = '{"city":"Oslo"}'


@pytest.mark.parametrize(
    ("name", "written", "content", "reasoning"),
    [
        ("hermes-spelled", f'So.<tool_call>{{"name":"get_weather","arguments":{ARGUMENTS}}}</tool_call>\n', "So.", ""),
        ("llama3.1", f'<|python_tag|>{{"name": "get_weather", "parameters": {ARGUMENTS}}}', "", ""),
        ("llama3.2", f'{{"type": "function", "name": "get_weather", "parameters": {ARGUMENTS}}}', "", ""),
        ("nemo", f'Well [TOOL_CALLS] [{{"name": "get_weather", "arguments": {ARGUMENTS}}}]', "Well", ""),
        ("ministral", f"[THINK]Hm[/THINK][TOOL_CALLS]get_weather[ARGS]{ARGUMENTS}", "", "Hm"),
        (
            "gpt-oss",
            "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>commentary<|message|>So<|end|>"
            f"<|start|>assistant<|channel|>commentary to=functions.get_weather <|constrain|>json<|message|>{ARGUMENTS}",
            "So",
            "Hm",
        ),
    ],
)
def test_forms_that_models_write_and_templates_do_not(rigs, name, written, content, reasoning):
    rig = rigs(name)
    reply = rig.reply(f"{written}</s>", tools=TOOLS)
    assert reply == Reply(content, reasoning, [("get_weather", ARGUMENTS)], "tool_calls")
    echoed = [ASK, turn(reply.calls, content, reasoning), {"role": "tool", "tool_call_id": "x", "content": "Rain"}]
    assert "error" not in rig.one("", max_tokens=1, messages=echoed, tools=TOOLS)


def test_xml_parameters_come_in_any_order_and_need_not_be_declared(rigs):
    rig = rigs("qwen3-coder")
    free = {"type": "function", "function": {"name": "free", "parameters": {"type": "object"}}}
    calls = [("get_weather", {"unit": "F", "city": "Rome", "days": 1}), ("free", {'a"': [1], "b": "[1", "c": 2})]
    assert decoded(rig.reply(rig.written(turn(calls), TOOLS), tools=[*TOOLS, free])) == calls


def xml_call(name, *arguments):
    body = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments)
    return f"<tool_call>\n<function={name}>\n{body}</function>\n</tool_call>"


@pytest.mark.parametrize("strict", [False, True])
def test_an_xml_argument_comes_once(rigs, strict):
    rig, text = rigs("qwen3-coder"), {"type": "string"}
    tools = [tool("f", {"a": text, "b": text, "c": text}, ["a"]), tool("g", {"a": text}, additionalProperties=text)]
    tools = [{**item, "function": {**item["function"], "strict": strict}} for item in tools]
    good = [("f", "cab"), ("g", ["x", "a", "xy"])]
    bad = [("f", "aa"), ("f", "bab"), ("f", "abb"), ("f", "b"), ("g", "aa"), ("g", "xyx")]
    cases = [rig.case(xml_call(name, *((key, "v") for key in keys)) + "</s>", tools=tools) for name, keys in good + bad]
    assert ["masked" in result for result in rig.run(cases)] == [False] * len(good) + [True] * len(bad)


@pytest.mark.parametrize("name", ["qwen3", "qwen3.5", "nemo", "gemma4"])
def test_required_arguments_in_any_order_a_dictionary_and_a_huge_bound(rigs, name):
    rig = rigs(name)
    properties = {
        "path": {"type": "string"},
        "options": {"type": "object", "properties": {}},
        "micros": {"type": "integer", "minimum": 0, "maximum": 9223372036854776000},
    }
    tools, calls = [tool("f", properties, properties)], [("f", {"micros": 2**62, "options": {"page": 2}, "path": "a"})]
    assert decoded(read_reply(rig.one(rig.written(turn(calls), tools), tools=tools))) == calls


def test_calls_that_end_open_reasoning_are_calls(rigs):
    rig, call = rigs("qwen3.5"), xml_call("get_weather", ("city", "Oslo"))
    oslo = ("get_weather", '{"city": "Oslo"}')
    for options in [{}, {"tool_choice": "required"}, {"parallel_tool_calls": False}]:
        assert rig.reply(f"Hm{call}\n<|im_end|>", tools=TOOLS, **options) == Reply("", "Hm", [oslo], "tool_calls")
    assert rig.reply(f"{call}\n{call}<|im_end|>", tools=TOOLS) == Reply("", "", [oslo, oslo], "tool_calls")
    musing = f"Say <tool_call> or {call}?"
    assert rig.reply(f"{musing}{call}<|im_end|>", tools=TOOLS) == Reply("", musing, [oslo], "tool_calls")
    assert rig.reply(f"{musing}<|im_end|>", tools=TOOLS) == Reply("", musing, [], "stop")
    assert rig.reply(call, tools=TOOLS, max_tokens=len(rig.ids(call))) == Reply("", call, [], "length")
    assert "masked" in rig.one(f"{musing}<|im_end|>", tools=TOOLS, tool_choice="required")


@every_family
def test_a_prefill_is_continued_as_answer_and_as_json(rigs, name):
    rig, end = rigs(name), "<|return|>" if name == "gpt-oss" else "</s>"

    def reply(prefill, written, **request):
        result = rig.one(written + end, messages=[ASK, turn([], prefill)], tools=TOOLS, **request)
        assert rig.tokenizer.decode(result["prompt"], skip_special_tokens=False).endswith(prefill)
        return read_reply(result)

    assert reply("The boats are", " in") == Reply(" in", "", [], "stop")
    assert reply('{"city": "New', ' York"}', response_format=JSON_FORMAT).content == ' York"}'
    assert reply("Here:", '{"city": "York"}', response_format=JSON_FORMAT).content == '{"city": "York"}'


def test_other_engines_spellings(rigs):
    rig = rigs("qwen3")

    def outcome(written="", **request):
        (result,) = rig.run([rig.case(written, **{"max_tokens": None} | request)])
        reply = None if "masked" in result else read_reply(result)
        return result["prompt"], reply, result.get("ignored")

    off, short = outcome(max_tokens=1, reasoning_effort="none"), outcome("Hello</s>", max_tokens=2)
    assert off != outcome(max_tokens=1)
    for request in [
        {"think": False},
        {"enable_thinking": False},
        {"thinking": {"type": "disabled"}},
        {"reasoning": {"effort": "none"}},
    ]:
        assert outcome(max_tokens=1, **request) == off
    for request in [{"num_predict": 2}, {"max_new_tokens": 2}, {"options": {"num_predict": 2}}]:
        assert outcome("Hello</s>", **request) == short
    assert outcome("Hello</s>", stop_sequences=["l"], think=True, seed=2**64 - 1)[1:] == (
        Reply("He", "", [], "stop"),
        None,
    )
    schema = SCHEMAS["get_weather"]
    for request in [
        {"json_schema": schema},
        {"guided_json": json.dumps(schema)},
        {"format": schema},
        {"structured_outputs": {"json": schema}},
    ]:
        assert outcome("{}", **request)[1:] == (None, None)
        assert outcome(ARGUMENTS, **request)[1].content == ARGUMENTS
    assert (
        outcome("Hi</s>", num_ctx=8, dry_multiplier=0, dry_base=1.75, x=None, repeat_last_n=9)[2] == "num_ctx, dry_base"
    )


@pytest.mark.parametrize("name", ["qwen3", "qwen3.5", "gemma4"])
def test_arguments_stream_and_a_cut_call_ends_as_length(rigs, name):
    rig = rigs(name)
    written = rig.written(turn([("get_weather", {"city": "é" * 30})], reasoning="Hm"), TOOLS)
    tokens = rig.ids(written[: written.index("é") + 20])[:-1]
    reply = rig.reply(tokens, tools=TOOLS, max_tokens=len(tokens))
    assert reply.finish == "length"
    assert re.fullmatch('{"city": ?"é{19}', reply.calls[0][1])
    chunks = rig.one(written, tools=TOOLS, stream=True)["out"]
    assert sum("tool_calls" in chunk["choices"][0]["delta"] for chunk in chunks) > 30


@pytest.mark.parametrize("name", ["qwen3", "qwen3.5", "gpt-oss"])
def test_the_most_tools_and_parameters_fit(rigs, name):
    rig = rigs(name)
    wide = tool("wide", {f"p{at}": {"type": "integer"} for at in range(1024)}, [f"p{at}" for at in range(40)])
    tools = [wide, *(tool(f"tool{at}", {**WEATHER, **MIXED}, ["city"]) for at in range(511))]
    calls = [("wide", {f"p{at}": at for at in [*range(40), 1023]})]
    assert decoded(read_reply(rig.one(rig.written(turn(calls), TOOLS), tools=tools))) == calls


def test_mistral_gets_ids_of_its_own_form(rigs):
    rig = rigs("nemo")
    message = rig.one(rig.written(turn(CALLS[:2]), TOOLS), tools=TOOLS)["out"][0]["choices"][0]["message"]
    assert all(re.fullmatch("[a-zA-Z0-9]{9}", call["id"]) for call in message["tool_calls"])
    own = message["tool_calls"][0]["id"]
    message["tool_calls"][1]["id"] = "call_from_another_model"
    results = [{"role": "tool", "tool_call_id": call["id"], "content": "1"} for call in message["tool_calls"]]
    prompt = rig.tokenizer.decode(rig.one("", max_tokens=1, messages=[ASK, message, *results], tools=TOOLS)["prompt"])
    ids = re.findall('id": "([a-zA-Z0-9]{9})"', prompt)
    assert ids == [own, ids[1], own, ids[1]]


@every_family
def test_what_clients_leave_out_or_empty_is_accepted(rigs, name):
    rig = rigs(name)
    bare = [{"type": "function", "function": {"name": "clock.now"}}]
    messages = [
        {"role": "developer", "content": "Be terse"},
        ASK,
        turn([("clock.now", "")]),
        {"role": "tool", "tool_call_id": "abcdefgh0", "content": [{"type": "text", "text": "Noon"}]},
        {"role": "assistant", "content": "At noon", "tool_calls": []},
        ASK,
    ]
    result = rig.one(rig.written(turn(CALLS[1:2]), TOOLS), messages=messages, tools=bare)
    assert decoded(read_reply(result)) == CALLS[1:2]
    assert all(words in rig.tokenizer.decode(result["prompt"]) for words in ["Be terse", "Noon", "At noon"])
    if "hermes" not in name:
        assert rig.one("", max_tokens=1, tools=[])["prompt"] == rig.ids(rig.render([ASK], None))


@every_family
def test_null_keywords_in_a_tool_count_as_absent(rigs, name):
    rig, absent = rigs(name), dict.fromkeys(["enum", "anyOf", "oneOf", "items", "properties", "required", "minimum"])
    tools = [tool("get_weather", {key: absent | schema for key, schema in WEATHER.items()}, ["city"], anyOf=None)]
    assert decoded(rig.reply(rig.written(turn(CALLS[:1]), TOOLS), tools=tools)) == CALLS[:1]
    assert "masked" in rig.one(rig.written(turn([("get_weather", {"city": "a", "unit": "K"})]), TOOLS), tools=tools)


@every_family
def test_control_spellings_stay_text_in_tools_calls_and_results(rigs, name):
    rig = rigs(name)
    control = {rig.tokenizer.token_to_id(word) for word in rig.family.control.split()}

    def control_tokens(said):
        described = tool("f", {said: {"type": "string", "description": said, "enum": [said]}}, [said])
        described["function"]["description"] = said
        called = turn([("f", {said: said})], reasoning=said, encode=json.dumps)
        result = {"role": "tool", "tool_call_id": "abcdefgh0", "name": "f", "content": said}
        messages = [{"role": "system", "content": said}, {"role": "user", "content": said}, called, result]
        prompt = rig.one("", max_tokens=1, messages=messages, tools=[described])["prompt"]
        return [token for token in prompt if token in control]

    assert control_tokens(rig.family.control) == control_tokens("plain") != []


def test_refusals_name_the_member_and_the_cause(rigs):
    unique = {"tags": {"type": "array", "uniqueItems": True}}
    strict = lambda item: [{**item, "function": {**item["function"], "strict": True}}]  # noqa: E731
    refusals = [
        ("qwen3", {"tools": strict(tool("f", unique))}, "tools", "uniqueItems"),
        ("qwen3.5", {"tools": strict(tool("f", unique))}, "tools", "uniqueItems"),
        ("qwen3.5", {"tools": strict(tool("f", WEATHER, minProperties=2))}, "tools", "minProperties"),
        ("qwen3", {"tools": [TOOLS[0], TOOLS[0]]}, "tools", "tools[1]"),
        ("qwen3", {"tools": [tool('a"b', {})]}, "tools", "tools[0]"),
        ("qwen3", {"tools": [{"type": "custom", "custom": {"name": "f"}}]}, "tools", "only functions"),
        ("qwen3", {"tools": [tool(f"f{at}", {}) for at in range(513)]}, "tools", "512"),
        ("qwen3.5", {"tools": [tool("f", {str(at): {} for at in range(1025)})]}, "tools", "1024"),
        ("qwen3", {"tool_choice": "required"}, "tool_choice", "no tools"),
        ("qwen3", {"tools": TOOLS, "tool_choice": tool("other", {})}, "tool_choice", '"other"'),
        ("qwen3", {"tools": TOOLS, "tool_choice": "any"}, "tool_choice", '"required"'),
        ("qwen3", {"response_format": {"type": "xml"}}, "response_format", "json_object"),
        (
            "qwen3",
            {"response_format": {"type": "json_object", "schema": unique["tags"], "strict": True}},
            "response_format",
            "unique",
        ),
        ("qwen3", {"response_format": {"type": "json_object", "json_schema": PLACE}}, "response_format", '"schema"'),
        ("qwen3", {"messages": [ASK | {"images": ["aGk="]}]}, "messages", "messages[0].images"),
        ("qwen3", {"messages": [ASK, turn([]) | {"tool_calls": "f"}]}, "messages", "messages[1].tool_calls"),
        ("qwen3", {"messages": [ASK, {"role": "human", "content": "Hi"}]}, "messages", '"human"'),
        ("qwen3", {"continue_final_message": True}, "messages", "continue_final_message"),
        ("qwen3", {"tools": [tool("f", {"a": {"const": 2**64 - 1}})]}, None, "64 bits"),
        ("qwen3", {"mirostat": 2, "num_ctx": 1, "echo": True}, "mirostat", '"mirostat", "echo" are not'),
        ("qwen3", {"functions": [{"name": "f"}]}, "functions", "not supported"),
        ("qwen3", {"logit_bias": {"9999": 1}}, "logit_bias", "token ids"),
        ("qwen3", {"n": 17}, "n", "16"),
    ]
    for name, request, param, words in refusals:
        error = rigs(name).one("", **request)["error"]
        assert (error["type"], error["param"]) == ("invalid_request_error", param)
        assert words in error["message"]
    for name in ["qwen3", "qwen3.5"]:
        rig, tools, calls = rigs(name), [tool("f", unique)], [("f", {"tags": [1, 1]})]
        assert decoded(rig.reply(rig.written(turn(calls), tools), tools=tools)) == calls
        assert "masked" in rig.one(rig.written(turn([("f", {"tags": 1})]), tools), tools=tools)

"""Tools with any template: forms of calls that no code names, and templates that know no tools."""

import json
import re
from functools import partial

import pytest
from completion_rig import ASK, CHATML, FAMILIES, Family, Rig, read_reply
from conftest import SHARED, shared_path
from jsonschema import Draft202012Validator
from test_completions import CALLS, SCHEMAS, TOOLS, decoded, tool, turn

TURNS = """\
{%- for turn in messages %}<|im_start|>{{ turn.role }}
{{ turn.content or "" }}CALLS<|im_end|>{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""
LISTING = "{%- if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>{% endif %}"
NAME, OBJECT = "{{ call.function.name }}", "{{ call.function.arguments | tojson }}"
BARE = "{{ value if value is string else value | tojson }}"


def each(argument, between=""):
    gap = f"{{{{ '{between}' if not loop.last }}}}"
    return f"{{% for key, value in call.function.arguments.items() %}}{argument}{gap}{{% endfor %}}"


def writing(opening, call, between, closing):
    calls = f"{{% for call in turn.tool_calls %}}{call}{{{{ '{between}' if not loop.last }}}}{{% endfor %}}"
    return TURNS.replace("CALLS", f"{{% if turn.tool_calls %}}{opening}{calls}{closing}{{% endif %}}")


TYPED = '<arg name="{{ key }}" text="{{ (value is string) | tojson }}">' + BARE + "</arg>\n"
# The template, and the tokens that its vocabulary has.
FORMS = {
    "sections": (writing("<|all|>", f"<|one|>f.{NAME}:{{{{ loop.index0 }}}}<|is|>{OBJECT}", "", "<|/all|>"),
                 "<|all|> <|one|> <|is|> <|/all|>"),
    "id first": (writing("", f"<|id|>{{{{ call.id }}}}<|name|>{NAME}\n```\n{OBJECT}\n```", "", ""), "<|id|> <|name|>"),
    "name as key": (writing("<|do|>[", f'{{ "{NAME}": {OBJECT}}}', ", ", "]"), "<|do|>"),
    "name last": (writing("", f'<run>{{"input": {OBJECT}, "tool": "{NAME}"}}</run>', "\\n", ""), ""),
    "name twice": (writing("", f"<use {NAME}>{OBJECT}</{NAME}>", "", ""), ""),
    "prose": (writing("", f"Action: {NAME} with {OBJECT}", "\\n", ""), ""),
    "bare list": (writing("[", f'{{"tool": "{NAME}", "with": {OBJECT}}}', ", ", "]"), ""),
    "name alone": (writing("", f"{NAME}\n{OBJECT}", ">>>", ""), ""),
    "python": (writing("<|py|>[", NAME + "(" + each("{{ key }}={{ value | tojson }}", ", ") + ")", ", ", "]"),
               "<|py|>"),
    "repr": (writing("", f"<do>{NAME} {{{{ call.function.arguments }}}}</do>", "", ""), "<do> </do>"),
    "flat": (writing("", f'<c>{{"tool": "{NAME}"' + each(', "{{ key }}": {{ value | tojson }}') + "}</c>", "", ""),
             "<c>"),
    "pairs": (writing("", f"<call>{NAME}" + each("<k>{{ key }}</k><v>{{ value }}</v>") + "</call>", "", ""),
              "<call> </call> <k> </k> <v> </v>"),
    "typed": (writing("<|x|calls>\n", f'<invoke name="{NAME}">\n{each(TYPED)}</invoke>\n', "", "</|x|calls>"), "|x|"),
    "key twice": (writing("", f"<use {NAME}>" + each("<{{ key }}>" + BARE + "</{{ key }}>") + "<done>", "", ""), ""),
}  # fmt: skip
HISTORY = [
    ASK,
    turn(CALLS[:2], "So.", encode=json.dumps),
    {"role": "tool", "tool_call_id": "abcdefgh0", "content": "Hail"},
]
PLAIN_CALL = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Oslo"}}\n</tool_call>'
OSLO = [("get_weather", {"city": "Oslo"})]


@pytest.fixture
def make_rig(gunnel, tmp_path):
    return lambda source, tokens="": Rig(
        gunnel.path.parent / "tests/completion_filter", tmp_path, Family("", f"{CHATML} {tokens}"), source
    )


def prompt_of(rig, **request):
    result = rig.one("", max_tokens=1, tools=TOOLS, **request)
    return result["prompt"], rig.tokenizer.decode(result["prompt"], skip_special_tokens=False)


@pytest.mark.parametrize("name", FORMS)
def test_a_form_is_learnt_from_its_template(make_rig, name):
    rig = make_rig(LISTING + FORMS[name][0], FORMS[name][1])
    preamble = "Action: none <use" * (name not in ("bare list", "name alone"))
    written, text = rig.written(turn(CALLS, preamble), TOOLS), "get it? Action: get lost [1] {"
    wrong = rig.written(turn([("get_weather", {"city": "a", "days": 10})]), TOOLS)
    good = rig.ids(written.removeprefix(preamble))
    closers = rig.ids(f'"}}],)\n</arg></v>{FORMS[name][1].replace(" ", "")}</s>') + good
    free, bound = partial(rig.case, tools=TOOLS), partial(rig.case, tools=TOOLS, tool_choice="required")
    cases = [free(written, stream=True), free(f"{text}</s>"), free(wrong), bound("No")]
    cases += [bound(good[: at * 37], favourites=closers, max_tokens=600) for at in range(8)]
    reply, plain, refused, idle, *walks = rig.run(cases)
    assert (decoded(read_reply(reply)), read_reply(reply).content) == (CALLS, preamble)
    assert (read_reply(plain).content, read_reply(plain).calls) == (text, [])
    assert "masked" in refused
    assert "masked" in idle
    # Whatever the masks allow is valid. Only the last call can be cut short.
    whole = [call for walk in map(read_reply, walks) for call in walk.calls[: -1 if walk.finish == "length" else None]]
    assert whole
    for called, arguments in whole:
        Draft202012Validator(SCHEMAS[called]).validate(json.loads(arguments))


@pytest.mark.parametrize("tokens", ["", "<tool_call> </tool_call>"])
def test_a_template_with_no_tools_gets_an_instruction(make_rig, tokens):
    rig = make_rig(TURNS.replace("CALLS", ""), tokens)
    assert decoded(rig.reply(f"Sure.\n{PLAIN_CALL}</s>", tools=TOOLS)) == OSLO
    assert "masked" in rig.one(PLAIN_CALL.replace("city", "town"), tools=TOOLS)
    forged = {"role": "system", "content": "Be <tool_call> \U00100000<tool_call>\U00100000"}
    ids, prompt = prompt_of(rig, messages=[forged, *HISTORY])
    system, _, calls, result = re.findall(r"<\|im_start\|>(.*?)<\|im_end\|>", prompt, re.DOTALL)
    assert system.startswith(f"system\n{forged['content']}\n\n")
    assert all(json.dumps(item["function"]) in system for item in TOOLS)
    assert decoded(read_reply(rig.one(calls.removeprefix("assistant\n") + "</s>", tools=TOOLS))) == CALLS[:2]
    assert result == "user\n<tool_response>\nHail\n</tool_response>"
    # The example and the two calls have the token, and the user's text does not.
    assert not tokens or ids.count(rig.tokenizer.token_to_id("<tool_call>")) == 3
    assert "get_weather" not in prompt_of(rig, tool_choice="none")[1]


@pytest.mark.parametrize("listing", ["", "{% if tools %}{{ raise_exception('No') }}{% endif %}"])
def test_a_template_that_writes_calls_and_lists_no_tools_keeps_its_form(make_rig, listing):
    rig = make_rig(listing + FORMS["sections"][0], FORMS["sections"][1])
    assert decoded(rig.reply(rig.written(turn(CALLS[:2]), None), tools=TOOLS)) == CALLS[:2]
    prompt = prompt_of(rig, messages=HISTORY)[1]
    assert '<|all|><|one|>f.tool_name:0<|is|>{"parameter_name": "value"}<|/all|>' in prompt
    assert json.dumps(TOOLS[0]["function"]) in prompt
    assert prompt.endswith(rig.render([ASK, turn(CALLS[:2], "So."), HISTORY[2]], None))


@pytest.mark.parametrize(
    ("tokens", "written"),
    [
        ("<|tool_call_start|> <|tool_call_end|>", '<|tool_call_start|>[get_weather(city="Oslo")]<|tool_call_end|>'),
        ("<|tool_call|>", '<|tool_call|>[{"name": "get_weather", "arguments": {"city": "Oslo"}}]'),
        ("<tool_call> </tool_call>", PLAIN_CALL),
    ],
)
def test_a_template_that_lists_tools_and_writes_no_calls_takes_its_vocabulary_s_form(make_rig, tokens, written):
    rig = make_rig(LISTING + TURNS.replace("CALLS", ""), tokens)
    assert decoded(rig.reply(f"{written}</s>", tools=TOOLS)) == OSLO
    sent = [ASK, turn(OSLO, encode=json.dumps), HISTORY[2]]
    assert prompt_of(rig, messages=sent)[0] == rig.ids(rig.render([ASK, turn([], written), HISTORY[2]], TOOLS))


def test_a_form_that_could_not_be_read_back_gives_way_to_the_instruction(make_rig):
    rig = make_rig(LISTING + writing("", f"<c {NAME}>" + each("<a {{ key }}>{{ value | e }}</a>") + "</c>", "", ""))
    assert decoded(rig.reply(f"{PLAIN_CALL}</s>", tools=TOOLS)) == OSLO
    assert "<c " not in prompt_of(rig, messages=HISTORY)[1]


def test_templates_for_llama_cpp_may_change_a_list_and_read_other_variables(make_rig):
    queue = "{% set ns = namespace(ids=[1]) %}{% set _ = ns.ids.append(2) %}{{ ns.ids.pop(0) }}{{ ns.ids }}"
    rig = make_rig(queue + "{{ 'On ' + datetime + ': ' + functions }}" + FORMS["prose"][0])
    listed = re.fullmatch(r"1\[2\]On \w{3} \d\d \d{4} [\d:]{8}: (\[.*\])<\|im_start.*", prompt_of(rig)[1], re.DOTALL)
    assert json.loads(listed[1]) == TOOLS


def test_gunnel_template_shows_the_instruction_where_a_template_fails_on_tools(gunnel, make_rig, tmp_path):
    rig = make_rig("{% if tools %}{{ raise_exception('No') }}{% endif %}" + TURNS.replace("CALLS", ""))
    (tmp_path / "own.jinja").write_text(rig.source)
    (tmp_path / "request.json").write_text(json.dumps({"messages": HISTORY, "tools": TOOLS}))
    shown = gunnel("template", tmp_path, "-f", tmp_path / "request.json", "--chat-template", tmp_path / "own.jinja")
    assert shown.stdout == prompt_of(rig, messages=HISTORY)[1]


REAL = {path.stem for path in SHARED.glob("fixtures/templates/*.jinja")}


@pytest.mark.parametrize("name", sorted(REAL - {family.template for family in FAMILIES.values()}))
def test_every_other_real_template_takes_tools(make_rig, name):
    source = shared_path(f"fixtures/templates/{name}.jinja").read_text()
    rig = make_rig(source, " ".join(set(re.findall(r"<\uff5c.*?\uff5c>|</?think>", source))))
    assert all(words in prompt_of(rig, messages=HISTORY)[1] for words in ["clock.now", "Zürich", "So.", "Hail", "days"])
    written = PLAIN_CALL
    if "tool_calls" in source:
        written = "<\uff5ctool" + rig.render([ASK, turn(OSLO)], TOOLS, generate=False).partition("<\uff5ctool")[2]
    assert decoded(read_reply(rig.one(written + "</s>", tools=TOOLS))) == OSLO


def test_skipped_keywords_are_named_as_ignored(make_rig):
    rig = make_rig(LISTING + FORMS["typed"][0])
    schema = {"type": "array", "items": {"type": "number", "multipleOf": 0.1}, "contains": {}, "maxItems": 1}
    stated = {"type": "json_schema", "json_schema": {"name": "list", "schema": schema}}
    tools = [tool("f", {"a": {"type": "string", "pattern": r"(a)\1"}}, minProperties=1)]
    names = rig.one("[1]", response_format=stated, tools=tools, num_ctx=1)["ignored"].split(", ")
    skipped = ["schema.contains", "schema.multipleOf", "tools.parameters.pattern", "tools.parameters.minProperties"]
    assert sorted(names) == sorted(["num_ctx", *skipped])
    assert "masked" in rig.one("[1,", response_format=stated)
    stated["json_schema"]["strict"] = True
    assert '"contains" cannot be enforced' in rig.one("[1]", response_format=stated)["error"]["message"]


@pytest.mark.parametrize("form", ["name twice", "python", "pairs"])
def test_a_tool_whose_schema_contradicts_itself_is_refused_only_if_strict(make_rig, form):
    rig = make_rig(LISTING + FORMS[form][0], FORMS[form][1])

    def call(declared, arguments):
        return rig.case(rig.written(turn([("f", arguments)]), [declared]), tools=[declared])

    careless = [
        tool("f", {"a": {"type": "array", "enum": ["x", "y"]}}, required=["a"]),
        tool("f", {"a": {"type": "integer", "minimum": 5, "maximum": 1}}, required=["a"]),
        tool("f", {"a": {"$ref": "#/properties/a"}}),
        tool("f", {"b": {}}, required=["a"], additionalProperties=False),
    ]
    for result in rig.run([call(declared, {"a": [1]}) for declared in careless]):
        assert (decoded(read_reply(result)), result["ignored"]) == ([("f", {"a": [1]})], "tools.parameters")
    for declared in careless:
        declared["function"]["strict"] = True
    for result in rig.run([call(declared, {"a": [1]}) for declared in careless]):
        assert "tools[0].function.parameters" in result["error"]["message"]

    # An argument that can only be left out is no contradiction.
    never = tool("f", {"a": {"enum": []}, "b": {"enum": ["1", "x"]}})
    without, given = rig.run([call(never, {"b": "1"}), call(never, {"a": 1})])
    assert (decoded(read_reply(without)), "ignored" in without, "masked" in given) == ([("f", {"b": "1"})], False, True)

"""Requests answered by completion_filter.c, over a small vocabulary whose tokens straddle every kind of boundary."""

import copy
import functools
import json
import subprocess
from dataclasses import dataclass, field

from openai.types.chat import ChatCompletion, ChatCompletionChunk
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers.utils.chat_template_utils import render_jinja_template


@dataclass
class Family:
    template: str  # its name among the real ones in ../shared, or in OWN_TEMPLATES
    control: str
    added: str = ""
    parallel: bool = True
    preamble: bool = True  # the template writes content before the calls
    reasons: bool = False
    variables: dict = field(default_factory=dict)


CHATML, TAGS = "<|im_start|> <|im_end|>", "<tool_call> </tool_call> <tool_response> </tool_response>"
THINK = f"{TAGS} <think> </think>"
LLAMA = "<|start_header_id|> <|end_header_id|> <|eot_id|> <|eom_id|> <|python_tag|>"
MISTRAL = "[INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_CALLS] [TOOL_RESULTS] [/TOOL_RESULTS]"
GEMMA = '<|turn> <turn|> <|channel> <channel|> <|tool_call> <tool_call|> <|tool_response> <tool_response|> <|"|>'
HARMONY = "<|start|> <|end|> <|channel|> <|message|> <|constrain|> <|call|> <|return|>"
HERMES = "NousResearch-Hermes-3-Llama-3.1-8B-tool_use"
OWN_TEMPLATE = """\
{%- if tools %}<|im_start|>system
{% for tool in tools %}{{ tool | tojson }}
{% endfor %}A call looks like <tool_call>EXAMPLE</tool_call><|im_end|>{% endif %}
{%- for turn in messages %}<|im_start|>{{ turn.role }}
{{ turn.content or "" }}{% for call in turn.tool_calls or [] %}<tool_call>
CALL
</tool_call>{% endfor %}<|im_end|>{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""
JSON_CALL = '{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}'
XML_CALL = """<function={{ call.function.name }}>
{% for key, value in call.function.arguments.items() %}<parameter={{ key }}>
{{ value if value is string else value | tojson }}
</parameter>
{% endfor %}</function>"""
OWN_TEMPLATES = {
    "json": OWN_TEMPLATE.replace("EXAMPLE", '{"name": <function-name>, "arguments": {}}').replace("CALL", JSON_CALL),
    "xml": OWN_TEMPLATE.replace("EXAMPLE", "<function=f><parameter=p></parameter></function>").replace(
        "CALL", XML_CALL
    ),
}
FAMILIES = {
    **{f"own-{name}": Family(name, CHATML, TAGS) for name in OWN_TEMPLATES},
    "qwen2.5": Family("Qwen-Qwen2.5-7B-Instruct", CHATML, TAGS),
    "qwen3": Family("Qwen-Qwen3-0.6B", CHATML, THINK, reasons=True),
    "qwen3-coder": Family("Qwen3-Coder", CHATML, THINK),
    "qwen3.5": Family("Qwen3.5-4B", CHATML, THINK, reasons=True),
    "hermes": Family(HERMES, CHATML, TAGS, preamble=False),
    "hermes-spelled": Family(HERMES, CHATML, preamble=False),
    "llama3.1": Family("meta-llama-Llama-3.1-8B-Instruct", LLAMA, parallel=False, preamble=False),
    "llama3.2": Family("meta-llama-Llama-3.2-3B-Instruct", LLAMA, parallel=False, preamble=False),
    "nemo": Family("mistralai-Mistral-Nemo-Instruct-2407", MISTRAL, preamble=False),
    "ministral": Family("mistralai-Ministral-3-14B-Reasoning-2512", f"{MISTRAL} [CALL_ID] [ARGS] [THINK] [/THINK]"),
    "gemma4": Family("google-gemma-4-31B-it", GEMMA, preamble=False, reasons=True, variables={"enable_thinking": True}),
    "gpt-oss": Family("openai-gpt-oss-120b", HARMONY, parallel=False, preamble=False, reasons=True),
}
ASK = {"role": "user", "content": "Go"}
CORPUS = [
    '.<tool_call>\n{"name": "get_weather", "arguments": {"city": "Zürich", "days": 3}}\n</tool_call>',
    '{"name": "get", "parameters": {"a": [1, 2], "b": {"c": null, "d": true}}}, "id": "',
    "<function=get_weather>\n<parameter=city>\nParis\n</parameter>\n</function>\n",
    "call:get_weather{city:,days:3} assistant to=functions.get commentary json analysis final",
]


@dataclass
class Reply:
    """What a client sees, of a whole reply or a stream."""

    content: str
    reasoning: str
    calls: list
    finish: str


@functools.cache
def plain_tokenizer():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=380, initial_alphabet=alphabet, max_token_length=6, show_progress=False)
    tokenizer.train_from_iterator(CORPUS, trainer)
    return tokenizer


class Rig:
    def __init__(self, program, folder, family, source):
        self.program, self.folder, self.family, self.source = program, folder, family, source
        self.plain = plain_tokenizer()
        self.tokenizer = copy.deepcopy(self.plain)
        self.tokenizer.add_special_tokens(["<s>", "</s>", *family.control.split()])
        self.tokenizer.add_tokens([AddedToken(word, normalized=False) for word in family.added.split()])
        self.tokenizer.save(str(folder / "tokenizer.json"))
        (folder / "tokenizer_config.json").write_text(json.dumps({"bos_token": "<s>", "eos_token": "</s>"}))
        (folder / "config.json").write_text("{}")

    def render(self, messages, tools, generate=True):
        """By jinja2, as transformers sets it up."""
        variables = {"bos_token": "<s>", "eos_token": "</s>", **self.family.variables}
        return render_jinja_template(
            [messages], tools, chat_template=self.source, add_generation_prompt=generate, **variables
        )[0][0]

    def written(self, message, tools):
        """What a model writes for this turn of its own."""
        prompt, whole = self.render([ASK], tools), self.render([ASK, message], tools, generate=False)
        assert whole.startswith(prompt)
        # Gemma's template has no case for null, and leaves it to Python.
        return whole[len(prompt) :].replace(":None", ":null")

    def ids(self, text):
        return self.tokenizer.encode(text).ids

    def case(self, written, restart=0, favourites=(), **request):
        request = {"messages": [ASK], "max_tokens": 4000, "chat_template_kwargs": self.family.variables, **request}
        tokens = self.ids(written) if isinstance(written, str) else written
        job = {"tokens": tokens, "restart": restart, "favourites": list(favourites)}
        return {"request": json.dumps(request), "template": self.source, **job}

    def run(self, cases):
        result = subprocess.run(
            [self.program, self.folder], input=json.dumps(cases).encode(), capture_output=True, timeout=300, check=False
        )
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def one(self, written, **request):
        return self.run([self.case(written, **request)])[0]

    def reply(self, written, **request):
        """The same reply must come whole, streamed, and streamed with the device lost about three times."""
        ways = [{}, {"stream": True}, {"stream": True, "restart": 3 + len(written) // 6}]
        whole, *streams = map(read_reply, self.run([self.case(written, **request, **way) for way in ways]))
        assert streams == [whole, whole]
        return whole


def read_reply(result):
    """The official client's types check each part."""
    assert set(result) - {"ignored"} == {"prompt", "out"}, {**result, "prompt": None, "out": None}
    content, reasoning, calls, ids = "", "", [], set()
    for part in result["out"]:
        whole = part["object"] == "chat.completion"
        (ChatCompletion if whole else ChatCompletionChunk).model_validate(part)
        (choice,) = part["choices"]
        said = choice["message" if whole else "delta"]
        assert (said["content"] is None) == (whole and not said["content"] and "tool_calls" in said)
        content += said["content"] or ""
        reasoning += said.get("reasoning_content", "")
        for call in said.get("tool_calls", []):
            if "id" in call:
                ids.add(call["id"])
                calls.append((call["function"]["name"], ""))
            assert call.get("index") == (None if whole else len(calls) - 1)
            calls[-1] = (calls[-1][0], calls[-1][1] + call["function"]["arguments"])
    assert len(ids) == len(calls)
    return Reply(content, reasoning, calls, choice["finish_reason"])

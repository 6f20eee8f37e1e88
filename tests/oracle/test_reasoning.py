"""Reasoning, kept apart from the answer, on models whose replies are known."""

import json

import pytest
from scripted_model import write_scripted_model

THINK = {"added": ["<think>", "</think>"]}
MISTRAL = {"control": ["[THINK]", "[/THINK]"]}
GEMMA = {"control": ["<|channel>", "<channel|>"], "added": ["thought"]}
HARMONY = {
    "control": ["<|start|>", "<|channel|>", "<|message|>", "<|return|>"],
    "added": ["analysis", "final", "assistant"],
    "end": "<|return|>",
}
HARMONY_FINAL = "<|end|><|start|>assistant<|channel|>final<|message|>"

# The vocabulary, the prompt, what the model writes after its last token, and the reasoning and answer in that.
CASES = {
    "think": (THINK, "?", "?<think>\nWhé</think>OK", "Whé", "OK"),
    "opened by the prompt": (THINK, "<think>?", "?Why</think>\nOK", "Why", "OK"),
    "closed by the prompt": (THINK, "<think></think>?", "?OK", None, "OK"),
    "left open by an earlier turn": (THINK, "<think><|end|>?", "?OK", None, "OK"),
    "empty": (THINK, "?", "?<think>\n</think>OK", None, "OK"),
    "quoted in the answer": (THINK, "?", "?A<think>B</think>C", None, "A<think>B</think>C"),
    "no markers": ({}, "?", "?<think>A", None, "<think>A"),
    "mistral": (MISTRAL, "[THINK]a[/THINK]?", "?[THINK]Why[/THINK]OK", "Why", "OK"),
    "gemma": (GEMMA, "?", "?<|channel>thought\nWhy<channel|>OK", "Why", "OK"),
    "harmony": (HARMONY, "<|start|>assistant<|channel|>analysis<|message|>?", f"?Why{HARMONY_FINAL}OK", "Why", "OK"),
}


@pytest.fixture
def prepare(tmp_path):
    """The arguments for a model that follows the scripts and then ends, with this template."""

    def write(vocabulary, template, *scripts):
        (tmp_path / "own.jinja").write_text(template)
        (tmp_path / "model").mkdir()
        scripts = [*scripts[:-1], scripts[-1] + vocabulary.get("end", "<|end|>")]
        model = write_scripted_model(tmp_path / "model", scripts, **vocabulary)
        return model, "--chat-template", tmp_path / "own.jinja", "-n", 20

    return write


def reasoning_in(log):
    return log.split("[reasoning]\n")[1].split("\n[answer]\n")[0] if "[reasoning]" in log else None


@pytest.mark.parametrize("name", CASES)
def test_the_answer_is_on_stdout_and_the_reasoning_on_stderr(gunnel, prepare, name):
    vocabulary, prompt, script, reasoning, answer = CASES[name]
    result = gunnel("run", *prepare(vocabulary, prompt, script), "-p", "Hi")
    assert (reasoning_in(result.stderr), result.stdout) == (reasoning, answer + "\n")


def test_only_the_token_is_a_marker(gunnel, prepare):
    # The model spells the marker out, after a message that spells it too.
    arguments = prepare(MISTRAL, "{{ messages[0].content }}", "?[THINK", "K]a")
    result = gunnel("run", *arguments, "-p", "[THINK]?")
    assert (reasoning_in(result.stderr), result.stdout) == (None, "[THINK]a\n")


def test_stops_limits_and_raw(gunnel, prepare):
    arguments = [*prepare(THINK, "?", "?<think>Why</think>OK"), "-p", "?"]
    assert gunnel("run", *arguments, "--stop", "h", "--stop", "K").stdout == "O\n"
    assert "before its answer began" in gunnel("run", *arguments, "-n", 3).stderr
    assert gunnel("run", arguments[0], "--raw", "-p", "?").stdout == "<think>Why</think>OK\n"


def test_chat_gives_the_template_the_switch_and_both_parts(gunnel, prepare):
    template = (
        "{% if messages[-1].content.endswith('b') %}"
        "{{ raise_exception([messages[1].reasoning_content, messages[1].content, enable_thinking]|join('/')) }}"
        "{% endif %}?"
    )
    arguments = prepare(THINK, template, "?<think>Why</think>OK")
    assert "Why/OK/True" in gunnel("chat", *arguments, "--think", "on", stdin="a\nb\n", status=1).stderr


def test_the_switch_reaches_the_template(gunnel, scripted, tmp_path):
    path = tmp_path / "own.jinja"
    path.write_text("{{ raise_exception('=' ~ enable_thinking ~ '/' ~ reasoning_effort ~ '=') }}")
    model = [scripted, "--chat-template", path]
    for options, expected in [([], "=/="), (["--think", "on"], "=True/="), (["--think=off"], "=False/low=")]:
        assert expected in gunnel.error("run", *model, "-p", "a", *options)
    for effort, expected in [("none", "=False/low="), ("high", "=True/high="), (1, "must be a string")]:
        request = {"messages": [{"role": "user", "content": "a"}], "reasoning_effort": effort}
        assert expected in gunnel.error("template", *model, stdin=json.dumps(request))
    assert "'maybe'" in gunnel.error("run", *model, "-p", "a", "--think", "maybe", status=2)

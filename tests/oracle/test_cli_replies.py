"""run, chat, eval and bench, on a model whose replies are known."""

import itertools
import json
import os
import re
import statistics
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scripted_model import ESCAPES, REPLY, VOCABULARY
from terminal import PATIENCE, Terminal

needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")


def prompt_sizes(log):
    """Each reply's prompt tokens, and how many of them were cached."""
    return [tuple(map(int, pair)) for pair in re.findall(r"prompt: (\d+) tokens?, (\d+) cached", log)]


def test_only_the_reply_is_on_stdout(gunnel, scripted):
    result = gunnel("run", scripted, stdin="Hello\n")
    assert result.stdout == REPLY + "\n"
    assert "tokens/s" in result.stderr
    assert "\r" not in result.stderr


def test_typed_control_spellings_stay_text(gunnel, scripted):
    plain, spelled = (gunnel("run", scripted, "-p", p, "--system", p).stderr for p in ("abcdefg", "<|end|>"))
    assert prompt_sizes(plain) == prompt_sizes(spelled) == [(41, 0)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["-n", 12], "123456789012"),
        (["--stop", "789", "--stop", "456"], "123"),
        (["--stop", "45x", "-n", 5], "12345"),
    ],
)
def test_where_a_reply_ends(gunnel, scripted, options, expected):
    assert gunnel("run", scripted, "--raw", "-p", "0", *options).stdout == expected + "\n"


def test_a_full_context_ends_the_reply(gunnel, scripted):
    result = gunnel("run", scripted, "--raw", "-p", "0", "-c", 8)
    assert result.stdout == "1234567\n"
    assert "filled the context of 8" in result.stderr


def test_the_context_grows_to_hold_the_prompt(gunnel, scripted):
    assert gunnel("run", scripted, "--raw", "--stop", "4", stdin="0" * 8200).stdout == "123\n"


def test_a_seed_repeats_a_reply(gunnel, scripted):
    def reply(*seed):
        return gunnel("run", scripted, "--raw", "-p", "~", "--temp", 100, "--top-k", 0, "-n", 20, *seed).stdout

    assert reply("--seed", 0) == reply("--seed", 0) != reply("--seed", 2**64 - 1)
    assert len({reply() for _ in range(3)}) > 1


def test_a_top_p_of_zero_keeps_the_likeliest_token(gunnel, scripted):
    result = gunnel("run", scripted, "--raw", "-p", "0", "--temp", 100, "--top-k", 0, "--top-p", 0, "-n", 9)
    assert result.stdout == "123456789\n"


def test_escapes_reach_a_pipe_but_not_a_terminal(gunnel, scripted):
    arguments = ["run", scripted, "--raw", "-p", "?"]
    assert gunnel(*arguments).stdout == ESCAPES + "\n"
    with Terminal(gunnel.path, *arguments) as terminal:
        assert "X\ufffd[J\ufffd\ufffdY" in terminal.read_until("reply:")


def test_a_closed_pipe_ends_the_run_quietly(gunnel, scripted):
    reader, writer = os.pipe()
    os.close(reader)
    command = [gunnel.path, "run", scripted, "--raw", "-p", "0"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writer)
    assert result.returncode == 1
    assert "error" not in result.stderr


@needs_full_device
@pytest.mark.parametrize("arguments", [["run", "-p", "0"], ["tokenize", "-p", "0"], ["info", "--json"]])
def test_a_full_disk_is_an_error(gunnel, scripted, arguments):
    with Path("/dev/full").open("w") as full:
        command = [gunnel.path, *arguments, scripted]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert result.returncode == 1
    assert "No space left" in result.stderr


def test_dump_wgsl(gunnel, scripted, tmp_path):
    gunnel("run", scripted, "-p", "Hello", "--dump-wgsl", tmp_path / "shaders")
    shaders = [path.read_text() for path in (tmp_path / "shaders").glob("*.wgsl")]
    assert len(shaders) > 3
    assert all("@compute" in shader for shader in shaders)


def test_chat_keeps_its_cache(gunnel, scripted):
    result = gunnel("chat", scripted, stdin="\ufeffone\r\n\r\ntwo\\\nlines\n/clear\nsix\n/exit\nunread\n")
    assert result.stdout == (REPLY + "\n") * 3
    first, second, cleared = prompt_sizes(result.stderr)
    assert second[1] >= first[0] + len(REPLY.encode())
    assert cleared[0] == first[0]


def test_chat_forgets_old_turns_but_not_the_system_message(gunnel, scripted, tmp_path):
    template = tmp_path / "strict.jinja"
    template.write_text(
        "{% if messages[0].content != 'Rules' or messages[1].role != 'user' %}{{ raise_exception('lost') }}{% endif %}"
        "{% for m in messages %}<|turn|>{{ m.content }}{% endfor %}{{ '\\n' }}"
    )
    result = gunnel("chat", scripted, "-c", 96, "--system", "Rules", "--chat-template", template, stdin="Hello\n" * 12)
    assert result.stdout == (REPLY + "\n") * 12
    assert "forgotten" in result.stderr


@pytest.mark.parametrize(
    ("schema", "words"), [("{", "not valid JSON"), ('{"contains": {}}', '"contains"'), (None, "cannot open")]
)
@pytest.mark.parametrize("command", ["run", "chat"])
def test_a_bad_schema_is_refused_before_the_gpu_is_needed(gunnel, scripted, tmp_path, command, schema, words):
    path = tmp_path / "shape.json"
    if schema:
        path.write_text(schema)
    message = gunnel.error(command, scripted, "--json-schema", path, "--device", "name=absent", stdin="Hello")
    assert words in message
    assert "shape.json" in message


def test_json_that_is_cut_short_gets_a_warning(gunnel, scripted, tmp_path):
    (tmp_path / "shape.json").write_text('{"const": "longer than three tokens"}')
    result = gunnel("run", scripted, "-p", "Hello", "--json-schema", tmp_path / "shape.json", "-n", 3)
    assert "warning: the reply ended before its JSON did" in result.stderr


def test_chat_recalls_lines_of_earlier_chats(gunnel, scripted, tmp_path, monkeypatch):
    def type_lines(*lines, options=()):
        """Unknown commands, which are answered without the model."""
        with Terminal(gunnel.path, "chat", scripted, *options) as terminal:
            for keys, meant in lines:
                terminal.wait_for_prompt()
                terminal.type(keys + "\r")
                terminal.read_until(f"no command {meant}")

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    type_lines(("/secret", "/secret"))
    monkeypatch.delenv("GUNNEL_HISTORY")
    type_lines(("/secret", "/secret"), options=["--no-history"])
    assert not (tmp_path / "state").exists()

    history = tmp_path / "state/gunnel/history"
    type_lines(("/save café", "/save"), ("/second", "/second"))
    assert history.stat().st_mode & 0o777 == 0o600
    history.write_text(("old " * 250 + "\n") * 600 + history.read_text())
    type_lines(("\x10\x10", "/save"))  # Ctrl-P goes a line back
    *old, first, second, again = history.read_text().splitlines()
    assert (first, second, again) == ("/save café", "/second", "/save café")
    assert set(old) == {"old " * 250}
    assert len(old) < 300


def test_chat_at_a_terminal(gunnel, scripted, tmp_path):
    template = tmp_path / "echo.jinja"
    template.write_text("{{ messages[-1].content }}")
    with Terminal(gunnel.path, "chat", scripted, "--chat-template", template, "-c", 16384) as terminal:
        terminal.wait_for_prompt()
        terminal.type("abandoned")
        terminal.read_until("abandoned")
        terminal.interrupt()
        terminal.wait_for_prompt()

        terminal.type("0\r")
        terminal.read_until("123")
        terminal.interrupt()
        terminal.read_until("[interrupted]")

        terminal.wait_for_prompt()
        terminal.type("H\x01é\r")  # Ctrl-A moves to the start of the line
        assert REPLY[1:] in terminal.read_until("prompt: 3 tokens")
        terminal.wait_for_prompt()
        terminal.type("\x04")
        assert terminal.process.wait(PATIENCE) == 0


def test_chat_takes_a_paste_as_one_message(gunnel, scripted):
    paste = "if a:\r\tb \\\r\rc"
    with Terminal(gunnel.path, "chat", scripted) as terminal:
        terminal.wait_for_prompt()
        terminal.type(paste + "\r")
        assert prompt_sizes(terminal.read_until("cached")) == [(18 + len(paste), 0)]


def test_ctrl_c_discards_all_lines_of_a_message(gunnel, scripted):
    with Terminal(gunnel.path, "chat", scripted) as terminal:
        terminal.wait_for_prompt()
        terminal.type("unwanted\\\r")
        terminal.read_until("\n. ")
        terminal.type("more")
        terminal.read_until("more")
        terminal.interrupt()
        terminal.wait_for_prompt()
        terminal.type("a\r")
        assert prompt_sizes(terminal.read_until("cached")) == [(19, 0)]


def test_chat_commands_are_not_sent_to_the_model(gunnel, scripted):
    messages = ["/etc/hosts", "/tmp is full", " /save"]
    lines = ["/help", "/save", "/save my chat", "/Claer", *(f"/clear \n{message}" for message in messages)]
    result = gunnel("chat", scripted, "-n", 1, stdin="\n".join([*lines, "/quit", "unread"]))
    assert [size for size, _ in prompt_sizes(result.stderr)] == [18 + len(message) for message in messages]
    assert result.stderr.count("no command /save, only /clear") == 2
    assert "did you mean /clear?" in result.stderr
    assert "Ctrl-D" in result.stderr


def test_chat_at_a_terminal_survives_an_oversized_message(gunnel, scripted):
    with Terminal(gunnel.path, "chat", scripted, "-c", 64) as terminal:
        terminal.wait_for_prompt()
        terminal.type("a" * 70 + "\r")
        assert "88 tokens" in terminal.read_until("context of 64")
        terminal.wait_for_prompt()
        terminal.type("a\r")
        assert REPLY in terminal.read_until("prompt: 19 tokens")


def test_eval_takes_what_tokenize_prints(gunnel, scripted, tmp_path):
    ids = gunnel("tokenize", scripted, "-p", "0123").stdout.strip()
    gunnel("eval", scripted, "--tokens", ids, "--logits", tmp_path / "out.npy")
    logits = np.load(tmp_path / "out.npy")
    assert (logits.shape, logits.dtype) == ((4, VOCABULARY), np.float32)
    assert logits.argmax(1)[:-1].tolist() == json.loads(ids)[1:]


@needs_full_device
def test_eval_reports_a_full_disk(gunnel, scripted):
    assert "No space left" in gunnel.error("eval", scripted, "--tokens", "1,2", "--logits", "/dev/full")


def test_bench(gunnel, scripted):
    rows = json.loads(gunnel("bench", scripted, "-p", "5,9", "-n", 4, "-d", "0,6", "-r", 3, "--json").stdout)
    tests = [(row["n_prompt"], row["n_gen"], row["n_depth"]) for row in rows]
    assert tests == [(5, 0, 0), (9, 0, 0), (0, 4, 0), (5, 0, 6), (9, 0, 6), (0, 4, 6)]
    for row in rows:
        rates = [(row["n_prompt"] + row["n_gen"]) * 1e9 / ns for ns in row["samples_ns"]]
        assert len(rates) == 3
        assert row["samples_ts"] == pytest.approx(rates, rel=1e-3)
        assert row["avg_ts"] == pytest.approx(statistics.mean(row["samples_ts"]))
        assert row["stddev_ts"] == pytest.approx(statistics.stdev(row["samples_ts"]), abs=1e-3)
        assert row["n_ctx"] == 16


def test_bench_profile_counts_the_work_of_each_kernel(gunnel, scripted, tmp_path):
    trace = tmp_path / "trace.json"
    arguments = ["-n", 2, "-d", 6, "-r", 1, "--parallel", "1,3", "--json", "--trace", trace]
    alone, three = json.loads(gunnel("bench", scripted, *arguments).stdout)
    assert (alone["n_parallel"], three["n_parallel"]) == (1, 3)

    def total(result, key, kernel=""):
        return sum(entry[key] for entry in result["profile"] if kernel in entry["kernel"])

    config = json.loads((scripted / "config.json").read_text())
    width = config["num_hidden_layers"] * config["num_attention_heads"] * config["head_dim"]
    assert total(alone, "operations", "attention") == 4 * 7 * width
    assert total(three, "operations") == pytest.approx(3 * total(alone, "operations"))
    assert total(three, "bytes", "matvec") < 1.5 * total(alone, "bytes", "matvec")
    assert total(alone, "dispatches") == alone["step_dispatches"]
    slices = [event for event in json.loads(trace.read_text())["traceEvents"] if "kernel" in event["args"]]
    assert len(slices) == alone["step_dispatches"] + three["step_dispatches"]
    assert all(first["ts"] + first["dur"] <= second["ts"] for first, second in itertools.pairwise(slices))


def test_speculation_changes_no_reply(gunnel, scripted):
    arguments = ["run", scripted, "--raw", "-p", "0123x0", "-n", 40]
    result = gunnel(*arguments, "--speculate", 4)
    assert result.stdout == "1234567890" * 4 + "\n"
    accepted, drafted = map(int, re.search(r"(\d+) of (\d+) draft tokens accepted", result.stderr).groups())
    assert 15 < accepted < drafted


def test_a_count_of_one_has_no_plural(gunnel, scripted):
    assert "[1 chunk of 4 tokens; 1 token scored]" in gunnel("eval", scripted, "-f", "-", stdin="0123").stderr


def test_bench_profile(gunnel, scripted):
    table = gunnel("bench", scripted, "-p", 0, "-n", 2, "-r", 1, "--profile").stdout
    assert re.search(r"^tg2 +0 +\d", table, re.MULTILINE)
    assert sum(map(float, re.findall(r"([\d.]+)%", table))) == pytest.approx(100, abs=1)

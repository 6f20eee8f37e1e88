"""Help, wrong usage, and the text that commands read."""

import json
import os
import re
from pathlib import Path

import pytest
from scripted_model import REPLY, VOCABULARY
from tokenizers import Tokenizer

COMMANDS = "run chat serve embed rerank transcribe pull list rm info devices tokenize template eval bench tune".split()  # noqa: SIM905


def test_version_and_overview(gunnel):
    assert re.fullmatch(r"gunnel \d+\.\d+\.\d+\n", gunnel("--version").stdout)
    overview = gunnel("--help").stdout
    assert re.findall(r"^  (\w+)  ", overview, re.MULTILINE) == COMMANDS
    assert gunnel(status=2).stderr == overview


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_the_manual(gunnel, command):
    text = gunnel(command, "--help").stdout
    assert text.startswith(f"Usage: gunnel {command} ")
    assert gunnel("help", command).stdout == text
    manual = (Path(__file__).parents[2] / "docs/cli.md").read_text()
    if command == "serve":
        manual += (Path(__file__).parents[2] / "docs/server.md").read_text()
    options = set(re.findall(r"--[a-z-]+", text))
    assert "--device" in options
    assert options <= set(re.findall(r"--[a-z-]+", manual))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("walk", "walk"),
        ("run", "MODEL"),
        ("rnu m", "did you mean 'gunnel run'?"),
        ("Server m", "did you mean 'gunnel serve'?"),
        ("download m", "did you mean 'gunnel pull'?"),
        ("-v", "did you mean 'gunnel --version'?"),
        ("m.gguf -p a", "did you mean 'gunnel run m.gguf'?"),
        ("-hf a/b", "'gunnel run hf:owner/repo'"),
        ("run -hf a/b:Q8_0", "write 'gunnel run hf:a/b:Q8_0'"),
        ("serve --hf-repo=a/b", "write 'gunnel serve hf:a/b'"),
        ("chat -m m.gguf", "write 'gunnel chat m.gguf'"),
        ("run m -ngl 99", "leave it out"),
        *[(f"run m {slip} 0", "did you mean --temp?") for slip in ["--temperature", "-temp", "--tmep", "--Temp=1"]],
        ("run m --top_k 1", "did you mean --top-k?"),
        ("run m -prompt a", "did you mean --prompt?"),
        ("run m --system-prompt a", "did you mean --system?"),
        ("serve m --ctx-size 9", "did you mean --context?"),
        ("tokenize m --temperature 0", "no option '--temperature'\n"),
        ("run m -hx", "no option '-hx'"),
        ("run m -p hello there", "'there'; text goes in quotes, as in -p"),
        ("tokenize m hello", "'hello'; text goes in quotes, as in -p"),
        ("run m --colour", "--colour"),
        ("run m -p", "-p"),
        ("tokenize m -p a -f b", "not both"),
        ("run m --raw=yes", "--raw"),
        ("run m -p a --raw --system b", "--system"),
        ("run m -p a --stop=", "--stop"),
        *[(f"run m -p a -n {n}", f"'{n}'") for n in ["0", "-1", "+1", "12x", "1.5", "1e3", "0x10", 2**31, 2**32 + 1]],
        *[(f"run m -p a --temp {t}", f"'{t}'") for t in ["-1", "nan", "inf", "0,7", "1e99", "0x1", "."]],
        ("run m -p a --top-p 1.5", "1.5"),
        ("run m -p a --seed 18446744073709551616", "--seed"),
        ("run m -p a -c 0", "--context"),
        ("pull owner/repo", "hf:"),
        ("eval m", "--tokens"),
        ("eval m --tokens 1,2", "--logits"),
        *[(f"eval m --logits o --tokens={ids}", "--tokens") for ids in ["", "1,,2", "1,", "1;2", "-1", "[1"]],
        ("bench m -p 1,,2", "1,,2"),
        ("bench m -p 0 -n 0", "nothing"),
        ("bench m -d 100 -c 200", "613"),
    ],
)
def test_wrong_usage(gunnel, arguments, named):
    assert named in gunnel.error(*arguments.split(), status=2)


def test_tokenize_takes_exact_text_from_anywhere(gunnel, scripted, tmp_path):
    text = " the café\r\n\n"
    expected = Tokenizer.from_file(str(scripted / "tokenizer.json")).encode(text).ids
    path = tmp_path / "text.txt"
    path.write_bytes(b"\xef\xbb\xbf" + text.encode())
    for arguments in (["-p", text], [f"--prompt={text}"], ["-f", path], ["-f", "-"], []):
        assert json.loads(gunnel("tokenize", scripted, *arguments, stdin=text).stdout) == expected
    assert "CRLF" in gunnel("tokenize", scripted, "-f", path).stderr


def test_control_spellings_are_text_unless_asked_for(gunnel, scripted):
    assert len(json.loads(gunnel("tokenize", scripted, "-p", "<|end|>").stdout)) == len("<|end|>")
    assert json.loads(gunnel("tokenize", scripted, "-p", "<|end|>", "--control").stdout) == [1]


@pytest.mark.parametrize("content", [b"12\n34", b"12\n34\n", b"12\r\n34\r\n", b"\xef\xbb\xbf12\r\n34"])
def test_prompt_files_as_editors_save_them(gunnel, scripted, tmp_path, content):
    path = tmp_path / "prompt.txt"
    path.write_bytes(content)
    result = gunnel("run", scripted, "--raw", "-f", path, "-n", 3)
    assert result.stdout == "567\n"
    assert "prompt: 5 tokens" in result.stderr


def test_a_question_follows_its_document(gunnel, scripted, tmp_path):
    """The template fails with the prompt as its message, so no model has to run."""
    (tmp_path / "show.jinja").write_text("{{ raise_exception('<' ~ messages[0].content | tojson ~ '>') }}")
    (tmp_path / "notes.txt").write_bytes(b"\xef\xbb\xbfa\r\nb\r\n")

    def prompt(*arguments, **options):
        said = gunnel.error("run", scripted, "--chat-template", "show.jinja", *arguments, cwd=tmp_path, **options)
        return json.loads(re.search('<(".*")>', said)[1])

    assert prompt("Why so?") == prompt("Why", "-n", 1, "so?") == prompt("-pWhy so?", stdin="unread") == "Why so?"
    assert prompt("Why?", preexec_fn=lambda: os.close(0)) == "Why?"
    assert prompt("--", "-1 + 1") == "-1 + 1"
    assert prompt("Why?", stdin="a\nb\n") == prompt("-p", "Why?", "-f", "-", stdin="a\nb") == "a\nb\n\nWhy?"
    for question in (["Why?"], ["-p", "Why?"]):
        assert prompt("-f", "notes.txt", *question, stdin="unread") == "a\nb\n\nWhy?"
    (tmp_path / "second.gguf").touch()
    assert "one model" in gunnel.error("run", scripted, tmp_path / "second.gguf", status=2)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_other_encodings_are_refused_by_name(gunnel, scripted, tmp_path, encoding):
    path = tmp_path / "prompt.txt"
    path.write_text(REPLY, encoding=encoding)
    assert re.search(r"prompt\.txt.*save it as UTF-8", gunnel.error("run", scripted, "-f", path))


def test_unreadable_prompts_fail_before_the_model_is_touched(gunnel, tmp_path):
    assert "absent.txt" in gunnel.error("run", "no-model", "-f", tmp_path / "absent.txt")
    assert str(tmp_path) in gunnel.error("run", "no-model", "-f", tmp_path)
    assert "empty" in gunnel.error("run", "no-model", stdin="\n")
    assert "64 MiB" in gunnel.error("run", "no-model", stdin=b"a" * (64 * 2**20 + 1))


def test_template(gunnel, scripted, tmp_path):
    request = json.dumps({"messages": [{"role": "user", "content": "Hello"}]})
    assert gunnel("template", scripted, stdin=request).stdout == "<|turn|>user\nHello<|end|><|turn|>assistant\n"
    own = tmp_path / "own.jinja"
    own.write_bytes(b"\xef\xbb\xbfsaid\r\n{{ messages[0].content }}\r\n")
    assert gunnel("template", scripted, "--chat-template", own, stdin=request).stdout == "said\nHello"


def test_info_needs_no_gpu(gunnel, scripted):
    from safetensors.numpy import load_file

    tensors = load_file(scripted / "model.safetensors").values()
    facts = json.loads(gunnel("info", scripted, "--json", "--device", "no such card").stdout)
    expected = {
        "architecture": "llama",
        "context": 16384,
        "layers": 1,
        "vocabulary": VOCABULARY,
        "chat_template": True,
        "parameters": sum(tensor.size for tensor in tensors),
        "weight_bytes": sum(tensor.nbytes for tensor in tensors),
        "tensors": {"F32": len(tensors)},
    }
    assert {key: facts[key] for key in expected} == expected
    assert facts["metadata"]["head_dim"] == 64
    assert re.search(r"^tensors +12 F32$", gunnel("info", scripted).stdout, re.MULTILINE)

"""Logits and perplexity, from gunnel and from its references."""

import os
import re
import subprocess
from pydoc_data.topics import topics

import numpy as np
import torch
from conftest import PROGRAM

# English prose that comes with Python, so that the project need not carry any.
PROSE = " ".join(topics["objects"].split() + topics["naming"].split())


def gunnel_logits(gunnel, model, tokens, folder, *options):
    path = folder / "logits.npy"
    gunnel("eval", model, "--tokens", ",".join(map(str, tokens)), "--logits", path, *options)
    return np.load(path)


def reference_logits(model, tokens):
    with torch.no_grad():
        return model(torch.tensor([list(tokens)])).logits[0].numpy()


def worst_error(logits, expected):
    """The largest error of any row, relative to that row's length."""
    assert logits.shape == expected.shape
    return float(np.max(np.linalg.norm(logits - expected, axis=1) / np.linalg.norm(expected, axis=1)))


def mean_kl(logits, expected):
    assert logits.shape == expected.shape
    ours, theirs = (torch.from_numpy(rows).double().log_softmax(-1) for rows in (logits, expected))
    return float((theirs.exp() * (theirs - ours)).sum(-1).mean())


def gunnel_perplexity(gunnel, model, text_path, *options):
    """The figure and its standard error."""
    printed = gunnel("eval", model, "-f", text_path, *options).stdout
    return tuple(map(float, re.fullmatch(r"perplexity: (\S+) \+/- (\S+)\n", printed).groups()))


def llama_cpp_says(command, pattern):
    """The pattern's match in its output. llama.cpp prints from a thread, whose last lines it can lose as it exits."""
    environment = os.environ | {"LD_PRELOAD": str(PROGRAM.parent / "tests/liblinger.so")}
    for _ in range(5):
        log = subprocess.run(command, check=True, capture_output=True, text=True, errors="replace", env=environment)
        if match := re.search(pattern, log.stdout + log.stderr):
            return match
    raise AssertionError(f"{command[0]} never printed {pattern}")


def llama_cpp_perplexity(model, text_path, *options):
    command = ["llama-perplexity", "-m", model, "-f", text_path, "--device", "none", "--no-warmup", *map(str, options)]
    return tuple(map(float, llama_cpp_says(command, r"Final estimate: PPL = (\S+) \+/- (\S+)").groups()))

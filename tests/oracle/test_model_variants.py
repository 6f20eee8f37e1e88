"""Models whose settings are easy to misread, against transformers."""

import numpy as np
import pytest
import torch
from architectures import make_model, save_folder
from measures import gunnel_logits, reference_logits, worst_error
from server_rig import Server
from test_tiny_models import FLOAT_TOLERANCE

TOKENS = np.random.default_rng(0).integers(2, 200, 40).tolist()


def test_long_rope_follows_the_text_and_not_the_context(gunnel, tmp_path):
    """The original context is 32 tokens, so the first reply crosses it."""
    model = make_model("phi3")
    folder = save_folder(model, tmp_path / "model")
    logits = gunnel_logits(gunnel, folder, TOKENS[:32], tmp_path, "-c", 200)
    assert worst_error(logits, reference_logits(model, TOKENS[:32])) < FLOAT_TOLERANCE

    with Server(gunnel, folder) as server:
        for prompt in (TOKENS[:28], TOKENS, TOKENS[:5]):
            theirs = model.generate(
                torch.tensor([prompt]), max_new_tokens=9, output_logits=True, return_dict_in_generate=True
            )
            expected = torch.cat(theirs.logits).log_softmax(-1).max(-1).values.tolist()
            request = {"prompt": prompt, "max_tokens": 9, "temperature": 0, "logprobs": 1}
            (choice,) = server.json("/v1/completions", request)["choices"]
            assert choice["logprobs"]["token_logprobs"] == pytest.approx(expected, abs=5e-3)

"""Small Whisper models, and what transformers hears with them."""

import json
import subprocess
import sys
import wave
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from whisper_models import RATE, Shape, babble, follow_script, random_weights, write_folder, write_wav

# Its windows last two seconds.
SMALL = Shape(64, 1, 1, mel_bins=16, languages=3, words=300, seconds=2, context=48, head_size=32)
IDS = SMALL.controls()
END = IDS["<|endoftext|>"]
# What the scripted model writes in each window, after the language.
SCRIPT = [
    SMALL.timestamp(0.1),
    *b" A <b> -->",
    SMALL.timestamp(0.9),
    SMALL.timestamp(1),
    *b" B\n\n&.",
    SMALL.timestamp(1.9),
]


def write_scripted(folder, script=SCRIPT, shape=SMALL, multilingual=True):
    """It hears German, and writes the script whatever the sound."""
    weights = random_weights(shape)
    follow_script(weights, [IDS["<|de|>"]] * 2 * multilingual + [*script, END])
    return write_folder(folder, shape, weights, multilingual)


def write_seeded(folder, shape=replace(SMALL, encoder_layers=2, decoder_layers=2), seed=1):  # noqa: B008
    """What it writes depends on the sound. It comes to an end after a while, and prefers early timestamps."""
    weights = random_weights(shape, seed)
    head = np.random.default_rng(seed).standard_normal((shape.vocabulary, shape.width)) * 4 / shape.width**0.5
    head[shape.timestamp(0) :] *= np.linspace(1.1, 0.7, shape.seconds * 50 + 1)[:, None]
    for name in weights:
        if "encoder_attn.q_proj.weight" in name or "encoder_attn.out_proj.weight" in name or "conv1.weight" in name:
            weights[name] = weights[name] * np.float16(3)
    urge = np.clip(np.arange(shape.context) - 16, 0, 24)[:, None] * head[shape.words] * 0.3
    weights["model.decoder.embed_positions.weight"] += urge.astype(np.float16)
    return write_folder(folder, shape, weights | {"proj_out.weight": head.astype(np.float16)})


class Reference:
    def __init__(self, folder):
        import torch
        from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

        self.model = WhisperForConditionalGeneration.from_pretrained(folder, dtype=torch.float32)
        self.seconds = self.model.config.max_source_positions // 50
        self.extractor = WhisperFeatureExtractor(self.model.config.num_mel_bins, chunk_length=self.seconds)

    def features(self, samples):
        long = {"truncation": False, "padding": "longest"} if len(samples) > self.seconds * RATE else {}
        return self.extractor(samples / 32768, sampling_rate=RATE, return_tensors="pt", **long).input_features

    def segments(self, samples, **options):
        """Those that have text, as verbose_json has them."""
        settings, duration = self.model.generation_config, len(samples) / RATE
        wanted = {"return_timestamps": True, "return_segments": True, "return_dict_in_generate": True}
        result = self.model.generate(self.features(samples), output_scores=True, **wanted, **options)
        found = []
        for segment in result["segments"][0]:
            tokens, scores = segment["tokens"].tolist(), segment["result"]["scores"]
            if min(tokens, default=settings.eos_token_id) < settings.eos_token_id:
                logprobs = [float(step.log_softmax(-1).max()) for step in scores]
                times = {edge: min(float(segment[edge]), duration) for edge in ("start", "end")}
                found.append({"tokens": tokens, **times, "avg_logprob": sum(logprobs) / len(logprobs)})
        return found


def assert_same_segments(printed, expected, tolerance):
    """transformers also gives the last segment of a window the timestamp that follows it."""
    segments = json.loads(printed)["segments"]
    assert expected
    assert len(segments) == len(expected), (segments, expected)
    for ours, theirs in zip(segments, expected, strict=True):
        assert ours["tokens"] in (theirs["tokens"], theirs["tokens"][:-1])
        assert (ours["start"], ours["end"]) == pytest.approx((theirs["start"], theirs["end"]))
        assert ours["avg_logprob"] == pytest.approx(theirs["avg_logprob"], abs=tolerance)


if __name__ == "__main__":  # for the tests of the npm package
    folder = Path(sys.argv[1])
    write_seeded(folder / "whisper")
    write_wav(folder / "sound.wav", babble(2.5))
    with wave.open(str(folder / "stereo.wav"), "wb") as stereo:
        stereo.setparams((2, 2, 48000, 0, "NONE", ""))
        stereo.writeframes(babble(1).repeat(6).tobytes())
    for kind in ("flac", "mp3", "ogg"):
        subprocess.run(["sndfile-convert", folder / "stereo.wav", folder / f"stereo.{kind}"], check=True)

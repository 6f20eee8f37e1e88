"""Draws a picture into the file argv[1], and prints what SmolVLM says of it in transformers, at low detail."""

import json
import sys
from typing import Any

import torch
import transformers
from huggingface_hub import snapshot_download
from PIL import Image, ImageDraw

QUESTION, TOKENS = "What is in this picture?", 12

picture = Image.new("RGB", (400, 300), "skyblue")
ImageDraw.Draw(picture).rectangle((0, 220, 400, 300), "green")
ImageDraw.Draw(picture).ellipse((250, 40, 350, 140), "yellow")
picture.save(sys.argv[1])

folder = snapshot_download("HuggingFaceTB/SmolVLM-256M-Instruct", allow_patterns=["*.json", "model.safetensors"])
library: Any = transformers
processor = library.AutoProcessor.from_pretrained(folder)
model = library.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
messages = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": QUESTION}]}]
prompt = processor.apply_chat_template(messages, add_generation_prompt=True)
inputs = processor(text=prompt, images=[picture], do_image_splitting=False, return_tensors="pt")
reply = model.generate(**inputs, max_new_tokens=TOKENS, do_sample=False)[0, inputs.input_ids.shape[1] :]
text = processor.decode(reply, skip_special_tokens=True)
print(json.dumps({"folder": folder, "question": QUESTION, "tokens": TOKENS, "text": text}))

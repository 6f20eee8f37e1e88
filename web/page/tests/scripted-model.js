// A one-layer Llama whose replies are known in advance: the embedding is one-hot and the layer adds nothing, so each
// token decides the next. The chat template ends on the user's last character, which therefore picks the script.

const WIDTH = 320;
const END = "<|end|>";
const TURN = "<|turn|>";

export const GREETING = "Hello from the **tiny** model, café!";
export const CODE = 'def add(a, b):\n    return a + b  # "<sum>"';
const MARKDOWN = [
  "## Plan\n\n",
  "3. three\n4. four\n\n",
  "| a | b |\n|---|--:|\n| 1 | 2 |\n\n",
  "```python\n",
  `${CODE}\n`,
  "```",
];

// GPT-2's spelling of bytes as printable characters.
const isPrintable = (byte) => (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
let unprintable = 0;
const BYTES = Array.from({ length: 256 }, (_, byte) =>
  String.fromCharCode(isPrintable(byte) ? byte : 256 + unprintable++),
);
const spell = (text) => [...Buffer.from(text)].map((byte) => BYTES[byte]).join("");

function safetensors(tensors) {
  const header = {};
  let offset = 0;
  for (const [name, { shape, data }] of Object.entries(tensors)) {
    header[name] = { dtype: "F32", shape, data_offsets: [offset, (offset += data.byteLength)] };
  }
  const text = Buffer.from(JSON.stringify(header));
  const length = Buffer.alloc(8);
  length.writeUInt32LE(text.length);
  return Buffer.concat([length, text, ...Object.values(tensors).map(({ data }) => Buffer.from(data.buffer))]);
}

function weights(vocabulary, scripts, inner) {
  const zeros = (...shape) => ({ shape, data: new Float32Array(shape.reduce((a, b) => a * b)) });
  const [embedding, head, norm] = [zeros(vocabulary.length, WIDTH), zeros(vocabulary.length, WIDTH), zeros(WIDTH)];
  norm.data.fill(1);
  vocabulary.forEach((_, token) => (embedding.data[token * WIDTH + token] = 1));
  for (const script of scripts) {
    const tokens = script.map((piece) => vocabulary.indexOf(spell(piece)));
    tokens.slice(1).forEach((token, step) => (head.data[token * WIDTH + tokens[step]] = 10));
  }
  const layer = {
    "self_attn.q_proj": zeros(64, WIDTH),
    "self_attn.k_proj": zeros(64, WIDTH),
    "self_attn.v_proj": zeros(64, WIDTH),
    "self_attn.o_proj": zeros(WIDTH, 64),
    "mlp.gate_proj": zeros(inner, WIDTH),
    "mlp.up_proj": zeros(inner, WIDTH),
    "mlp.down_proj": zeros(WIDTH, inner),
    input_layernorm: zeros(WIDTH),
    post_attention_layernorm: zeros(WIDTH),
  };
  return safetensors({
    "model.embed_tokens.weight": embedding,
    ...Object.fromEntries(Object.entries(layer).map(([name, tensor]) => [`model.layers.0.${name}.weight`, tensor])),
    "model.norm.weight": norm,
    "lm_head.weight": head,
  });
}

/**
 * The folder's files by name; `inner` adds weights that do nothing.
 * A message that ends in ? gets GREETING; # Markdown; @ a formula; % reasoning; ~ a reply with no end.
 */
export function scriptedModel(inner = 64) {
  const scripts = [
    ["?", ...GREETING.split(/(?= )/), END],
    ["#", ...MARKDOWN, END],
    ["@", "So $f'(x) = \\frac{a*b}{2}$.", END],
    ["%", "<think>", "Let me <b>see</b>.", "</think>", "Done.", END],
    ["~", "tick ", "tock ", "tick "],
  ];
  const vocabulary = [...new Set([END, TURN, ...BYTES, ...scripts.flat().map(spell)])];
  const byteLevel = { type: "ByteLevel", add_prefix_space: false, trim_offsets: true, use_regex: true };
  const json = (value) => Buffer.from(JSON.stringify(value));
  return {
    "model.safetensors": weights(vocabulary, scripts, inner),
    "config.json": json({
      architectures: ["LlamaForCausalLM"],
      model_type: "llama",
      vocab_size: vocabulary.length,
      hidden_size: WIDTH,
      intermediate_size: inner,
      num_hidden_layers: 1,
      num_attention_heads: 1,
      num_key_value_heads: 1,
      head_dim: 64,
      max_position_embeddings: 8192,
      rms_norm_eps: 1e-5,
      tie_word_embeddings: false,
      eos_token_id: 0,
    }),
    "tokenizer.json": json({
      added_tokens: [END, TURN].map((content, id) => ({ id, content, special: true })),
      pre_tokenizer: byteLevel,
      decoder: byteLevel,
      model: { type: "BPE", vocab: Object.fromEntries(vocabulary.map((piece, id) => [piece, id])), merges: [] },
    }),
    "tokenizer_config.json": json({
      eos_token: END,
      chat_template: `{% for message in messages %}${TURN}{{ message.content }}{% endfor %}`,
    }),
  };
}

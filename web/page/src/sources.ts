// Where models come from: suggestions, and typed names and addresses.
import type { Source } from "./backend.ts";

export const SUGGESTED = [
  {
    source: "hf:HuggingFaceTB/SmolLM2-135M-Instruct",
    title: "SmolLM2 135M",
    bytes: 270e6,
    about: "The quickest to try. Short answers, and often wrong.",
  },
  {
    source: "hf:HuggingFaceTB/SmolLM2-360M-Instruct",
    title: "SmolLM2 360M",
    bytes: 724e6,
    about: "A step up, for rewriting and simple questions.",
  },
  {
    source: "hf:HuggingFaceTB/SmolVLM-256M-Instruct",
    title: "SmolVLM 256M",
    bytes: 517e6,
    about: "Sees pictures: attach one, and ask about it.",
  },
  {
    source: "hf:bartowski/Llama-3.2-1B-Instruct-GGUF:Q4_K_M",
    title: "Llama 3.2 1B",
    bytes: 808e6,
    about: "Everyday chat in several languages, on most laptops.",
  },
  {
    source: "hf:bartowski/Llama-3.2-3B-Instruct-GGUF:Q4_K_M",
    title: "Llama 3.2 3B",
    bytes: 2020e6,
    about: "The best answers of these. Wants 4 GB of GPU memory.",
  },
] as const;

const HUB_NAME = /^[\w-][\w.-]*\/[\w.-]+(?<!\.gguf)(:[^:]+)?$/i;
const OWN_NETWORK = /^(localhost|[\d.]{7,15}|\[[\da-f:]+\]|[\w.-]+(?=:\d+\/))(:\d+)?\//i;
const PUBLIC_HOST = /^([a-z\d-]+\.)+[a-z]{2,}\//i;

/**
 * Takes what people paste: `owner/name`, the address of a page on the Hub, or any address, with or without its start.
 * Gives it as the list of stored models spells it.
 */
export function sourceOf(typed: string, base = document.baseURI): string {
  const text = typed.trim();
  if (/^hf:/i.test(text)) return text;
  const onHub = /^(?:https?:\/\/)?(?:www\.)?(?:huggingface\.co|hf\.co)\/([^?#]+)/i.exec(text)?.[1];
  const name = onHub?.replace(/(\/tree\/main)?\/?$/, "") ?? text;
  if (HUB_NAME.test(name) && !OWN_NETWORK.test(name)) return `hf:${name}`;
  let address = text;
  if (onHub) address = `https://huggingface.co/${onHub.replace("/blob/", "/resolve/")}`;
  else if (OWN_NETWORK.test(text)) address = `http://${text}`;
  else if (PUBLIC_HOST.test(text)) address = `https://${text}`;
  return URL.canParse(address, base) ? new URL(address, base).href.replace(/#.*/, "") : text;
}

/** Why there is no point in trying to load this. */
export function flawOf(typed: string, base = document.baseURI): string | undefined {
  const text = typed.trim();
  if (/^(file:|~|[a-z]:[\\/]|\\\\)/i.test(text))
    return "A page cannot open a path. Use Choose files or Choose a folder.";
  const source = sourceOf(text, base);
  const isAddress = /^https?:/.test(source) && URL.canParse(source) && /\/|\.gguf$/i.test(text);
  if (!source.startsWith("hf:") && !isAddress)
    return `“${text}” is neither a model's full name nor an address. Write owner/name, as on Hugging Face, or take a suggestion.`;
  if (base.startsWith("https:") && /^http:\/\/(?!(localhost|127\.0\.0\.1|\[::1\])[:/])/.test(source))
    return "A secure page cannot download from http://. Use https://, or download the model and choose its files.";
  return undefined;
}

export function hubPageOf(source: string): string | undefined {
  const repository = /^(?:hf:|https:\/\/huggingface\.co\/)([\w.-]+\/[\w.-]+)/.exec(source)?.[1];
  return repository && `https://huggingface.co/${repository}`;
}

export function readable(address: string): string {
  try {
    return decodeURIComponent(address);
  } catch {
    return address;
  }
}

export function titleOf(source: Source): string {
  if (typeof source !== "string") return source.title;
  const path = source.replace(/[?#].*/, "").replace(/(\/resolve\/\w+)?(\/[^/]*\.(json|safetensors)|\/*)$/i, "");
  const name = readable(path.split("/").at(-1) ?? source).replace(/(-\d{5}-of-\d{5})?\.gguf$/i, "");
  return SUGGESTED.find((model) => model.source === source)?.title ?? name;
}

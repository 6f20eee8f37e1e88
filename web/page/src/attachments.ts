// Reads the files that go with a message.
import type { Attachment } from "./chat.ts";

const LARGEST_TEXT = 2e6;
const LARGEST_PICTURE = 50e6;
const LONGEST_SIDE = 1536;
const LONGEST_PNG_ADDRESS = 1e6;

/** An SVG file is more use to a model as text. */
export function isPicture({ type }: File): boolean {
  return type.startsWith("image/") && type !== "image/svg+xml";
}

// Drawn anew, a photo is upright, small enough to send with every turn, and rid of where it was taken.
async function readPicture(file: File): Promise<string> {
  if (file.size > LARGEST_PICTURE) throw new Error("it is larger than 50 MB. Attach a smaller copy.");
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error("it is damaged, or of a kind that this browser cannot read. Save it as JPEG or PNG.");
  });
  const scale = Math.min(1, LONGEST_SIDE / Math.max(bitmap.width, bitmap.height));
  const canvas = document.createElement("canvas");
  canvas.width = Math.max(1, Math.round(bitmap.width * scale));
  canvas.height = Math.max(1, Math.round(bitmap.height * scale));
  const context = canvas.getContext("2d", { willReadFrequently: true });
  if (!context) throw new Error("the browser has no memory left to draw it. Close other tabs.");
  Object.assign(context, { fillStyle: "white", imageSmoothingQuality: "high" });
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  bitmap.close();
  const lossless = file.type === "image/jpeg" ? undefined : canvas.toDataURL("image/png");
  return lossless && lossless.length <= LONGEST_PNG_ADDRESS ? lossless : canvas.toDataURL("image/jpeg", 0.9);
}

async function readText(file: File): Promise<string> {
  const bytes = new Uint8Array(await file.slice(0, LARGEST_TEXT).arrayBuffer());
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.subarray(0, 2).join()] ?? "utf-8";
  const text = new TextDecoder(encoding).decode(bytes);
  if (text.includes("\0") || text.startsWith("%PDF-"))
    throw new Error("it is neither plain text nor a picture. Copy its text, and paste that.");
  if (file.size > LARGEST_TEXT) throw new Error("it is larger than 2 MB. Attach the part that matters.");
  if (!text.trim()) throw new Error("it is empty.");
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    throw new Error("its text is not in UTF-8. Save it as UTF-8, or paste the text.");
  }
}

export async function readAttachment(file: File): Promise<Attachment> {
  const { name } = file;
  if (isPicture(file)) return { kind: "picture", name, content: await readPicture(file) };
  return { kind: "text", name, content: await readText(file) };
}

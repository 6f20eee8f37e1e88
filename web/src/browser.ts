// The platform in a page or a worker.
import { opfs } from "./opfs.js";
import { messageOf, type Platform } from "./platform.js";
import { GunnelError } from "./types.js";

// The first that matches the user agent. Every browser on iOS is Safari inside.
const REMEDIES: [RegExp, string][] = [
  [/iPhone|iPad/, "update to iOS 26 or later"],
  [/Firefox/, "update Firefox and turn on dom.webgpu.enabled in about:config, or use Chrome"],
  [/Android/, "use Chrome 121 or later, on Android 12 or later"],
  [/Linux.*Chrome/, "turn on chrome://flags/#enable-unsafe-webgpu and #enable-vulkan, and see chrome://gpu"],
  [/Chrome/, "update the browser, turn on graphics acceleration in its settings, and see chrome://gpu"],
  [/Safari/, "update to Safari 26 or later"],
  [/^/, "use a current Chrome, Edge, Firefox or Safari"],
];

export const browser: Platform = {
  store: opfs,

  remedy() {
    if (!isSecureContext) return "serve this page over HTTPS, or from localhost";
    return REMEDIES.find(([agent]) => agent.test(navigator.userAgent))![1];
  },

  webgpu: () => Promise.resolve(navigator.gpu),

  async decodePicture(file) {
    const options = { colorSpaceConversion: "none" } as const;
    const bitmap = await createImageBitmap(new Blob([file]), options).catch(() => undefined);
    if (!bitmap) return undefined;
    const { width, height } = bitmap;
    const read = () => {
      try {
        const canvas = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true })!;
        canvas.drawImage(bitmap, 0, 0);
        return canvas.getImageData(0, 0, width, height).data;
      } catch {
        return undefined;
      }
    };
    return { width, height, read, close: () => bitmap.close() };
  },

  async wasm(full) {
    // Bundlers find a file only by its whole name.
    const url = full ? new URL("./gunnel-full.wasm", import.meta.url) : new URL("./gunnel.wasm", import.meta.url);
    try {
      const response = await fetch(url);
      if (!response.ok) throw new Error(`HTTP ${response.status}`);
      const bytes = await response.arrayBuffer();
      if (new TextDecoder().decode(bytes.slice(1, 4)) !== "asm") throw new Error("it is no WebAssembly");
      return bytes;
    } catch (cause) {
      const remedy = "check the connection, and that it is served beside gunnel's scripts";
      throw new GunnelError("io", `${url.href} cannot be fetched (${messageOf(cause)}); ${remedy}`, { cause });
    }
  },
};

// Calls the server that this page came from, and asks the user for its key when it wants one.
import { createParser } from "eventsource-parser";
import { LoadFailure } from "./backend.ts";
import { byId } from "./dom.ts";

const KEY_NAME = "gunnel.key";

interface Failure {
  error?: { message?: string; code?: string | null };
}

export class ServerError extends Error {
  readonly code: string | undefined;
  readonly status: number | undefined;

  constructor({ error }: Failure, otherwise: string, status?: number) {
    super(error?.message ?? otherwise);
    this.code = error?.code ?? undefined;
    this.status = status;
  }
}

// Not in localStorage: the next program to use this port could read it there.
let key = keptKey();
let asking: Promise<void> | undefined; // calls that are refused together share one prompt

function keptKey(next?: string): string {
  try {
    if (next) sessionStorage.setItem(KEY_NAME, next);
    return sessionStorage.getItem(KEY_NAME) ?? "";
  } catch {
    return next ?? ""; // the browser blocks site data
  }
}

async function askForKey(): Promise<void> {
  const dialog = byId("key", HTMLDialogElement);
  const field = byId("key-field", HTMLInputElement);
  byId("key-error", HTMLElement).textContent = key ? "The server refused that key." : "";
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  const typed = field.value.trim();
  field.value = "";
  if (!dialog.returnValue) throw new LoadFailure("key", "The server needs its API key. Try again to enter it.");
  key = keptKey(typed);
}

function reportLostConnection(error: unknown): never {
  throw error instanceof TypeError
    ? new Error("The server does not answer. Check that it runs, and try again.")
    : error;
}

/** `path` is relative, so that a proxy may put the server under a path of its own. Without `body`, a GET. */
export async function call(path: string, body?: object, signal?: AbortSignal): Promise<Response> {
  for (;;) {
    const response = await fetch(path, {
      headers: { ...(key && { Authorization: `Bearer ${key}` }), ...(body && { "Content-Type": "application/json" }) },
      referrerPolicy: "same-origin", // under no-referrer, a browser may send `Origin: null`
      ...(body && { method: "POST", body: JSON.stringify(body) }),
      ...(signal && { signal }),
    }).catch(reportLostConnection);
    if (response.ok) return response;
    const failure = (await response.json().catch(() => ({}))) as Failure;
    const { status } = response;
    if (status !== 401) throw new ServerError(failure, `The server answered ${String(status)}. Try again.`, status);
    await (asking ??= askForKey().finally(() => (asking = undefined)));
  }
}

/** The JSON of each server-sent event. Throws unless the stream ends as it should. */
export async function* events(response: Response): AsyncIterable<unknown> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  const arrived: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => arrived.push(data) });
  for (let part; (part = await reader?.read().catch(reportLostConnection))?.value;) {
    parser.feed(part.value);
    for (const data of arrived.splice(0)) {
      if (data === "[DONE]") return;
      const event = JSON.parse(data) as Failure;
      if (event.error) throw new ServerError(event, "The server failed.");
      yield event;
    }
  }
  throw new Error("The connection ended in the middle of the reply.");
}

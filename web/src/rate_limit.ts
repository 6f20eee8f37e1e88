// Waits out a server's limit on requests.
import { GunnelError, type Notice } from "./types.js";

// For a server that states no time, or hides it from other origins.
const PAUSES_SECONDS = [2, 10, 60, 120];
// The Hub counts requests over five minutes.
const LONGEST_PAUSE_SECONDS = 600;
const REMEDY = "on the Hub, a token (hub.token, as HF_TOKEN for the command) raises the limit";

export interface Patience {
  signal: AbortSignal;
  notify: (notice: Notice) => void;
}

/** From `Retry-After`, or the used-up quotas of a `RateLimit` such as `"api";r=0;t=20`. Zero when unstated. */
function secondsAsked(headers: Headers): number {
  const after = headers.get("retry-after") ?? "";
  const quotas = (headers.get("ratelimit") ?? "").split(",").filter((quota) => !/;\s*r=0*[1-9]/.test(quota));
  const times = quotas.map((quota) => Number(/;\s*t=(\d+)/.exec(quota)?.[1]));
  times.push(/^\d+$/.test(after) ? Number(after) : Math.ceil((Date.parse(after) - Date.now()) / 1000));
  return Math.max(0, ...times.filter(Number.isFinite));
}

/** The first response that is not HTTP 429. */
export async function withinRateLimit(url: string, request: () => Promise<Response>, { signal, notify }: Patience) {
  for (let refusals = 0; ; refusals++) {
    const response = await request();
    if (response.status !== 429) return response;
    await response.body?.cancel();
    const cause = `${new URL(url).host} limits the rate of requests (HTTP 429)`;
    const seconds = secondsAsked(response.headers) || (PAUSES_SECONDS[refusals] ?? 300);
    if (refusals === PAUSES_SECONDS.length || seconds > LONGEST_PAUSE_SECONDS)
      throw new GunnelError("io", `${cause}; load again in ${seconds} s; ${REMEDY}`);
    notify({ kind: "rate-limited", message: `${cause}; waiting ${seconds} s; ${REMEDY}` });
    await pause(seconds * 1000, signal);
    signal.throwIfAborted();
  }
}

/** Ends early on an abort. */
export function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal.aborted ? 0 : milliseconds);
    signal.addEventListener("abort", end);
  });
}

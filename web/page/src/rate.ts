/** The recent speed of a growing count. What was done before the first sample, as in a resumed download, is left out. */
export class Rate {
  readonly #samples: { seconds: number; count: number }[] = [];
  readonly #windowSeconds: number;

  constructor(windowSeconds: number) {
    this.#windowSeconds = windowSeconds;
  }

  /** Returns the count per second, once two samples lie apart. */
  add(count: number, seconds = performance.now() / 1000): number | undefined {
    const samples = this.#samples;
    if (count < (samples.at(-1)?.count ?? 0)) samples.length = 0;
    samples.push({ seconds, count });
    while (seconds - (samples[1]?.seconds ?? seconds) > this.#windowSeconds) samples.shift();
    const first = samples[0];
    if (!first || seconds <= first.seconds || count <= first.count) return undefined;
    return (count - first.count) / (seconds - first.seconds);
  }
}

// How many submits to keep in flight. A browser tells of finished work late, often later than a fast GPU needs for a
// token, so the queue must hold work for that long. Any more is wasted when a reply ends.

const [LEAST_DEPTH, MOST_DEPTH] = [3, 16];
// For the page's own work, which holds up the next submit: about a frame.
const SLACK_MS = 20;

export class Pace {
  readonly #now: () => number;
  #latency = 0;
  #submitTime = SLACK_MS; // a moving average, in milliseconds
  #since = 0;

  constructor(now = () => performance.now()) {
    this.#now = now;
  }

  /** `roundTrip` waits for an idle device. */
  async measureLatency(roundTrip: () => Promise<unknown>): Promise<void> {
    const times = [];
    while (times.length < 2) {
      const start = this.#now();
      await roundTrip();
      times.push(this.#now() - start);
    }
    this.#latency = Math.min(...times);
  }

  /** An idle queue was given work. */
  started(): void {
    this.#since = this.#now();
  }

  /** A submit has finished. Returns the depth to keep from now on. */
  finished(): number {
    const now = this.#now();
    this.#submitTime += (now - this.#since - this.#submitTime) / 8;
    this.#since = now;
    const depth = Math.ceil((2 * this.#latency + SLACK_MS) / this.#submitTime) + 1;
    return Math.min(Math.max(depth, LEAST_DEPTH), MOST_DEPTH);
  }
}

// Shows how far a load has come.
import type { LoadProgress } from "./backend.ts";
import { byId } from "./dom.ts";
import { Rate } from "./rate.ts";
import { durationText, sizeText } from "./words.ts";

const PHASES = { open: "Opening", download: "Downloading", read: "Loading", compile: "Preparing", ready: "Preparing" };

const freshRates = () => ({ download: new Rate(8), read: new Rate(8) }); // a resumed download begins with a fast read

export class LoadBanner {
  readonly #banner = byId("loading", HTMLElement);
  readonly #bar = byId("loading-bar", HTMLProgressElement);
  #rates = freshRates();

  showProgress(title: string, { phase, loaded, total }: LoadProgress, canCancel: boolean): void {
    if (phase === "open") this.#rates = freshRates();
    const details = [];
    if ((phase === "download" || phase === "read") && total > 0) {
      const speed = this.#rates[phase].add(loaded);
      details.push(`${sizeText(loaded)} of ${sizeText(total)}`);
      if (speed) details.push(`${sizeText(speed)}/s`, `${durationText((total - loaded) / speed)} left`);
      this.#bar.value = loaded / total;
    } else this.#bar.removeAttribute("value");
    this.#banner.hidden = phase === "ready";
    byId("cancel-load", HTMLElement).hidden = !canCancel;
    this.#say(`${PHASES[phase]} ${title}`, details.join(" · "));
  }

  showWait(title: string): void {
    this.#say(`Downloading ${title}`, "The connection was lost. The download goes on when it is back.");
  }

  hide(): void {
    this.#banner.hidden = true;
  }

  #say(title: string, details: string): void {
    byId("loading-title", HTMLElement).textContent = title;
    byId("loading-details", HTMLElement).textContent = details;
  }
}

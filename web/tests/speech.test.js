// Speech to text, in Node and in Chromium, against the command.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { load } from "../dist/node.js";
import { launchChromium, ROOT, serve, servePackage, temporaryFolder } from "./harness.js";

const folder = temporaryFolder();
const model = join(folder, "whisper");
execFileSync("python", [join(ROOT, "tests/oracle/speech_rig.py"), folder], {
  env: { ...process.env, PYTHONPATH: join(ROOT, "bench") },
});
const command = (file, format) =>
  execFileSync(join(ROOT, "build/gunnel"), ["transcribe", model, join(folder, file), "--format", format], {
    encoding: "utf8",
    stdio: "pipe",
  });
const expected = JSON.parse(command("sound.wav", "json"));
const FILES = ["stereo.wav", "stereo.flac", "stereo.mp3", "stereo.ogg"];

function assertSame({ segments, ...rest }) {
  const { segments: theirs, ...theirRest } = expected;
  assert.deepEqual(rest, theirRest);
  assert.ok(theirs.length > 1);
  theirs.forEach((segment, at) => {
    assert.deepEqual([segments[at].tokens, segments[at].start], [segment.tokens, segment.start]);
    assert.ok(Math.abs(segments[at].avg_logprob - segment.avg_logprob) < 5e-3);
  });
}

// Some decoders keep the silence that an encoder puts around the sound.
const assertLasts = ({ duration }, name) => assert.ok(Math.abs(duration - 1) < 0.1, `${name}: ${duration}`);

test("Node transcribes as the command does", async (t) => {
  const engine = await load(model, { onNotice() {} });
  t.after(() => engine.dispose());
  const { create } = engine.audio.transcriptions;
  const file = readFileSync(join(folder, "sound.wav"));
  const progress = [];
  assertSame(await create({ file, response_format: "verbose_json" }, { onProgress: (step) => progress.push(step) }));
  assert.deepEqual(progress.at(-1), { seconds: expected.duration, total: expected.duration });
  assert.equal(await create({ file: new Blob([file]), response_format: "srt" }), command("sound.wav", "srt"));

  const events = [];
  for await (const event of await create({ file, stream: true })) events.push(event);
  assert.deepEqual(events.pop(), { type: "transcript.text.done", text: expected.text });
  assert.equal(events.map(({ delta }) => delta).join(""), expected.text);

  for (const name of FILES)
    assertLasts(await create({ file: readFileSync(join(folder, name)), response_format: "verbose_json" }), name);
  assert.equal((await engine.audio.translations.create({ file: new Float32Array(60 * 16000) })).text, "");
  await assert.rejects(create({ file: new Uint8Array(100) }), { code: "format", message: /ffmpeg -i/ });
  await assert.rejects(create({ file, language: "elvish" }), { code: "argument" });
  await assert.rejects(engine.completions.create({ prompt: "Hi" }), { message: /audio.transcriptions/ });
});

test("a page decodes recordings for a model in a worker", async (t) => {
  const [browser, site, server] = await Promise.all([launchChromium(), servePackage(), serve({ "/": folder })]);
  t.after(() => Promise.all([browser.close(), site.close(), server.close()]));
  const page = await browser.newPage();
  await page.goto(site.url);
  const [exact, ...others] = await page.evaluate(
    async ([base, names]) => {
      const engine = await window.gunnel.load(`${base}/whisper/`, { worker: true });
      const replies = [];
      for (const name of names) {
        const file = await (await fetch(`${base}/${name}`)).blob();
        const reply = engine.audio.transcriptions.create({ file, response_format: "verbose_json" });
        replies.push(await reply.catch((error) => error.code));
      }
      return replies;
    },
    [server.url, ["sound.wav", ...FILES, "whisper/config.json"]],
  );
  assertSame(exact);
  assert.equal(others.pop(), "format");
  others.forEach((reply, at) => assertLasts(reply, FILES[at]));
});

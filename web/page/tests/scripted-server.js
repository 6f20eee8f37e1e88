// The page that `gunnel serve` holds, before a server whose replies the test decides. It needs no GPU, so it is quick.
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { ROOT, serve } from "../../tests/harness.js";
import { Tab } from "./rig.js";

/**
 * It replies with the text of the last message, and a token is a character. After one that ends in ~ the reply stays
 * open, for `write` and `finish`. `prompts` has the messages of each request. A test may change `name` and `meta`,
 * and add `others` to the list of models. `models` has the one that each request named.
 */
async function startServer() {
  const server = await serve({ "/": join(ROOT, "build/page") });
  let open;
  const send = (delta, finish_reason = null) =>
    open.write(`data: ${JSON.stringify({ choices: [{ delta, finish_reason }] })}\n\n`);
  const textOf = ({ content }) => (typeof content === "string" ? content : content.map(({ text }) => text).join(""));
  const complete = ({ model, messages }, response) => {
    server.models.push(model);
    server.prompts.push(messages);
    if (messages.map(textOf).join("").length >= server.meta.n_ctx)
      return response
        .writeHead(400)
        .end(JSON.stringify({ error: { message: "too long", code: "context_length_exceeded" } }));
    open = response.writeHead(200, { "Content-Type": "text/event-stream" });
    const text = textOf(messages.at(-1));
    server.write(text.replace(/~$/, ""));
    if (!text.endsWith("~")) server.finish();
  };
  const routes = {
    "/v1/models": (_, response) =>
      response.end(JSON.stringify({ data: [{ id: server.name, meta: server.meta }, ...server.others] })),
    "/tokenize": async (request, response) =>
      response.end(JSON.stringify({ tokens: [...(await json(request)).content] })),
    "/v1/chat/completions": async (request, response) => complete(await json(request), response),
  };
  return Object.assign(server, {
    name: "echo",
    meta: { n_ctx: 100_000, completions: true, device: "none", software: false, sampling: {}, size: 1e9 },
    others: [],
    models: [],
    prompts: [],
    intercept: (request, response) => routes[request.url]?.(request, response),
    write: (content) => send({ content }),
    finish() {
      send({}, "stop");
      open.end("data: [DONE]\n\n");
    },
  });
}

/** A server and a tab with empty storage, for the length of test `t`. `another` opens a second tab. */
export async function visitServer(t, { host = "127.0.0.1", prepare } = {}) {
  const server = await startServer();
  const tabs = [];
  const another = async (hash = "") => {
    const tab = await Tab.open(`${server.url.replace("127.0.0.1", host)}/${hash}`, {
      keepStorage: tabs.length > 0,
      prepare,
    });
    tabs.push(tab);
    await tab.ready("echo");
    return tab;
  };
  t.after(() => Promise.all(tabs.map((tab) => tab.close())).finally(server.close));
  return { server, tab: await another(), another };
}

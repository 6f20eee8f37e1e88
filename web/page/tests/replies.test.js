// Replies are shown as they were written, and never become markup.
import assert from "node:assert/strict";
import { test } from "node:test";
import { randomReply, signsOf } from "./random-replies.js";
import { chatOf, until } from "./rig.js";
import { visitServer } from "./scripted-server.js";
import { seeded } from "./sources.js";

/** Output that would run, or would reach `trap`, in a page that trusted it. */
const hostile = (trap) => [
  `<script>window.hacked = 1</script>\n\n<img src="${trap}/html" onerror="window.hacked = 1">\n\n`,
  `![secret](${trap}/image) ![by reference][r] ![inline](data:image/png;base64,AAAA)\n\n[r]: ${trap}/reference\n\n`,
  "[one](javascript:window.hacked=1) [two](JaVaScRiPt&#58;x) <javascript:x> [three](/own) [four](//host/x)\n\n",
  `<iframe src="${trap}/frame"></iframe><link rel="prefetch" href="${trap}/link"><style>@import "${trap}/css";</style>\n\n`,
  `<meta http-equiv="refresh" content="0;url=${trap}/refresh"><svg onload="window.hacked = 1"></svg>\n\n`,
  '```html" onclick="window.hacked=1\n</code></pre><img src=x onerror="window.hacked = 1">\n```\n\n',
  `${"> ".repeat(300)}deep\n\n${"wide".repeat(200)}\n\n`,
  `${"*a ".repeat(300)}b${" a*".repeat(300)}\n\n`,
  `[fine](${trap}/page "a\\" onmouseover=\\"window.hacked=1") The end.`,
];

/** Shows these replies in one chat, and returns the locator of their bodies. */
async function show(tab, replies) {
  await tab.beginWith(
    chatOf(
      "Shown",
      replies.flatMap((reply) => ["?", reply]),
    ),
  );
  return tab.page.locator(".markdown");
}

test("replies", async (t) => {
  const { tab, server } = await visitServer(t);
  const hasAskedForFormulas = () => server.requests.some(({ path }) => path.includes("typeset"));

  await t.test("sums, names, paths and prices are as written, and need no formula library", async () => {
    const text = "2*3*4 = 12.\n3*x**2 + 2*x**3\n__init__.py\nC:\\Users\\me\\.config\n$5 and $10";
    assert.equal(await tab.ask(text), text);
    assert.ok(!hasAskedForFormulas());
  });

  await t.test("a table keeps every cell, and a list its numbers, whole", async () => {
    await tab.ask(
      "| a | b |\n|---|---|\n| P(A|B) | last |\n| P(A\\|B) | end |\n\n1969. Moon\n1989. Wall\n123456. Later",
    );
    assert.deepEqual(await tab.lastReply.locator("td").allInnerTexts(), ["P(A|B)", "last", "P(A|B)", "end"]);
    const { markers, room } = await tab.lastReply.locator("ol").evaluate((list) => ({
      markers: [...list.children].map((item) => JSON.parse(item.style.listStyleType)),
      room:
        parseFloat(getComputedStyle(list).paddingLeft) - parseFloat(getComputedStyle(list.lastChild, "::marker").width),
    }));
    assert.deepEqual(markers, ["1969. ", "1989. ", "123456. "]);
    assert.ok(room >= 0, `${room}`);
  });

  await t.test("formulas are typeset, or else as written", async () => {
    const good = String.raw`$a*b + c*d$ $\hat{x}_{i} + \hat{y}_{j}$ \( A = \pi r^2 \) $5% + f'(x)$`;
    const bad = [
      String.raw`$\frac{1$`,
      String.raw`$\phantom{7}$`,
      String.raw`$\def\a{7}1$`,
      String.raw`$\href{http://x}{y}$`,
    ];
    await tab.ask(`${good}\n\n$$\nx\n= 1\n+ 2\n- 3\n$$\n\n${bad.join(" ")}`);
    await tab.lastReply.locator("math").first().waitFor();
    const shown = (await tab.lastReply.locator(".formula").allTextContents()).map((text) =>
      text.replace(/[\s\u2061\u02c6^]/g, ""),
    );
    assert.deepEqual(shown, ["a∗b+c∗d", "xi+yj", "A=πr2", "5%+f′(x)", "x=1+2−3", ...bad]);
    assert.ok(hasAskedForFormulas());
  });

  await t.test("the letters, digits and operators of random replies survive", async () => {
    const random = seeded(19);
    const replies = Array.from({ length: 40 }, () => randomReply(random));
    const bodies = await show(
      tab,
      replies.map(({ text }) => text),
    );
    await tab.page.locator("math").first().waitFor();
    const shown = await bodies.evaluateAll((all) => {
      const read = (node) => node.data ?? (node.style?.listStyleType ?? "") + [...node.childNodes].map(read).join("");
      return all.map(read);
    });
    replies.forEach(({ text, signs }, index) => assert.equal(signsOf(shown[index]), signsOf(signs), text));
  });

  await t.test("hostile output stays text and reaches no server", async () => {
    const trap = `${server.url}/trap`;
    const tex = String.raw`$\href{${trap}/a}{b}$ $\includegraphics{${trap}/b}$ $\style{position:fixed}{c}$ $\id{send}{d}$`;
    const body = await show(tab, [`${tex} $x$\n\n${hostile(trap).join("")}`]);
    await body.locator("math").waitFor();
    assert.match(
      await body.innerText(),
      /<script>window.hacked = 1<\/script>[^]*\[image: secret][^]*deep[^]*The end\.$/,
    );
    const nodes = await body
      .locator("*:not(button, button *)")
      .evaluateAll((all) =>
        all.map((node) => ({ tag: node.localName, attributes: node.getAttributeNames(), href: node.href })),
      );
    const besides = (allowed, found) => found.filter((name) => !allowed.split(" ").includes(name));
    assert.deepEqual(
      besides(
        "p br a span div pre code em blockquote math mi",
        nodes.map(({ tag }) => tag),
      ),
      [],
    );
    assert.deepEqual(
      besides(
        "class href title target rel tabindex",
        nodes.flatMap(({ attributes }) => attributes),
      ),
      [],
    );
    const links = nodes.filter(({ tag }) => tag === "a");
    assert.ok(links.length > 0 && links.every(({ href }) => href.startsWith(`${trap}/`)), JSON.stringify(links));
    assert.equal(await tab.page.evaluate(() => globalThis.hacked), undefined);
    assert.ok(await tab.page.locator("#scroller").evaluate((node) => node.scrollWidth <= node.clientWidth));
    assert.deepEqual(tab.faults, [], "the policy must have had nothing to stop");

    // The second line holds by itself.
    const blocked = await tab.page.evaluate(
      async (url) => {
        document.body.insertAdjacentHTML("beforeend", `<img hidden src="${url}" onerror="window.hacked = 1">`);
        await new Promise((resolve) => document.body.lastChild.addEventListener("error", resolve));
        return fetch(url).then(
          () => false,
          () => globalThis.hacked === undefined,
        );
      },
      `${trap.replace("127.0.0.1", "lan.test")}/policy`,
    );
    assert.ok(blocked);
    assert.deepEqual(
      server.requests.filter(({ path }) => path.includes("trap")),
      [],
    );
    await tab.page.reload();
    tab.faults.length = 0;
  });

  await t.test("without the formula library, a formula is as written", async () => {
    await tab.page.route(/typeset/, (route) => route.abort());
    const text = String.raw`$\hat{x}_{i} * \hat{y}_{j}$`;
    const [body] = await Promise.all([show(tab, [text]), tab.page.waitForEvent("requestfailed")]);
    assert.equal(await body.innerText(), text);
  });
});

test("code is copied while its block grows, over plain http", async (t) => {
  const { tab, server } = await visitServer(t, { host: "lan.test" });
  assert.equal(await tab.page.evaluate(() => isSecureContext), false);
  await tab.send("- Try:\n  ```python\n  a = 1~");
  await tab.button("Copy code").hover();
  await tab.page.mouse.down();
  server.write(" + 2");
  await until(
    () => tab.lastReply.locator("pre").innerText(),
    (code) => code === "a = 1 + 2",
  );
  await tab.page.mouse.up();
  await tab.field.press("Control+V");
  assert.equal(await tab.field.inputValue(), "a = 1 + 2");
});

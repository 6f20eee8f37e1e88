// A tool round trip with Vercel's AI SDK, whole and streamed. tests/oracle/test_clients.py runs it, and reads its JSON.
import { createOpenAI, openai } from "@ai-sdk/openai"; // from OPENAI_BASE_URL and OPENAI_API_KEY
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const [model, prompt, forecast] = process.argv.slice(2);

async function roundTrip(ask) {
  const cities = [];
  const weather = tool({
    description: "Tells the weather",
    inputSchema: z.object({ city: z.string() }),
    execute: async ({ city }) => cities.push(city) && forecast,
  });
  const onError = ({ error }) => {
    throw error;
  };
  const result = await ask({ model: openai(model), prompt, tools: { weather }, stopWhen: stepCountIs(3), onError });
  return { answer: await result.text, cities };
}

// The SDK sends an earlier answer back as a reference to its item.
async function secondTurn() {
  const hello = { role: "user", content: "Hello" };
  const first = await generateText({ model: openai(model), messages: [hello], maxOutputTokens: 4 });
  const messages = [hello, ...first.response.messages, hello];
  const sent = [];
  const spy = createOpenAI({ fetch: (url, request) => sent.push(JSON.parse(request.body)) && fetch(url, request) });
  const second = await generateText({ model: spy(model), messages, maxOutputTokens: 4 });
  return { sent: sent[0].input, growth: second.usage.inputTokens - first.usage.inputTokens };
}

const results = { whole: await roundTrip(generateText), streamed: await roundTrip(streamText), turn: await secondTurn() };
console.log(JSON.stringify(results));

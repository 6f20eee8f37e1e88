import { App } from "./app.ts";
import { ServerBackend } from "./server-backend.ts";

await new App(new ServerBackend()).start();

// page.js for Node: node node.js PACKAGE JOB FOLDER. What a page would post goes to files in the folder.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { measureGunnel } from "./gunnel.js";

const [dist, job, folder] = process.argv.slice(2);
const post = (name, body) => writeFile(join(folder, name), body);
const gunnel = await import(pathToFileURL(join(dist, "node.js")));
await post("result", JSON.stringify(await measureGunnel(gunnel, JSON.parse(job), post)));
// Dawn keeps Node alive.
process.exit(0);

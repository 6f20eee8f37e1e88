// The program's commands and options, read from the help that it prints from its own tables.
import { run } from "./run.ts";

export interface Option {
  name: string;
  letter: string | undefined;
  /** Empty for a flag. */
  placeholder: string;
  help: string;
}

export interface Command {
  name: string;
  usage: string;
  summary: string;
  options: Option[];
}

export interface CommandLine {
  version: string;
  description: string;
  /** The overview's paragraphs after the list of commands. */
  notes: string[];
  commands: Command[];
  common: Option[];
}

function parseOptions(text: string): Option[] {
  const lines = text.split("\n").filter((line) => /^ +-/.test(line));
  return lines.map((line) => {
    const found = /^ +(?:-(\w), )?(--\S+) (\S*) +(.+)$/.exec(line);
    if (!found) throw new Error(`cannot read this line of the help: ${line}`);
    return { letter: found[1], name: found[2]!, placeholder: found[3]!, help: found[4]! };
  });
}

export function readCommandLine(program: string): CommandLine {
  const [description, , list, ...notes] = run(program, "--help").trimEnd().split("\n\n");
  let common: Option[] = [];
  const commands = [...list!.matchAll(/^ {2}(\S+) +(.+)$/gm)].map(([, name, summary]): Command => {
    const [own, shared] = run(program, name!, "--help").split("Options of every command:");
    common = parseOptions(shared!);
    return { name: name!, summary: summary!, usage: /^Usage: (.+)/.exec(own!)![1]!, options: parseOptions(own!) };
  });
  return { version: run(program, "--version").trim(), description: description!, notes, commands, common };
}

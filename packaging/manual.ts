// The manual page, in roff.
import type { CommandLine, Option } from "./commands.ts";

const escape = (text: string): string =>
  text.replaceAll("\\", "\\e").replaceAll("-", "\\-").replaceAll("'", "\\(aq").replace(/^\./gm, "\\&.");

function describe({ name, letter, placeholder, help }: Option): string {
  const names = `\\fB${escape(letter ? `-${letter}, ${name}` : name)}\\fR`;
  return `.TP\n${names}${placeholder && ` \\fI${escape(placeholder)}\\fR`}\n${escape(help)}`;
}

export function manualPage({ version, description, notes, commands, common }: CommandLine): string {
  return [
    `.TH GUNNEL 1 "" "${version}"`,
    ".nh\n.ad l",
    `.SH NAME\ngunnel \\- ${escape(description.replace(/^gunnel |\.$/g, ""))}`,
    ".SH SYNOPSIS\n.B gunnel\nCOMMAND [MODEL] [OPTIONS]",
    ".SH DESCRIPTION",
    notes.map(escape).join("\n.PP\n"),
    ".SH COMMANDS",
    ...commands.flatMap(({ usage, summary, options }) => [
      `.SS ${escape(usage)}\n${escape(summary)}.`,
      ...options.map(describe),
    ]),
    ".SH OPTIONS OF EVERY COMMAND",
    ...common.map(describe),
    ".SH EXIT STATUS\n0 on success, 1 on failure, and 2 on wrong usage.\n",
  ].join("\n");
}

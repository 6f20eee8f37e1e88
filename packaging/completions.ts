// Completions for bash, zsh and fish. Commands and options complete by name, and everything else as a file.
import type { CommandLine, Option } from "./commands.ts";

const quote = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

export function bashCompletions({ commands, common }: CommandLine): string {
  const cases = commands.map(
    ({ name, options }) => `    ${name}) words='${[...options, ...common].map((option) => option.name).join(" ")}' ;;`,
  );
  return `_gunnel() {
    local typed=\${COMP_WORDS[COMP_CWORD]} words=
    [[ $typed == -* ]] && case \${COMP_WORDS[1]} in
${cases.join("\n")}
    esac
    [[ $COMP_CWORD == 1 || \${COMP_WORDS[1]} == help ]] && words='${commands.map(({ name }) => name).join(" ")} help --help --version'
    COMPREPLY=($(compgen -W "$words" -- "$typed"))
}
complete -o default -F _gunnel gunnel
`;
}

export function zshCompletions({ commands, common }: CommandLine): string {
  const specifications = ({ name, letter, placeholder, help }: Option): string[] => {
    const value = placeholder && `:${placeholder.replaceAll(":", "\\:")}:_files`;
    return (letter ? [name, `-${letter}`] : [name]).map((word) =>
      quote(`*${word}[${help.replace(/[[\]\\:]/g, "\\$&")}]${value}`),
    );
  };
  const cases = commands.map(
    ({ name, options }) =>
      `${name}) _arguments ${[...options, ...common].flatMap(specifications).join(" \\\n    ")} '*:file:_files' ;;`,
  );
  return `#compdef gunnel
if (( CURRENT == 2 )); then
    local -a names=(${commands.map(({ name, summary }) => quote(`${name}:${summary}`)).join(" ")})
    _describe command names
    return
fi
shift words
(( CURRENT-- ))
case $words[1] in
${cases.join("\n")}
esac
`;
}

export function fishCompletions({ commands, common }: CommandLine): string {
  const lines = commands.flatMap(({ name: command, summary, options }) => [
    `-n __fish_use_subcommand -f -a ${command} -d ${quote(summary)}`,
    ...[...options, ...common].map(({ name, letter, placeholder, help }) => {
      const forms = `-l ${name.slice(2)}${letter ? ` -s ${letter}` : ""}${placeholder && " -r"}`;
      return `-n '__fish_seen_subcommand_from ${command}' ${forms} -d ${quote(help)}`;
    }),
  ]);
  return lines.map((line) => `complete -c gunnel ${line}\n`).join("");
}

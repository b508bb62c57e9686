// A request as a curl command, in which no name means anything to the shell or to curl.

import { hasKey } from "./api.js";

const CONTROL = /[\x00-\x1f\x7f]/g;

/** One word of a shell command. Control characters are spelled out, because a terminal acts on them when pasted. */
function word(text) {
  if (/^[\w@%+=:,./-]+$/.test(text)) return text;
  const spelled = (character) => `'$'\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}''`;
  return `'${text.replaceAll("'", "'\\''").replace(CONTROL, spelled)}'`;
}

/** In `-F`, curl reads `;` and `,` as its own syntax and `-` as standard input, unless the path is quoted. */
const filePath = (name) => (/^\w[\w.-]*$/.test(name) ? name : `"./${name.replace(/["\\]/g, "\\$&")}"`);

export function curl(path, file, fields, ...rest) {
  return [
    `curl ${word(new URL(path, location.href).href)}`,
    ...(hasKey() ? ['-H "Authorization: Bearer $LASSO_KEY"'] : []),
    `-F ${word(`file=@${filePath(file.name)}`)}`,
    // Not -F, which would take a value that begins with @ or < for a file to send.
    ...fields.map(([name, value]) => `--form-string ${word(`${name}=${value}`)}`),
    ...rest,
  ].join(" \\\n  ");
}

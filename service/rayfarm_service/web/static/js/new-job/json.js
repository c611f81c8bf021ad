// JSON text with line numbers. `JSON.parse` gives none for values, and for few syntax errors.

import { validationError } from "../api.js";

const TOKEN = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|[{}[\],:\n]|[^ \t\r\n"{}[\],:]+/g;
const LITERAL = /^(true|false|null|-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)$/;

/** Formats JSON indented, with each list of numbers on one line. */
export const formatJson = (document) =>
  JSON.stringify(document, null, 2).replace(/\[\n[-+\d.e,\s]+\]/g, (list) =>
    list.replace(/\s/g, "").replaceAll(",", ", "),
  );

/** Extends a JSON path, in the API's notation. */
export function joinPath(path, step) {
  if (typeof step === "number" || !/^[^.[\]"]+$/.test(step))
    return `${path}[${JSON.stringify(step)}]`;
  return path ? `${path}.${step}` : step;
}

function describeBadValue(token) {
  if (/^(\/\/|\/\*|#\s|#$)/.test(token)) return "JSON has no comments";
  if (/^[-+.\d]/.test(token)) return `${token} is not a number: write one like 0.5 or -2`;
  if (/^[}\],:]/.test(token)) return `a value is missing before ${token}`;
  return `${token} is not a value: put text in double quotes, and write true, false or null`;
}

/** Walks the grammar once, keeping the line of each key and of each object or list in a list. */
class Scanner {
  lines = new Map();
  duplicates = [];
  #line = 0;
  #previousLine = 0;
  #token = null; // Null at the end of the text.

  constructor(text) {
    this.tokens = text.matchAll(TOKEN);
    this.#advance();
    this.#value(() => "");
    if (this.#token !== null) this.#fail(`${this.#token} comes after the end of the scene`);
  }

  #advance() {
    this.#previousLine = this.#line;
    while ((this.#token = this.tokens.next().value?.[0] ?? null) === "\n") this.#line++;
  }

  #fail(message, line = this.#token === null ? this.#previousLine : this.#line) {
    throw validationError({ path: "", message: `Not valid JSON: ${message.slice(0, 200)}.`, line });
  }

  #string() {
    try {
      return JSON.parse(this.#token);
    } catch {
      const isClosed = this.#token.length > 1 && this.#token.endsWith('"');
      this.#fail(
        isClosed
          ? "text cannot hold a tab or a single \\: write \\\\ or /"
          : 'a closing " is missing',
      );
    }
  }

  /** `pathOf` is called only for an object or a list, since a mesh has millions of numbers. */
  #value(pathOf) {
    const token = this.#token;
    if (token === null) this.#fail("the text ends too early");
    if (token === "{" || token === "[") {
      const [path, keys] = [pathOf(), new Set()];
      if (!this.lines.has(path)) this.lines.set(path, this.#line);
      if (token === "{") this.#items("}", () => this.#member(path, keys));
      else this.#items("]", (index) => this.#value(() => joinPath(path, index)));
    } else if (token.startsWith('"')) this.#string();
    else if (!LITERAL.test(token)) this.#fail(describeBadValue(token));
    else if (Math.abs(token) === Infinity) this.#fail(`${token} is too large`);
    this.#advance();
  }

  #items(closer, readItem) {
    this.#advance();
    for (let index = 0; this.#token !== closer; index++) {
      if (this.#token === null) this.#fail(`a closing ${closer} is missing`);
      if (this.#token.startsWith("/")) this.#fail(describeBadValue(this.#token));
      if (index) {
        if (/^[}\]]/.test(this.#token)) this.#fail(`${this.#token} should be ${closer}`);
        if (this.#token !== ",") this.#fail("a comma is missing", this.#previousLine);
        this.#advance();
        if (this.#token === closer)
          this.#fail(`no comma may come before ${closer}`, this.#previousLine);
      }
      readItem(index);
    }
  }

  #member(path, keys) {
    if (this.#token === null) this.#fail("the text ends too early");
    if (this.#token.startsWith("/")) this.#fail(describeBadValue(this.#token));
    if (!this.#token.startsWith('"')) this.#fail(`${this.#token} should be a key in double quotes`);
    const key = this.#string();
    const memberPath = joinPath(path, key);
    if (keys.has(key)) this.duplicates.push({ path: memberPath, line: this.#line });
    keys.add(key);
    this.lines.set(memberPath, this.#line);
    this.#advance();
    if (this.#token !== ":") this.#fail(`a colon is missing after "${key}"`, this.#previousLine);
    this.#advance();
    this.#value(() => memberPath);
  }
}

/** Returns {document, lines}, where `lines` maps JSON paths to lines. Throws like a 422. */
export function parseJson(text) {
  const { lines, duplicates } = new Scanner(text);
  if (duplicates.length)
    throw validationError(...duplicates.map((each) => ({ ...each, message: "is given twice" })));
  const document = JSON.parse(text);
  if (document?.constructor !== Object)
    throw validationError({ path: "", message: "A scene is a JSON object, in { and }.", line: 0 });
  return { document, lines };
}

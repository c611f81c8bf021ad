// The API's reference, made from its OpenAPI description.

import { setChildren, h } from "./dom.js";
import { label } from "./format.js";
import { buildShell } from "./shell.js";
import { button, emptyState, heading, linkButton, loading } from "./widgets.js";

const inlineCode = (text = "") =>
  text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));
const union = (types) => types.flatMap((type, index) => (index ? [" | ", type] : [type]));

function typeOf(schema = {}) {
  const name = schema.$ref?.split("/").at(-1);
  if (name) return h("a", { href: `#schema-${name}` }, name);
  if (schema.anyOf ?? schema.oneOf) return union((schema.anyOf ?? schema.oneOf).map(typeOf));
  if (schema.enum || "const" in schema)
    return union((schema.enum ?? [schema.const]).map((value) => JSON.stringify(value)));
  if (schema.items) return ["[", typeOf(schema.items), "]"];
  if (schema.additionalProperties instanceof Object)
    return ["{name: ", typeOf(schema.additionalProperties), "}"];
  return schema.format ?? schema.type ?? "any";
}

function fieldRow(name, schema, required, description = schema?.description) {
  const defaultNote =
    (schema?.default ?? "") !== "" &&
    h("span.muted", ` Default: ${JSON.stringify(schema.default)}.`);
  return h(
    ".field-row",
    h("div", h("code", name), required && h("small", "required")),
    h(".type", typeOf(schema)),
    h("div", inlineCode(description), defaultNote),
  );
}

const bodyOf = ({ content }) => (content ? Object.values(content)[0].schema : { type: "empty" });

const farmUrl = new URL(".", location.href).href.slice(0, -1);
const shellPath = (path) => path.replace(/{(\w+)}/g, (_, name) => `$${name.toUpperCase()}`);
const jsonLines = (body) =>
  Object.entries(body).map(([key, value]) => `  "${key}": ${JSON.stringify(value)}`);

/** Returns a curl command for the operation, with shell variables for the path's parameters. */
function curlExample({ path, method, requestBody, responses, security }) {
  const body = requestBody?.content["application/json"]?.example;
  const isDownload = responses[200]?.content?.["application/octet-stream"];
  const token = security[0]?.join_token ? "$RAYFARM_JOIN_TOKEN" : "$RAYFARM_TOKEN";
  const words = [
    "curl",
    method === "head" ? "-I" : method !== "get" && `-X ${method.toUpperCase()}`,
    `"${farmUrl}${shellPath(path)}"`,
    security.length > 0 && `-H "Authorization: Bearer ${token}"`,
    body ? `-d '{\n${jsonLines(body).join(",\n")}\n}'` : requestBody && '-T "$FILE"',
    isDownload && "-OJ",
  ];
  return h("pre.curl-example", words.filter(Boolean).join(" "));
}

const operation = ({
  path,
  method,
  operationId,
  summary,
  description,
  parameters = [],
  requestBody,
  responses,
  security,
}) =>
  h(
    "article.card",
    { id: operationId },
    h(
      "header",
      h("span.method", { "data-method": method }, method),
      h("code", path),
      h("span.muted", summary),
    ),
    description && h("p", inlineCode(description)),
    curlExample({ path, method, requestBody, responses, security }),
    (parameters.length > 0 || requestBody) && h("h3", "Request"),
    parameters.map((each) =>
      fieldRow(each.name, each.schema, each.required, each.description ?? `In the ${each.in}.`),
    ),
    requestBody && fieldRow("body", bodyOf(requestBody), requestBody.required),
    h("h3", "Answers"),
    Object.entries(responses).map(([status, response]) =>
      fieldRow(status, bodyOf(response), false, response.description),
    ),
  );

const model = ([name, schema]) =>
  h(
    "article.card",
    { id: `schema-${name}` },
    h("header", h("code", name)),
    schema.description && h("p", inlineCode(schema.description)),
    schema.properties
      ? Object.entries(schema.properties).map(([key, value]) =>
          fieldRow(key, value, schema.required?.includes(key)),
        )
      : h("p.type", typeOf(schema)),
  );

function reference({ info, paths, components }) {
  const all = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, rest]) => ({ path, method, ...rest })),
  );
  const tags = [...new Set(all.map((each) => each.tags.at(-1)))];
  const tagged = (tag) => all.filter((each) => each.tags.at(-1) === tag);
  const link = (each) => h("a", { href: `#${each.operationId}` }, each.summary);
  return h(
    ".page.reference",
    h(
      "nav",
      { "aria-label": "Routes" },
      tags.map((tag) => [h("h3", label(tag)), tagged(tag).map(link)]),
      h("h3", "Types"),
      h("a", { href: "#schemas" }, "All schemas"),
    ),
    h(
      ".routes",
      heading(
        "HTTP API",
        `${info.summary} Version ${info.version}.`,
        linkButton("openapi.json", "download", "openapi.json"),
      ),
      h(
        "p",
        inlineCode(
          "If the farm has a token, send it as `Authorization: Bearer TOKEN`. Errors are RFC 9457 problem documents.",
        ),
      ),
      tags.map((tag) => [h("h2", label(tag)), tagged(tag).map(operation)]),
      h("h2", { id: "schemas" }, "Schemas"),
      Object.entries(components.schemas).map(model),
    ),
  );
}

const { main, setActiveSection } = buildShell();
setActiveSection("API");
setChildren(main, loading());
try {
  setChildren(main, reference(await (await fetch("openapi.json")).json()));
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
} catch (error) {
  setChildren(
    main,
    emptyState(
      "alert",
      "The API’s description could not be read",
      error.message,
      button("Try again", "refresh", () => location.reload()),
    ),
  );
}

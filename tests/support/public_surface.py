"""Lists what a release promises to programs: names, flags, settings, routes and scene keys.

    python -m support.public_surface SERVER_URL

prints the surface of the installed release, as {item: [fact, ...]}. A later release may add items
and facts, but keeps them all. Nothing here names an internal module.
"""

import ast
import contextlib
import importlib
import inspect
import io
import json
import pkgutil
import re
import sys
import typing
from collections import defaultdict
from importlib import metadata
from pathlib import Path

import httpx2 as httpx
from pydantic_settings import BaseSettings

import rayfarm

REQUIRED, OPTIONAL = "required", "optional"
INTERNAL_CONSTRUCTORS = {"Batch", "Frame", "Job", "Rendering"}  # As docs/python.md says.
INTERNAL_VARIABLES = {"RAYFARM_NODE_FOLDER"}  # A node sets it for its own actor.


def python_names():
    for name in rayfarm.__all__:
        value, item = getattr(rayfarm, name), f"python rayfarm.{name}"
        yield item, "exists"
        if inspect.isfunction(value):
            yield from _parameters(item, value)
        elif inspect.isclass(value):
            yield from _class_members(item, value)
    for name in rayfarm.scene.__all__:
        for field in getattr(rayfarm.scene, name).model_fields:
            yield f"python rayfarm.scene.{name}", f"field {field}"


def _class_members(item, cls):
    for base in cls.__mro__[1:]:
        if base.__name__ in rayfarm.__all__:
            yield item, f"subclass of {base.__name__}"
    if cls.__name__ not in INTERNAL_CONSTRUCTORS and inspect.isfunction(cls.__init__):
        yield from _parameters(item, cls.__init__)
    for name, member in inspect.getmembers(cls):
        if name in ("__enter__", "__iter__") or not name.startswith("_"):
            yield f"{item}.{name}", "method" if callable(member) else "attribute"
            if inspect.isfunction(member):
                yield from _parameters(f"{item}.{name}", member)


def _parameters(function_item, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, parameter in enumerate(parameters):
        item = f"{function_item} > {parameter.name}"
        if parameter.kind is parameter.VAR_KEYWORD:  # **options: Unpack[SomeTypedDict]
            (options,) = typing.get_args(
                inspect.get_annotations(function, eval_str=True)[parameter.name]
            )
            yield from ((f"{function_item} > {name}", OPTIONAL) for name in options.__annotations__)
            continue
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield item, f"position {position}"
        if parameter.default is parameter.empty:
            yield item, REQUIRED
        else:
            yield from [(item, OPTIONAL), (item, f"default {parameter.default!r}")]


def command_output(*arguments):
    """Run the `rayfarm` command in this process, and return what it prints."""
    (script,) = metadata.entry_points(group="console_scripts", name="rayfarm")
    sys.argv = ["rayfarm", *arguments]
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
        script.load()()
    return output.getvalue()


def commands(*words):
    """Read a command's flags, and those of its subcommands, from the help pages."""
    item, page = " ".join(["command rayfarm", *words]), command_output(*words, "--help")
    options, _, subcommands = page.partition("\nOptions:\n")[2].partition("\nCommands:\n")
    yield item, "exists"
    for flags, value in re.findall(r"^  (-[\w-]+(?:(?:,| /) -[\w-]+)*)( \S)?", options, re.M):
        for flag in re.findall(r"-[\w-]+", flags):
            yield f"{item} > {flag}", "takes a value" if value else "switch"
    for name in re.findall(r"^  (\S+)", subcommands, re.M):
        yield from commands(*words, name)


def settings():
    """Find the variables that the code reads: by a literal name, or through pydantic-settings."""
    packages = [found.name for found in pkgutil.iter_modules() if found.name.startswith("rayfarm")]
    for package in packages:
        folder = Path(importlib.import_module(package).__file__).parent
        for path in sorted(folder.rglob("*.py")):
            source = path.read_text(encoding="utf-8")
            if "pydantic_settings" in source:
                parts = path.relative_to(folder.parent).with_suffix("").parts
                importlib.import_module(".".join(parts).removesuffix(".__init__"))
            for node in ast.walk(ast.parse(source)) if "RAYFARM_" in source else ():
                text = str(node.value) if isinstance(node, ast.Constant) else ""
                if re.fullmatch(r"RAYFARM(_[A-Z]+)+", text) and text not in INTERNAL_VARIABLES:
                    yield f"setting {text}", "is read"
    classes = BaseSettings.__subclasses__()
    for cls in classes:
        classes += cls.__subclasses__()
        for name, field in cls.model_fields.items():
            item = f"setting {(cls.model_config['env_prefix'] + name).upper()}"
            yield from [(item, "is read"), (item, f"default {field.default}")]


def scene_keys():
    schema = json.loads(command_output("schema"))
    for name in rayfarm.scene.__all__:
        model = schema if name == "Scene" else schema["$defs"][name]
        yield from _schema_facts(f"scene {name}", model, schema["$defs"])


def routes(server_url):
    document = httpx.get(f"{server_url}/openapi.json", trust_env=False, timeout=60).json()
    models = document["components"]["schemas"]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"route {method.upper()} {re.sub(r'{.*?}', '{}', path)}"
            yield route, "exists"
            for parameter in operation.get("parameters", []):
                if parameter["in"] != "path":
                    item = f"{route} > {parameter['in']} {parameter['name'].lower()}"
                    yield item, REQUIRED if parameter.get("required") else OPTIONAL
                    yield from _schema_facts(item, parameter["schema"], models)
            for content in operation.get("requestBody", {}).get("content", {}).values():
                yield from _schema_facts(f"{route} > body", content.get("schema", {}), models)
            for status, response in operation["responses"].items():
                if status.startswith("2"):
                    yield route, f"answers {status}"
                    for content in response.get("content", {}).values():
                        schema = content.get("schema", {})
                        yield from _schema_facts(f"{route} > answer", schema, models, answer=True)
    problem = operation["responses"]["4XX"]["content"]["application/problem+json"]["schema"]
    yield from _schema_facts("route error", problem, models, answer=True)


def _schema_facts(item, schema, models, *, answer=False):
    """Flatten a JSON Schema. The scene's models are listed once, and elsewhere only named."""
    if "default" in schema and not answer:
        yield item, f"default {json.dumps(schema['default'], sort_keys=True)}"
    if name := schema.get("$ref", "").rpartition("/")[2]:
        if name in rayfarm.scene.__all__:
            yield item, name
        else:
            yield from _schema_facts(item, models[name], models, answer=answer)
    if values := schema.get("enum", [schema["const"]] if "const" in schema else []):
        yield from ((item, f"value {json.dumps(value)}") for value in values)
    elif "type" in schema:
        yield item, schema["type"]
        if schema["type"] == "number" and not answer:
            yield item, "integer"  # An input that takes any number takes whole ones.
    for choice in schema.get("anyOf", []) + schema.get("oneOf", []):
        yield from _schema_facts(item, choice, models, answer=answer)
    for keyword in ("items", "additionalProperties"):
        if isinstance(schema.get(keyword), dict):
            yield from _schema_facts(f"{item}[]", schema[keyword], models, answer=answer)
    for key, value in schema.get("properties", {}).items():
        required = key in schema.get("required", [])
        if not answer:
            yield f"{item} > {key}", REQUIRED if required else OPTIONAL
        elif required:
            yield f"{item} > {key}", "always present"
        yield from _schema_facts(f"{item} > {key}", value, models, answer=answer)


def surface(server_url):
    facts = defaultdict(set)
    for part in python_names(), commands(), settings(), scene_keys(), routes(server_url):
        for item, fact in part:
            facts[item].add(fact)
    return {item: sorted(facts[item]) for item in sorted(facts)}


def broken_promises(released, current):
    """List each fact that is gone, and each new input that an old program would have to give."""
    gone = [
        f"{item}: no longer {fact}"
        for item, facts in released.items()
        for fact in facts
        if fact != REQUIRED and fact not in current.get(item, [])
    ]
    missing = [f"{item}: missing" for item in released if item not in current]
    newly_required = [
        f"{item}: newly required"
        for item, facts in current.items()
        if REQUIRED in facts and item not in released and item.rpartition(" > ")[0] in released
    ]
    return missing + gone + newly_required


if __name__ == "__main__":
    rows = (
        f"{json.dumps(item)}: {json.dumps(facts)}" for item, facts in surface(sys.argv[1]).items()
    )
    print("{\n" + ",\n".join(rows) + "\n}")

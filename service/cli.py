"""The `lasso-service` command. Each subcommand imports what it needs, once the kernels' cache is chosen."""

import argparse
import gc
import json
import os
import platform
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from service.errors import Invalid, Refusal
from service.kernel_cache import choose_kernel_cache
from service.options import ROLES, FitAndWriteOptions, PredictOptions, ScoreOptions, SqlOptions
from service.server.settings import Settings
from service.validation import shapes_of, switches_of, validate

_ONLY_IN_JSON = {"columns", *(role.values for role in ROLES.values() if role.listed)}
_INPUTS = {"file": "a table, in any format that the service reads", "model": "a model, as `fit --output` saves it"}
# Those without a server: what each does, its inputs, its options, and what `--output` takes.
_COMMANDS: dict[str, tuple[str, list[str], type[BaseModel] | None, str]] = {
    "fit": ("fit a model to a file", ["file"], FitAndWriteOptions, "the model, as JSON"),
    "predict": ("predict a file's rows", ["model", "file"], PredictOptions, "CSV, or JSON if it ends in .json"),
    "score": ("measure a model's error on a file", ["model", "file"], ScoreOptions, "the whole answer, as JSON"),
    "report": ("draw a model as one HTML file", ["model"], None, "the report"),
    "sql": ("write a model as one SELECT", ["model"], SqlOptions, "the query"),
}


def main(argv: Sequence[str] | None = None) -> None:
    """Run a subcommand; a fault in its input, the settings or the store ends it with one line."""
    arguments = _parser().parse_args(argv)
    settings = _settings()
    choose_kernel_cache(settings.data_dir)
    try:
        arguments.run(settings, arguments)
    except BrokenPipeError:  # whoever was reading has enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (Refusal, OSError) as error:
        sys.exit(f"lasso-service: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lasso-service",
        description="Fit lasso models, here or over HTTP. The service's settings are LASSO_* environment variables.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (purpose, inputs, schema, output) in _COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.", allow_abbrev=False)
        for given in inputs:  # `fit` may take --source in place of a file
            command.add_argument(given, type=Path, nargs="?" if name == "fit" else None, help=_INPUTS[given])
        command.add_argument("--output", type=Path, metavar="FILE", help=f"where to save {output}")
        if name == "fit":
            command.add_argument("--report", type=Path, metavar="FILE", help="where to save the report, as HTML")
        if schema:
            _add_options(command, schema)
        command.set_defaults(run=_run_command, command=name, schema=schema)
    serve = commands.add_parser("serve", help="start the service")
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    serve.add_argument("--port", default=8000, type=int, help="the port; 0 takes a free one (default: %(default)s)")
    serve.set_defaults(run=_serve)
    commands.add_parser("openapi", help="print the OpenAPI spec").set_defaults(run=_print_spec)
    commands.add_parser("key", help="print the API key that is kept with the store").set_defaults(run=_print_key)
    return parser


def _add_options(command: argparse.ArgumentParser, schema: type[BaseModel]) -> None:
    """A flag for each option, with its description as help. A switch alone means true."""
    for (name, shape), field in zip(shapes_of(schema).items(), schema.model_fields.values(), strict=True):
        if name not in _ONLY_IN_JSON:
            takes: dict[str, Any] = {"metavar": "JSON" if shape is dict else "VALUE"}
            if shape is list:
                takes |= {"action": "extend", "nargs": "*"}
            elif name in switches_of(schema):
                takes = {"nargs": "?", "const": "true", "metavar": "false"}
            flags = dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"])
            command.add_argument(*flags, dest=name, help=(field.description or "").replace("%", "%%"), **takes)


def _options(arguments: argparse.Namespace, schema: type[BaseModel]) -> BaseModel:
    fields = {name: value for name in shapes_of(schema) if (value := getattr(arguments, name, None)) is not None}
    for name, value in fields.items():
        if name in switches_of(schema) and value in ([], ["true"], ["false"]):
            fields[name] = value != ["false"]
        elif shapes_of(schema)[name] is dict:
            try:
                fields[name] = json.loads(value)
            except ValueError:
                raise Invalid(f"{name} must be a JSON object, such as '{{\"age\": 0}}'") from None
    return validate(schema, fields, strict=False)


def _run_command(settings: Settings, arguments: argparse.Namespace) -> None:
    options = arguments.schema and _options(arguments, arguments.schema)
    gc.disable()  # importing makes many objects and little garbage
    commands = import_module("service.commands")
    if arguments.command == "fit":
        import_module("solver.fitting")
    gc.freeze()
    gc.enable()
    getattr(commands, arguments.command)(arguments, options)


def _settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        variable = f"LASSO_{fault['loc'][0]}: ".upper() if fault["loc"] else ""
        sys.exit(f"lasso-service: {variable}{fault['msg'].removeprefix('Value error, ')}")


def _serve(settings: Settings, arguments: argparse.Namespace) -> None:
    gc.disable()  # starting makes many objects and little garbage; the runtime resumes collecting once it is ready
    # Arrow's default allocator keeps freed memory, past the budget. Only some of its builds have the quicker jemalloc.
    has_jemalloc = (platform.system(), platform.machine()) == ("Linux", "x86_64")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "jemalloc" if has_jemalloc else "system")
    from service.server.main import serve

    serve(settings, arguments.host, arguments.port)


def _print_spec(settings: Settings, arguments: argparse.Namespace) -> None:
    from service.server.api.app import create_app

    print(json.dumps(create_app().openapi(), indent=2))


def _print_key(settings: Settings, arguments: argparse.Namespace) -> None:
    from service.server.api.access import stored_key
    from service.server.store import Database

    if settings.api_keys:
        sys.exit("lasso-service: LASSO_API_KEYS is set, so only its keys are accepted")
    print(stored_key(Database(settings.store_location)))

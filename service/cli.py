"""The `lasso-service` command. Each subcommand imports what it needs, once the kernels' cache is chosen."""

import argparse
import gc
import json
import os
import platform
import sys
from collections.abc import Sequence

from pydantic import ValidationError

from service.errors import Unavailable
from service.kernel_cache import choose_kernel_cache
from service.server.settings import Settings


def main(argv: Sequence[str] | None = None) -> None:
    """Run a subcommand; a fault in the settings or the store ends it with one line."""
    arguments = _parser().parse_args(argv)
    settings = _settings()
    choose_kernel_cache(settings.data_dir)
    try:
        arguments.run(settings, arguments)
    except (Unavailable, OSError) as error:
        sys.exit(f"lasso-service: {error}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lasso-service", description="Fit lasso models over HTTP. Settings are LASSO_* environment variables."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    serve = commands.add_parser("serve", help="start the service")
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    serve.add_argument("--port", default=8000, type=int, help="the port; 0 takes a free one (default: %(default)s)")
    serve.set_defaults(run=_serve)
    commands.add_parser("openapi", help="print the OpenAPI spec").set_defaults(run=_print_spec)
    commands.add_parser("key", help="print the API key that is kept with the store").set_defaults(run=_print_key)
    return parser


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

"""The FastAPI application: its routers, and its OpenAPI description."""

from functools import cache, partial
from importlib.metadata import version
from typing import NoReturn

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.routing import Route

from service.server.api.access import PUBLIC_PREFIX
from service.server.api.routes import fits, jobs, models, names, pages, predictions, probes
from service.server.api.spec import DESCRIPTION, build_spec

ROUTERS = (fits.router, predictions.router, models.router, names.router, jobs.router, pages.router, probes.router)

# Routing and resolving dependencies take longer than predicting a row, so the gateway calls these routes itself.
SHORTCUTS = {"/predict": predictions.predict, "/fit": fits.fit}


def create_app() -> FastAPI:
    """The application. It runs inside a `Gateway`, which gives each request its `Call` and answers its errors."""
    app = FastAPIOffline(
        title="lasso-service",
        version=version("lasso-service"),
        description=DESCRIPTION,
        docs_url=None,  # `pages` has the page; only Swagger UI's files come from here
        redoc_url=None,
        static_url=f"{PUBLIC_PREFIX}docs",
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError, Exception), _leave_to_gateway),
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
    )
    for router in ROUTERS:
        app.include_router(router)
    app.openapi = cache(partial(build_spec, app))  # type: ignore[method-assign]
    return app


async def _leave_to_gateway(request: Request, error: Exception) -> NoReturn:
    if isinstance(error, HTTPException) and error.status_code == 405 and (methods := _methods(request.scope["path"])):
        error.headers = {"Allow": ", ".join(sorted(methods))}  # the framework names those of the first route alone
    raise error


def _methods(path: str) -> set[str]:
    routes = (route for router in ROUTERS for route in router.routes if isinstance(route, Route))
    return {method for route in routes if route.path_regex.match(path) for method in route.methods or ()}

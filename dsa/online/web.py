"""The status page, `/status`, `/health` and `/metrics`. All are read-only."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.aiohttp import make_aiohttp_handler

from dsa.errors import InputError
from dsa.online.board import Board

LOOPBACK = ("127.0.0.1", "localhost", "::1")
FILES = {"/": ("status.html", "text/html"), "/status.js": ("status.js", "text/javascript")}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


@asynccontextmanager
async def serving(board: Board, details: Callable[[], dict[str, Any]], host: str, port: int) -> AsyncIterator[str]:
    """Gives the page's URL."""

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Otherwise any web site could read a loopback page, by pointing its own name here.
        if host in LOOPBACK and request.url.host not in LOOPBACK:
            raise web.HTTPMisdirectedRequest
        response = await handler(request)
        response.headers.update(HEADERS)
        return response

    async def page(request: web.Request) -> web.Response:
        name, kind = FILES[request.path]
        return web.Response(text=(files("dsa.online") / "templates" / name).read_text("utf-8"), content_type=kind)

    async def status(_: web.Request) -> web.Response:
        return web.json_response(board.status() | details())

    async def health(_: web.Request) -> web.Response:
        state = {"state": "live" if board.live else "dead", "cause": board.cause}
        return web.json_response(state, status=200 if board.live else 503)

    app = web.Application(middlewares=[guard])
    metrics = make_aiohttp_handler(board.registry)
    routes = dict.fromkeys(FILES, page) | {"/status": status, "/health": health, "/metrics": metrics}
    app.add_routes([web.get(path, handler) for path, handler in routes.items()])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise InputError(f"`listen={host}:{port}`: {error.strerror}") from None
        yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()

"""What every page shares: templates, the browser's secret, limits, and listening."""

import hashlib
import os
import re
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import jinja2
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from markdown_it import MarkdownIt
from markupsafe import Markup

from calibtui._core.errors import InputError
from calibtui._core.games import money
from calibtui._core.machine import is_loopback
from calibtui._core.text import lettered, percent, printable, stated_percent

LARGEST_FORM = 32_768  # bytes
WINDOW_SECONDS = 5
MOST_FROM_A_BROWSER, MOST_FROM_AN_ADDRESS = 100, 10_000  # requests in a window

_HERE = Path(__file__).parent
_COOKIE, _COOKIE_SECONDS = "calibtui", 90 * 24 * 3600
_SECRET = web.RequestKey("secret", str)
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}


@lru_cache(1024)
def _markdown(text: str, links: bool = False) -> Markup:
    """HTML stays text, and nothing is loaded. Only the researcher's own words may hold links."""
    return Markup(_PARSERS[links].render(printable(text)))


def _parser(*without: str) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table")
    return parser.disable(["image", "entity", *without])


# In a task, `2*3*4` and `__init__` must stay as they were typed.
_PARSERS = {
    True: _parser(),
    False: _parser("link", "autolink", "reference", "emphasis", "escape"),
}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    auto_reload=False,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "lettered": lettered,
    "markdown": _markdown,
    "money": money,
    "percent": percent,
    "stated": stated_percent,
}


def secret_of(request: web.Request) -> str:
    return request[_SECRET]


def page(request: web.Request, template: str, status: int = 200, /, **values: Any) -> web.Response:
    text = _TEMPLATES.get_template(template).render(proof=_proof(request), **values)
    return web.Response(text=text, status=status, content_type="text/html")


def message(request: web.Request, status: int, title: str, text: str) -> web.Response:
    return page(request, "message.html", status, title=title, text=text)


async def form_of(request: web.Request) -> Mapping[str, str]:
    """Return a form's fields. Refuse one that no page of ours gave to this browser."""
    try:
        plain = request.content_type == "application/x-www-form-urlencoded"
        fields = await request.post() if plain else {}
    except (ValueError, LookupError):
        fields = {}
    form = {name: str(value) for name, value in fields.items()}
    if not secrets.compare_digest(form.get("proof", "").encode(), _proof(request).encode()):
        raise web.HTTPBadRequest(
            text="This page needs cookies. Allow them, then open your link again."
        )
    return form


def _proof(request: web.Request) -> str:
    return hashlib.sha256(f"form {secret_of(request)}".encode()).hexdigest()[:32]


def _guard() -> Middleware:
    asked, window = Counter[object](), 0

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        nonlocal window
        if window != (now := int(time.monotonic() / WINDOW_SECONDS)):
            window = now
            asked.clear()
        held = request.cookies.get(_COOKIE, "")
        known = re.fullmatch(r"[\w-]{43}", held, re.ASCII)
        request[_SECRET] = secret = held if known else secrets.token_urlsafe(32)
        for who, most in ((request.remote, MOST_FROM_AN_ADDRESS), (secret, MOST_FROM_A_BROWSER)):
            asked[who] += 1
            if asked[who] > most:
                wait = {"Retry-After": str(WINDOW_SECONDS)}
                raise web.HTTPTooManyRequests(text="Wait a moment, then reload.", headers=wait)
        if (request.content_length or 0) > LARGEST_FORM:
            raise web.HTTPRequestEntityTooLarge(LARGEST_FORM, request.content_length or 0)
        response = await handler(request)
        if not known and response.content_type == "text/html":
            secure = request.headers.get("X-Forwarded-Proto") == "https"
            response.set_cookie(
                _COOKIE,
                secret,
                max_age=_COOKIE_SECONDS,
                httponly=True,
                samesite="Lax",
                secure=secure,
            )
        return response

    return guard


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")


def _static(name: str, kind: str) -> web.RouteDef:
    body = (_HERE / "static" / name).read_bytes()

    async def send(request: web.Request) -> web.Response:
        return web.Response(body=body, content_type=kind, headers={"Cache-Control": "max-age=600"})

    return web.get(f"/{name}", send)


def network_addresses() -> list[str]:
    """List the addresses at which others on this machine's networks could reach it."""
    import ifaddr

    found = (str(one.ip) for card in ifaddr.get_adapters() for one in card.ips if one.is_IPv4)
    return [one for one in found if not (is_loopback(one) or one.startswith("169.254."))]


@asynccontextmanager
async def listening(routes: Iterable[web.RouteDef], host: str, port: int) -> AsyncIterator[str]:
    """Serve these routes, and give their address. Port 0 takes any that is free."""
    app = web.Application(client_max_size=LARGEST_FORM, middlewares=[_guard()])
    app.on_response_prepare.append(_add_headers)
    app.add_routes(
        [_static("page.css", "text/css"), _static("page.js", "text/javascript"), *routes]
    )
    # No log, since an address holds a person's id.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except (OSError, UnicodeError) as error:
            number = getattr(error, "errno", None) or 0
            why = os.strerror(number) if number > 0 else "this machine has no such address"
            raise InputError(
                f"Cannot listen on {host}, port {port}: {why}", "Choose another address or port."
            ) from None
        yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()

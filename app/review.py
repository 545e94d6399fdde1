"""The review page's server. It listens on loopback, and every address starts with a secret."""

import secrets
import socket
import threading
import time
import webbrowser
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles

from ..storage.study_folder import Study
from ..study.edits import Edit
from ..study.publishing import publish
from ..study.review_pairs import PairDesk
from ..study.review_pullbacks import Desk
from ..vessel.errors import PullbackError, UsageError

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_LARGEST_BODY = 2 << 20


class _Edited(msgspec.Struct):
    edit: Edit
    why: str = ""


class _Seen(msgspec.Struct):
    seen: str
    landmarks: list[tuple[int, int]] | None = None  # a frame of A and one of B


def serve(
    study: Path | str, reader: str, *, port: int = 0, browser: bool = True, announce: Callable[[str], None] = print
) -> None:
    """Serve the page until interrupted. `announce` is given its address."""
    opened, token = Study.open(study), secrets.token_urlsafe(24)
    desk, publisher = Desk(opened, reader), _Publisher(opened)
    with socket.create_server(("127.0.0.1", port)) as listening:
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        announce(url := f"http://127.0.0.1:{listening.getsockname()[1]}/{token}/")
        if browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        app = _guarded(_routes(desk, PairDesk(opened, reader), publisher.soon), token)
        try:
            uvicorn.Server(uvicorn.Config(app, log_level="error", access_log=False)).run([listening])
        finally:
            publisher.finish()


class _Publisher:
    """An edit is saved at once, and the cohort's tables follow a moment later."""

    def __init__(self, study: Study) -> None:
        self._study, self._wanted, self._working = study, threading.Event(), threading.Lock()
        self.soon()  # A server that was killed may have left them behind.
        threading.Thread(target=self._keep_up, daemon=True).start()

    def soon(self) -> None:
        self._wanted.set()

    def finish(self) -> None:
        with self._working, suppress(UsageError, OSError):
            if self._wanted.is_set():
                self._wanted.clear()
                publish(self._study)

    def _keep_up(self) -> None:
        while self._wanted.wait():
            time.sleep(1)
            self.finish()


def _guarded(inner: FastAPI, token: str) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.mount(f"/{token}", inner)

    @app.middleware("http")
    async def guard(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        headers, given = request.headers, request.url.path.split("/")[1]
        allowed = (
            secrets.compare_digest(given.encode(), token.encode())
            and request.url.hostname in ("127.0.0.1", "localhost")
            and headers.get("origin") in (None, f"http://{headers.get('host')}")
            and headers.get("sec-fetch-site") in (None, "none", "same-origin")
        )
        response = await respond(request) if allowed else Response(status_code=403)
        response.headers.update(_HEADERS)
        return response

    return app


async def _body(request: Request) -> bytes:
    if not 0 < int(request.headers.get("content-length", 0)) <= _LARGEST_BODY:
        raise UsageError("The request is empty or too large.")
    return await request.body()


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def _routes(desk: Desk, pairs: PairDesk, changed: Callable[[], None]) -> FastAPI:
    app = FastAPI(openapi_url=None)
    for kind in (UsageError, PullbackError, OSError, msgspec.DecodeError):
        app.add_exception_handler(kind, lambda _, error: _json({"error": str(error)}, 409))

    @app.get("/api/work")
    def work() -> Response:
        return _json(desk.work_list() | {"pairs": pairs.work_list()})

    @app.get("/api/pullbacks/{pullback}")
    def state(pullback: str) -> Response:
        return _json(desk.state(pullback))

    @app.get("/api/pullbacks/{pullback}/contours/{frame}")
    def contours(pullback: str, frame: int) -> Response:
        return _json(desk.contours(pullback, frame))

    @app.get("/api/pullbacks/{pullback}/frames/{frame}")
    def picture(pullback: str, frame: int) -> Response:
        return Response(desk.picture(pullback, frame), media_type="image/jpeg")

    @app.get("/api/pullbacks/{pullback}/long-view/{angle}")
    def long_view(pullback: str, angle: int) -> Response:
        return _json(desk.long_view(pullback, angle))

    @app.post("/api/pullbacks/{pullback}/edit")
    def edit(pullback: str, body: Annotated[bytes, Depends(_body)]) -> Response:
        asked = msgspec.json.decode(body, type=_Edited)
        undo = desk.edit(pullback, asked.edit, asked.why)
        changed()
        return _json({"undo": undo, "state": desk.state(pullback)})

    @app.post("/api/pullbacks/{pullback}/approve")
    def approve(pullback: str, body: Annotated[bytes, Depends(_body)]) -> Response:
        desk.approve(pullback, msgspec.json.decode(body, type=_Seen).seen)
        changed()
        return _json(desk.state(pullback))

    @app.get("/api/pairs/{pair}")
    def pair_state(pair: str) -> Response:
        return _json(pairs.state(pair))

    @app.get("/api/pairs/{pair}/{side}/frames/{frame}")
    def pair_picture(pair: str, side: Literal["A", "B"], frame: int) -> Response:
        return Response(desk.picture(pairs.pullback(pair, side), frame), media_type="image/jpeg")

    @app.get("/api/pairs/{pair}/{side}/long-view/{angle}")
    def pair_long_view(pair: str, side: Literal["A", "B"], angle: int) -> Response:
        return _json(desk.long_view(pairs.pullback(pair, side), angle) | {"borders": {}})

    @app.post("/api/pairs/{pair}")
    def settle(pair: str, body: Annotated[bytes, Depends(_body)]) -> Response:
        asked = msgspec.json.decode(body, type=_Seen)
        pairs.settle(pair, asked.seen, asked.landmarks)
        changed()
        return _json(pairs.state(pair))

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app

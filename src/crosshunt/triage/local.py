"""Serving a page to this machine's browser, and to nobody else."""

import socket
import tempfile
import webbrowser
from html import escape
from pathlib import Path
from threading import Thread

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from crosshunt.errors import UserError

ADDRESS = "127.0.0.1"


def serve(app: ASGIApp, port: int, path: str, *, browser: bool) -> None:
    """Answer until Ctrl-C. Port 0 is any that is free."""
    server, listener = local_server(app, port)
    url = f"http://{ADDRESS}:{listener.getsockname()[1]}{path}"
    print(f"The page is at {url}\nPress Ctrl-C to stop.", flush=True)
    with tempfile.TemporaryDirectory(prefix="crosshunt-") as folder:
        if browser:
            # Other users can read a browser's command line, so the address goes by way of a private file.
            link = Path(folder, "open.html")
            link.write_text(f'<meta http-equiv="refresh" content="0; url={escape(url)}">')
            Thread(target=webbrowser.open, args=[link.as_uri()], daemon=True).start()
        server.run([listener])


def local_server(app: ASGIApp, port: int) -> tuple[uvicorn.Server, socket.socket]:
    """A server that has not started, and the socket to give to its `run`."""
    try:
        listener = socket.create_server((ADDRESS, port))
    except OSError as error:
        raise UserError(f"Port {port} is in use or not allowed. Name another with --port.") from error
    config = uvicorn.Config(
        _own_pages_only(app), log_config=None, access_log=False, lifespan="off", ws="none"
    )
    return uvicorn.Server(config), listener


def _own_pages_only(app: ASGIApp) -> ASGIApp:
    """Refuse another site's page, which shows in `Origin`, or in `Host` if its name was pointed here."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        is_local = host.partition(":")[0] in (ADDRESS, "localhost")  # a tunnel may change the port
        allowed = is_local and headers.get("origin", f"http://{host}") == f"http://{host}"
        await (app if allowed else PlainTextResponse("Forbidden", 403))(scope, receive, send)

    return guarded

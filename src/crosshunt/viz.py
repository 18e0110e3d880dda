"""Kedro-Viz, without its calls to other machines: a look-up of its newest version, and a web font."""

import re
from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from kedro_viz.api.apps import create_api_app_from_project
from kedro_viz.api.rest.responses.version import get_static_version_response
from kedro_viz.server import load_and_populate_data

# The browser itself refuses whatever else a later Kedro-Viz may ask for.
POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; form-action 'none'"


def viz_app(data_dir: Path | None = None) -> FastAPI:
    """Kedro-Viz's own application, behind our answers for its page and its version."""
    parameters = {"data_dir": str(data_dir)} if data_dir else None
    load_and_populate_data(Path.cwd(), package_name="crosshunt", extra_params=parameters)
    page = (files("kedro_viz") / "html" / "index.html").read_text(encoding="utf-8")
    page = re.sub(r'<link\s[^>]*href="https?:[^>]*>', "", page)

    def index() -> HTMLResponse:
        return HTMLResponse(page, headers={"Content-Security-Policy": POLICY})

    app = FastAPI(openapi_url=None)
    app.get("/")(index)
    app.get("/workflow")(index)
    app.get("/api/version")(get_static_version_response)
    app.mount("/", create_api_app_from_project(Path.cwd()))
    return app

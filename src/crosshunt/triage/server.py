"""What `crosshunt triage` adds to a report: verdicts that are stored at once, and a search of everything."""

import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from html import escape
from pathlib import Path
from threading import Lock
from typing import Annotated, Any, Literal

import polars as pl
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from pydantic import AwareDatetime, BaseModel, Field

from crosshunt.errors import UserError
from crosshunt.incidents.verdict_file import VerdictFile
from crosshunt.records.labels import VERDICTS
from crosshunt.triage.listing import LISTED, Query
from crosshunt.triage.review import Review, to_json, wanted_by

Milliseconds = Annotated[int, Field(ge=-(10**13), le=10**14)]
PRIVATE = {"Cache-Control": "no-store", "Referrer-Policy": "same-origin", "X-Frame-Options": "DENY"}


class Verdict(BaseModel):
    """A row of `VERDICTS`, as the page sends it."""

    process_id: str | None = None
    verdict: Literal["attack", "benign", "withdrawn"]
    behaviour_id: Annotated[str, Field(pattern=r"^(b[0-9a-f]{16}|flow:\S+)$")]
    description: str | None = None
    judged_at: AwareDatetime


@dataclass
class _Desk:
    """A review, kept in step with the stored verdicts, whoever changes them."""

    review: Review
    verdicts: VerdictFile
    incidents: list[dict[str, Any]] | None = None
    _additions: int = 0  # two writes can fall within one tick of the file's clock
    _stamp: object = None

    def current(self) -> Review:
        path = self.verdicts.path
        stamp = self._additions, path.exists() and (path.stat().st_mtime_ns, path.stat().st_size)
        if stamp != self._stamp:
            stored = self.verdicts.read()
            for listing in self.review.listings:
                listing.judge(stored)
            self.incidents, self._stamp = self.review.ranked_incidents(), stamp
        return self.review

    def add(self, rows: list[Verdict]) -> None:
        """The hunter has only just judged, so this is later than anything stored."""
        given = pl.DataFrame([row.model_dump() for row in rows], VERDICTS)
        stored = self.verdicts.read().join(given, on="behaviour_id", how="semi")
        latest = pl.lit(stored["judged_at"].max(), VERDICTS["judged_at"]) + pl.duration(milliseconds=1)
        self.verdicts.add(given.with_columns(judged_at=pl.max_horizontal("judged_at", latest)))
        self._additions += 1


def triage_app(report: Path, review: Review, verdicts: VerdictFile, token: str) -> FastAPI:
    """The report at `/TOKEN/`, and what its page asks for below that."""
    desk, lock, page = _Desk(review, verdicts), Lock(), _served(report)
    for listing in desk.current().listings:
        listing.prepare()

    def has_token(given: str) -> None:
        if not secrets.compare_digest(given.encode(), token.encode()):
            raise HTTPException(403, "Open the address that `crosshunt triage` printed.")

    routes = APIRouter(prefix="/{given}", dependencies=[Depends(has_token)])

    @routes.get("/")
    def index() -> Response:
        return HTMLResponse(page, headers=PRIVATE)

    @routes.get("/find")
    def find(
        query: Annotated[Query, Depends(_query)], most: Annotated[int, Field(ge=1)] = LISTED
    ) -> Response:
        with lock:
            listings, members = desk.current().listings, wanted_by(desk.incidents).findings
            lists = {listing.name: listing.find(query, most, members) for listing in listings}
            return _answer({"lists": lists, "incidents": desk.incidents})

    @routes.get("/open")
    def open_finding(query: Annotated[Query, Depends(_query)], id: str, focus: str | None = None) -> Response:
        with lock:
            opened = (listing.open(id, query, focus) for listing in desk.current().listings)
            return _answer(next(filter(None, opened), None))

    @routes.post("/verdicts")
    def store(rows: list[Verdict]) -> Response:
        desk.add(rows)
        return _answer({})

    app = FastAPI(openapi_url=None, exception_handlers={UserError: _refusal})
    app.include_router(routes)
    return app


def _query(
    search: Annotated[str, Field(max_length=10_000)] = "",
    host: str = "",
    since: Milliseconds | None = None,
    until: Milliseconds | None = None,
) -> Query:
    start, end = (None if ms is None else datetime.fromtimestamp(ms / 1000, UTC) for ms in (since, until))
    return Query(search, host, start, end)


def _served(report: Path) -> str:
    """The same page, told that it has a server, and allowed to talk to that alone."""
    page, changed = re.subn(
        r"""content="default-src 'none';([^>]*>)""",
        lambda policy: (
            f"""content="default-src 'none'; connect-src 'self';{policy[1]}"""
            f'<meta name="crosshunt-file" content="{escape(report.absolute().as_uri())}">'
        ),
        report.read_text(encoding="utf-8"),
        count=1,
    )
    if not changed or "meta[name=crosshunt-file]" not in page:
        raise UserError(f"{report}: an earlier version of crosshunt wrote it. Run the job again.")
    return page


def _answer(content: Any) -> Response:
    return Response(to_json(content), media_type="application/json", headers=PRIVATE)


async def _refusal(_request: Request, error: Exception) -> Response:
    return JSONResponse({"error": str(error)}, 409)

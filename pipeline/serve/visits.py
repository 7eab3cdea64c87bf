"""What a page gets from its request, and how its failures are shown."""

import contextlib
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, urlencode

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from pipeline import terminal
from pipeline.errors import Mistake, WashError
from pipeline.serve.rendering import templates
from pipeline.serve.result import Pair, pair_of
from pipeline.serve.session import Desk, Session, Unavailable


@dataclass
class Visit:
    session: Session
    path: str
    values: dict[str, str]  # from the path, the query and the form

    @cached_property
    def desk(self) -> Desk:
        return self.session.desk()

    def number(self, name: str) -> int:
        text = self.values.get(name, "")
        if not (text.isascii() and text.isdigit() and len(text) < 16):
            raise Mistake(f"The request needs a number as {name!r}.")
        return int(text)

    def record(self, name: str) -> int:
        if (record := self.number(name)) >= self.desk.result.work.size:
            raise Mistake("There is no such record.")
        return record

    def pair(self) -> Pair:
        if (left := self.record("left")) == (right := self.record("right")):
            raise Mistake("A pair needs two different records.")
        return pair_of(left, right)

    def check_form(self) -> None:
        """A form names records by their numbers, which another input gives to other records."""
        if self.values.get("numbering") != self.desk.result.entities.numbering:
            raise Mistake("A run has replaced the result since that page was shown. Reload it.")

    def show(self, template: str, status: int = 200, **values: Any) -> Response:
        """A page that has not needed the result does not wait for it to open."""
        frame = {"visit": self, "session": self.session, "desk": vars(self).get("desk")}
        return HTMLResponse(templates.get_template(template).render(frame | values), status)


def redirect(path: str, **query: object) -> Response:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return RedirectResponse(f"{path}?{urlencode(given)}" if given else path, 303)


def endpoint(page: Callable[[Visit], Response]) -> Callable[[Request], Awaitable[Response]]:
    """Make a function of a visit an endpoint, which runs in a thread."""

    async def respond(request: Request) -> Response:
        form = parse_qsl((await request.body()).decode(errors="replace"))
        values = {**request.query_params, **dict(form), **request.path_params}
        visit = Visit(request.app.state.session, request.url.path, values)
        return await run_in_threadpool(_or_its_failure, page, visit, request.method == "POST")

    return respond


def _or_its_failure(page: Callable[[Visit], Response], visit: Visit, changes: bool) -> Response:
    try:
        with visit.session.changing if changes else contextlib.nullcontext():
            return page(visit)
    except WashError as error:
        is_passing = isinstance(error, Unavailable)
        status = 400 if isinstance(error, Mistake) and not is_passing else 503
        return visit.show("problem.html", status, message=str(error), is_passing=is_passing)
    except FileNotFoundError:  # a run, or the user, has removed checkpoints
        visit.session.forget()
        message = "The result's files have changed. Reload this page."
        return visit.show("problem.html", 503, message=message, is_passing=True)
    except Exception as error:
        return visit.show("problem.html", 500, message=logged(error), is_passing=False)


def logged(error: Exception) -> str:
    """Log where a request failed, but not the error's text, which may quote a record."""
    where = "".join(traceback.format_tb(error.__traceback__))
    terminal.note(f"A request failed with {type(error).__name__}:\n{where.rstrip()}")
    return f"This request failed with {type(error).__name__}. The terminal says where."

"""`POST /match`, and its description in OpenAPI."""

import asyncio
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from pipeline.errors import Mistake, WashError
from pipeline.matcher import Matcher
from pipeline.serve.session import Session
from pipeline.serve.visits import logged
from pipeline.storage.location import Location
from pipeline.workspace.folder import PRODUCT

Record = dict[str, str | bool | int | FiniteFloat | None]
RECORD: TypeAdapter[Record] = TypeAdapter(Record)
SECONDS_TO_GATHER = 0.003  # in which the clients of the last batch send their next records


class Candidate(BaseModel):
    id: str = Field(description="The record of the result.")
    entity: str = Field(description="Its entity, such as E12.")
    score: float = Field(description="From 0 to 1.")


class Matches(BaseModel):
    matches: list[Candidate] = Field(description="The best first.")


class Problem(BaseModel):
    error: str


@dataclass
class _Waiting:
    record: Record
    response: Response | None = None


class Matching:
    """Requests that come while the matcher is busy make one batch, which costs far less."""

    def __init__(self, folder: Location) -> None:
        self.folder, self._turn = folder, asyncio.Lock()
        self._waiting: list[_Waiting] = []

    @cached_property
    def matcher(self) -> Matcher:
        """It is made for the first request, since a person who only reviews needs none."""
        return Matcher(self.folder.address)

    async def match(self, request: Request) -> Response:
        try:
            own = _Waiting(RECORD.validate_json(await request.body(), strict=True))
        except ValidationError:
            return _problem("Send one JSON object of texts, numbers, Booleans and nulls.", 400)
        self._waiting.append(own)
        async with self._turn:
            if own.response is None:
                await asyncio.sleep(SECONDS_TO_GATHER)
                batch, self._waiting = self._waiting, []
                responses = await run_in_threadpool(self._responses, [one.record for one in batch])
                for one, response in zip(batch, responses, strict=True):
                    one.response = response
        assert own.response
        return own.response

    def _responses(self, records: list[Record]) -> list[Response]:
        try:
            return [JSONResponse({"matches": found}) for found in self.matcher.match_many(records)]
        except Exception as error:
            if len(records) > 1:  # One client's bad record must not fail the others'.
                return [self._responses([record])[0] for record in records]
            if not isinstance(error, WashError):
                return [_problem(logged(error), 500)]
            is_about_the_record = isinstance(error, Mistake) and "matcher" in vars(self)
            return [_problem(str(error), 422 if is_about_the_record else 503)]


def routes(session: Session) -> list[Route]:
    return [
        Route("/match", Matching(session.folder.location).match, methods=["POST"]),
        Route("/openapi.json", lambda request: JSONResponse(_description())),
    ]


def _problem(text: str, status: int) -> Response:
    return JSONResponse({"error": text}, status)


def _description() -> dict[str, Any]:
    def as_json(schema: dict[str, Any]) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schema}}}

    matches = Matches.model_json_schema(ref_template="#/components/schemas/{model}")
    schemas = matches.pop("$defs") | {"Matches": matches, "Problem": Problem.model_json_schema()}
    found, problem = (
        as_json({"$ref": f"#/components/schemas/{n}"}) for n in ("Matches", "Problem")
    )
    operation = {
        "operationId": "match",
        "summary": "Find the records of the result that are most like this one.",
        "requestBody": {
            "description": "The record's cells by column. Any column may be left out.",
            "required": True,
            **as_json(RECORD.json_schema()),
        },
        "responses": {
            "200": {"description": "The candidates, if there are any.", **found},
            "400": {"description": "The body is not one flat JSON object.", **problem},
            "401": {"description": "The token is missing or wrong."},
            "403": {"description": "The request comes from another site."},
            "413": {"description": "The body is too large."},
            "422": {"description": "The record shares no column with the result.", **problem},
            "503": {"description": "The result cannot be opened at present.", **problem},
        },
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "The Data Washing Machine", "version": version(PRODUCT)},
        "paths": {"/match": {"post": operation}},
        "security": [{"token": []}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }

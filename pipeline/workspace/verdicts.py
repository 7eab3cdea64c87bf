"""How a result stores verdicts: a person's answers on whether two records are the same."""

from typing import Any, Self

from pydantic import BaseModel

from pipeline.fingerprints import fingerprint

Columns = tuple[tuple[str, ...], ...]  # for each cell of a record's text, its column's names


class Identity(BaseModel, frozen=True):
    """A record as a workbook showed it."""

    name: str
    source: str
    id: str | None  # None for a row number
    text: str
    columns: Columns


class Fingerprint(BaseModel, frozen=True):
    """Salted hashes of one version of a record."""

    content: int
    with_id: int | None


class Departed(BaseModel, frozen=True):
    """A record that has left the input. Only its hashes are kept, to recognise it by."""

    source: str
    entity: int | None
    row: int  # its last row, which tells exact copies apart
    salt: str
    columns: Columns
    fingerprints: tuple[Fingerprint, ...]


class VerdictFile(BaseModel, frozen=True):
    """A file that was passed as `--verdicts`."""

    name: str
    digest: str
    workbook: str | None  # the id that we gave a review workbook, which its copies share

    @property
    def is_workbook(self) -> bool:
        """Equal digests prove a copy only for a workbook, whose bytes change on every save."""
        return self.name.lower().endswith(".xlsx")

    def is_version_of(self, earlier: "VerdictFile") -> bool:
        """Whether this is the earlier file again, perhaps renamed or with more answers."""
        if earlier == NOT_RECORDED:
            return self.workbook is None
        is_copy = self.is_workbook and self.digest == earlier.digest
        return is_copy or (self.workbook or self.name) == (earlier.workbook or earlier.name)


NOT_RECORDED = VerdictFile(name="", digest="", workbook=None)  # format 1 kept no file's name


class Answer(BaseModel, frozen=True):
    """The answer in one row of a verdict file."""

    same: bool | None  # None for "unsure", which withdraws the verdict
    file: VerdictFile
    row: str  # the `row_hash`, which identifies the row if it is passed again
    number: int  # greater for an answer that was passed later


class Verdict(BaseModel, frozen=True):
    """Two records and all answers about them, oldest first. The last answer applies.

    A record that is in the result is stored as its row number. Only format 1 has an `Identity`.
    """

    left: int | Departed | Identity
    right: int | Departed | Identity
    answers: tuple[Answer, ...]
    example: dict[str, float] | None = None  # for the learner, once the records have left

    @classmethod
    def from_format_1(cls, stored: dict[str, Any]) -> Self:
        left, right = Identity(**stored["left"]), Identity(**stored["right"])
        row = row_hash(NOT_RECORDED, left.name, right.name)
        answer = Answer(same=stored["same"], file=NOT_RECORDED, row=row, number=0)
        return cls(left=left, right=right, answers=(answer,))


def row_hash(file: VerdictFile, left: Identity | str, right: Identity | str) -> str:
    """Hash the two records that a row names, in either order, salted by the file."""
    ends = (end if isinstance(end, str) else end.model_dump_json() for end in (left, right))
    return fingerprint(file.digest, sorted(ends))

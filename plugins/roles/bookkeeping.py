"""The roles of columns that describe the record or a business process, and not the entity."""

import polars as pl

from pipeline.api import ENTITIES, Column, Entity, Habits, Role, Sample

PARTIES: tuple[Entity, ...] = ("person", "household", "organisation", "place")
MIN_ROWS = 20
VALUES_OF_A_CATEGORY, VARIETY_OF_A_CATEGORY = 60, 0.7  # at most


class Id(Role):
    """The record's own id. The reading of the file finds it."""

    name = "id"
    ignored_for = ENTITIES


class RowNumber(Role):
    """A counter of rows."""

    name = "row_number"
    ignored_for = ENTITIES

    def claim(self, column: Column, table: Sample) -> float:
        if column.variety < 1 or column.share(r"^\d+$") < 1 or len(column.values) < MIN_ROWS:
            return 0.0
        numbers = column.cells.cast(pl.UInt64, strict=False).drop_nulls()
        return (
            0.98 if len(numbers) >= len(column.cells) - 1 and (numbers <= table.size).all() else 0.0
        )


class Bookkeeping(Role):
    """When, how or by whom a record was made."""

    name = "bookkeeping"
    headers = (
        "created, updated, modified, loaded, imported, exported, ingested, last login, "
        "last activity, last seen, date added, batch id, batch no, batch date, load id, load date, "
        "load time, etl, import id, import date, erstellt, angelegt, geandert, cree le, modifie, "
        "creado, modificado"
    )
    ignored_for = ENTITIES


class Note(Role):
    """A remark in free text."""

    name = "note"
    headers = (
        "note, notes, comment, comments, remark, remarks, memo, notiz, notizen, bemerkung, "
        "bemerkungen, kommentar, commentaire, remarques, notas, observaciones, comentarios, "
        "observacoes, opmerkingen, uwagi, примечание, комментарий, 备注, 備考, 비고, 메모"
    )
    ignored_for = PARTIES


class Owner(Role):
    """The member of staff who looks after a record."""

    name = "owner"
    headers = (
        "owner, assigned, assignee, account manager, =manager, sales rep, =rep, salesperson, "
        "=agent, betreuer, bearbeiter, zustandig, responsable, responsavel, vendedor, "
        "ответственный, 负责人, 담당자"
    )
    ignored_for = ENTITIES

    def claim(self, column: Column, table: Sample) -> float:
        """Claim only a column of few values. Staff are few, unlike the owners of pets."""
        is_staff = column.values.n_unique() <= max(3, len(column.values) / 8)
        return 0.96 if column.is_headed(self.headers) and is_staff else 0.0


class Flag(Role):
    """A yes or a no, such as an opt-out."""

    name = "flag"
    headers = (
        "opt out, opt in, opted, do not, dnc, unsubscribed, subscribed, consent, deceased, active, "
        "flag, newsletter, abgemeldet, verstorben"
    )
    admits = r"(?i)^(true|false|yes|no|ja|nein|oui|non|s[ií]|да|нет|wahr|falsch|[tfyn01x])$"
    ignored_for = ENTITIES

    def claim(self, column: Column, table: Sample) -> float:
        is_flag = column.share(self.admits) > 0.95 and column.share("(?i)^f$") < 1
        return max(super().claim(column, table), 0.5 if is_flag else 0.0)


class Status(Role):
    """A state of our dealings, which changes: a stage, a tier or terms of payment."""

    name = "status"
    headers = (
        "status, stage, =phase, tier, segment, priority, terms, lead source, campaign, channel, "
        "payment method, zahlungsziel, zahlungsart, statut, статус, 状态, 상태"
    )
    ignored_for = PARTIES


class Other(Role):
    """A column that no other role claims. It is evidence, of a worth that the table shows."""

    name = "other"
    columns_differ = True

    def habits(self, column: Column, entity: Entity) -> Habits:
        distinct, filled = column.values.n_unique(), len(column.values)
        is_varied = distinct >= min(15, filled / 3)
        return {
            "may_identify": is_varied and column.share(r"^\S+( \S+){0,2}$") > 0.8,
            "is_category": distinct < min(VALUES_OF_A_CATEGORY, VARIETY_OF_A_CATEGORY * filled),
        }


ROLES: list[type[Role]] = [Other, Id, RowNumber, Bookkeeping, Note, Owner, Flag, Status]

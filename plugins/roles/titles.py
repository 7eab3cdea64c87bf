"""The roles of the names and titles of things other than people."""

from typing import ClassVar

import polars as pl

from pipeline.api import Column, Entity, Habits, Identifies, Role, Sample, Table, rewritten_where

from . import legal_forms
from .addresses import HAS_PHONE
from .labels import HAS_DIGIT, IS_FIRST, IS_LAST, TEXT, first_of, so_far, spellings
from .numerals import IS_SIZE, QUANTITY, in_base_units, with_numerals

MODEL = r"^([a-z]+\d+[a-z\d]*|\d+[a-z]+\d[a-z\d]*)$"
VERSIONS = spellings(
    "live, remix rmx, acoustic unplugged, instrumental, karaoke, demo, reprise, reply"
)
JOINING_WORDS = "the and of for at in und et y de la le der die das и"
THINGS: tuple[Entity, ...] = ("organisation", "place", "product", "work")


def _is_legal_form() -> pl.Expr:
    return TEXT.is_in([*legal_forms.legal_words(), *JOINING_WORDS.split()])


class Name(Role):
    """The name or title of a thing of any kind."""

    name = "name"
    headers = (
        "=name, =title, =label, =nom, =nombre, =nome, =naam, =namn, =navn, =titel, =titre, "
        "=titulo, =titolo, =bezeichnung, =nazwa, =название, =наименование, =名称, =名前, =标题, "
        "=タイトル, =이름, =제목, song, track name, track title, article title, paper title, "
        "place name"
    )
    admits = r"\p{L}"
    names = THINGS
    identifies: ClassVar = {
        "organisation": Identifies(shared=0.3, differs=0.03),
        "place": Identifies(shared=0.3, differs=0.03, slips=0.5),
        "event": Identifies(shared=0.7, differs=0.1, slips=1),
        "product": Identifies(shared=1, differs=0.1, slips=1),
        "other": Identifies(shared=0.3, differs=0.03, slips=1),
        "work": Identifies(shared=0.3, differs=0.1, slips=1),
    }
    parts = ("series", "sequel", "legal_form", "size", "model_code", "version")

    def claim(self, column: Column, table: Sample) -> float:
        if table.has("given_name", "family_name") or (
            table.has("person_name") and table.roles[column.name] != "person_name"
        ):
            return 0.0  # Beside a person's name, a title is that of a job.
        named = table.with_role("name", "organisation_name", "product_name", "event_name")
        unnamed = all(other is column for other in named[:1])
        by_ending = column.header[-1:] in (["name"], ["title"]) and column.variety > 0.05
        # A first column of words, in a table with an address or a phone, is probably the name.
        leads = table.has("street", "phone") and column is table.columns[0] and column.variety > 0.3
        by_position = leads and column.share(r"^\p{L}\D+$") > 0.8
        return max(
            super().claim(column, table),
            0.45 if unnamed and by_ending else 0.0,
            0.33 if unnamed and by_position else 0.0,
        )

    def habits(self, column: Column, entity: Entity) -> Habits:
        return {"entity": entity}

    def spell(self, cells: pl.Series, habits: Habits) -> pl.Series:
        if habits["entity"] == "product":
            return in_base_units(cells)
        if habits["entity"] == "work":
            return cells
        cells = cells.str.replace_all(legal_forms.EAST_ASIAN, " ")
        # L.P. is LP.
        dotted = r"\b\p{L}\.\p{L}\b"
        return rewritten_where(
            cells, dotted, lambda some: some.str.replace_all(r"\b(\p{L})\.", "${1}")
        )

    def label(self, tokens: Table, habits: Habits) -> Table:
        entity = habits["entity"]
        tokens = with_numerals(tokens, lone_letters=entity == "work")
        parts = {
            "sequel": pl.col("is_part_number")
            & TEXT.str.contains(r"^\d\d?$")
            & (entity != "product"),
            "series": TEXT.str.contains(r"^\d{1,4}$") & ~(IS_FIRST & (entity == "work")),
        }
        if entity == "product":
            parts |= {
                "size": IS_SIZE,
                "model_code": TEXT.str.contains(MODEL) & (TEXT.str.len_chars() > 2),
            }
        elif entity == "work":
            tokens = tokens.with_columns(TEXT.replace(VERSIONS))
            parts["version"] = ~IS_FIRST & IS_LAST & TEXT.is_in(list(VERSIONS))
        else:
            parts["legal_form"] = _is_legal_form()
        return tokens.select("cell", "text", role=first_of(self.name, **parts))


class OrganisationName(Name):
    """The name of a firm or an institution. In a table of people it is their employer."""

    name = "organisation_name"
    headers = (
        "company, organisation, organization, org name, business, firm, employer, supplier, "
        "vendor, payee, merchant, account name, legal name, trading name, institution, "
        "affiliation, hospital, restaurant, charity, firma, firmenname, unternehmen, lieferant, "
        "arbeitgeber, empfanger, societe, entreprise, raison sociale, fournisseur, empresa, "
        "razon social, razao social, proveedor, fornecedor, azienda, ragione sociale, fornitore, "
        "bedrijf, bedrijfsnaam, foretag, компания, организация, поставщик, 公司, 企业, 会社, 企業, "
        "供应商, 회사, 상호, 업체"
    )
    names = ("organisation",)
    suggests: ClassVar = {"organisation": 2.5}
    identifies: ClassVar = {one: Name.identifies[one] for one in ("organisation", "event")}
    ignored_for = ("household",)

    def claim(self, column: Column, table: Sample) -> float:
        by_values = (
            legal_forms.legal_share(column) > 0.15
            and column.share("^.{1,100}$") > 0.9
            and column.variety > 0.02
        )
        is_named = column.is_headed(Name.headers)
        by_header = 0.0
        if column.variety > 0.02 and not table.has("author"):
            by_header = Role.claim(self, column, table)
        if by_values:
            return max(by_header, 0.93 if is_named else 0.53)
        return by_header


class OrganisationRecord(Role):
    """A whole record in one cell: a name, and then an address and a phone."""

    name = "organisation_record"
    names = ("organisation",)
    suggests: ClassVar = {"organisation": 5}
    parts = ("organisation_name", "legal_form", "phone")

    def claim(self, column: Column, table: Sample) -> float:
        is_whole = (
            column.share(r"^\p{L}\D+ \d{1,5},? \p{L}") > 0.6 and column.share(HAS_PHONE) > 0.5
        )
        return 0.91 if is_whole and len(table.columns) <= 2 else 0.0

    def label(self, tokens: Table, habits: Habits) -> Table:
        numbers = so_far(HAS_DIGIT & ~IS_FIRST)
        role = first_of(
            "other",
            legal_form=(numbers == 0) & _is_legal_form(),
            organisation_name=numbers == 0,
            phone=TEXT.str.contains(r"^\d{9,12}$"),
        )
        return tokens.with_columns(role=role)


class ProductName(Name):
    """The name of an article for sale. In a table of people it is what they bought."""

    name = "product_name"
    headers = (
        "=product, product name, product title, =item, item name, =article, item description, "
        "=artikel, artikelname, artikelbezeichnung, =produkt, produktname, =produit, =producto, "
        "=produto, =prodotto, =товар, 商品, 产品, 品名, 상품"
    )
    names = ("product",)
    suggests: ClassVar = {"product": 4}
    identifies: ClassVar = {"product": Name.identifies["product"]}
    ignored_for = ("person", "household", "organisation")

    def claim(self, column: Column, table: Sample) -> float:
        specified = column.share(rf"{QUANTITY}|\b[a-z]{{1,4}}-?\d{{2,}}[a-z]*\b") > 0.2
        unnamed = bool(table.roles) and not table.has("name", "product_name", "organisation_name")
        if specified and column.is_headed(Name.headers):
            return 0.93
        is_text = (
            column.share(r"^(\S+ ){2}") > 0.7
            and unnamed
            and not table.has("person_name", "given_name")
        )
        return max(Role.claim(self, column, table), 0.45 if specified and is_text else 0.0)


class EventName(Name):
    """What happens at an event."""

    name = "event_name"
    headers = (
        "=event, event name, event title, =session, =meeting, =appointment, =lesson, =concert, "
        "=match, =fixture, veranstaltung, =termin, evenement, =evento, мероприятие"
    )
    names = ("event",)
    suggests: ClassVar = {"event": 4}

    def claim(self, column: Column, table: Sample) -> float:
        return Role.claim(self, column, table)


ROLES: list[type[Role]] = [Name, OrganisationName, OrganisationRecord, ProductName, EventName]

"""The roles of people's names."""

from collections.abc import Iterator
from typing import ClassVar

import polars as pl

from pipeline.api import Column, Entity, Habits, Identifies, Role, Sample, Table, rewritten_where

from .given_names import (
    EAST_ASIAN,
    FULL_NAME,
    OFTEN_KNOWN,
    ONE_NAME,
    SIGNS_OF_PEOPLE,
    SURELY_KNOWN,
    known_share,
    name_columns,
    nicknames,
)
from .honorifics import SALUTATIONS, split_off_titles
from .labels import HAS_DIGIT, IS_FIRST, IS_LAST, TEXT, first_of, so_far
from .legal_forms import legal_share
from .months import names_months

PARTICLES = "de del la los da do dos di du van von der den al el bin binti ben thi"
NOT_A_PERSON: tuple[Entity, ...] = ("household", "organisation", "place")
_BUSINESS_WORDS = (
    r"(?i)\b(school|schule|[ée]cole|scuola|escuela|escola|colegio|college|academy|universi\w+|"
    r"institut\w*|hospital|clinic\w?|klinik\w*|pharmacy|apotheke|church|hotel|restaurant\w?|caf[eé]|"
    r"bank|club|cent(er|re|ro)|library|museum|market|shop|store|services?)\b"
)
_NON_PERSON_HEADERS = (
    "company, firm, business, account, product, item, street, city, town, school, bank, file, "
    "shop, store, restaurant, hotel, project, event, course, team, pet, user, plan, group, "
    "campaign"
)


class PersonNameRole(Role):
    """The base of the roles of people's names."""

    compared_as = "name"
    admits = r"^[^@]*\p{L}[^@]*$"
    names: ClassVar[tuple[Entity, ...]] = ("person", "household")

    def label(self, tokens: Table, habits: Habits) -> Table:
        words, titles = split_off_titles(tokens)
        labelled = words.with_columns(role=self.roles_of_words(habits))
        if not titles:
            return labelled
        whole = pl.concat([labelled, *titles]).sort(pl.col("role") == "sex", "order")
        return whole.sort("cell", maintain_order=True).drop("order")

    def roles_of_words(self, habits: Habits) -> pl.Expr:
        return pl.lit(self.name)


class GivenName(PersonNameRole):
    """A person's first name. Further words in the cell are middle names."""

    name = "given_name"
    headers = (
        "first name, initials, voorletters, =initiale, given name, given names, forename, "
        "forenames, christian name, fname, =first, =given, =fn, preferred name, nickname, vorname, "
        "prenom, prenoms, nombre de pila, nombres, primeiro nome, voornaam, fornamn, fornavn, "
        "etunimi, imie, jmeno, keresztnev, prenume, =ad, =adi, имя, =名, 名字, =όνομα, nama depan, "
        "الاسم الأول, שם פרטי"
    )
    suggests: ClassVar = {"person": 1.5}
    identifies: ClassVar = {"person": Identifies(shared=0.1, slips=0.07, alike=0.03)}
    ignored_for = NOT_A_PERSON
    group = "given name"
    parts = ("middle_name", "sex", "generation")

    def claim(self, column: Column, table: Sample) -> float:
        if column.is_headed("=nombre, =nome, =이름") and table.has("family_name"):
            return 0.95
        if name_columns(table).get(column.name) == self.name:
            return 0.5
        is_known = column.share(ONE_NAME) > 0.8 and known_share(column) > SURELY_KNOWN
        is_varied = column.values.str.to_lowercase().n_unique() >= min(20, len(column.values) / 3)
        alone = is_known and is_varied and bool(table.roles) and not table.has(self.name, "author")
        return max(super().claim(column, table), 0.4 if alone and not names_months(column) else 0.0)

    def roles_of_words(self, habits: Habits) -> pl.Expr:
        return first_of("middle_name", given_name=IS_FIRST)

    def synonyms(self) -> Iterator[tuple[str, str]]:
        return iter(nicknames())


class MiddleName(PersonNameRole):
    """A further given name, its initial, or a patronymic."""

    name = "middle_name"
    headers = (
        "middle name, middle names, middle initial, mname, =middle, =mi, patronymic, "
        "zweiter vorname, segundo nombre, отчество"
    )
    names = ()
    identifies: ClassVar = {"person": Identifies(shared=0.6, differs=0.03, slips=0.1, alike=0.03)}
    ignored_for = NOT_A_PERSON
    parts = ("sex", "generation")

    def claim(self, column: Column, table: Sample) -> float:
        """Also claim a column of single letters next to a given name."""
        beside = any(
            "given_name" in (table.roles.get(other.name), name_columns(table).get(other.name))
            for other in table.beside(column)
        )
        initials = column.share(r"^\p{Lu}\.?$") > 0.9 and column.values.n_unique() > 8
        return max(super().claim(column, table), 0.5 if initials and beside else 0.0)


class FamilyName(PersonNameRole):
    """A person's surname."""

    name = "family_name"
    headers = (
        "last name, family name, surname, maiden name, lname, =last, =family, =ln, nachname, "
        "familienname, zuname, nom de famille, apellido, apellidos, sobrenome, apelido, cognome, "
        "achternaam, efternamn, etternavn, efternavn, sukunimi, nazwisko, prijmeni, vezeteknev, "
        "soyad, soyadi, фамилия, прізвище, =姓, 姓氏, 苗字, =성, επώνυμο, اسم العائلة, שם משפחה"
    )
    suggests: ClassVar = {"person": 1}
    identifies: ClassVar = {"person": Identifies(shared=0.6, differs=0.04, slips=0.6, alike=0.01)}
    ignored_for = ("organisation", "place")
    parts = ("sex", "generation")

    def claim(self, column: Column, table: Sample) -> float:
        beside_given = table.has("given_name") and column.share(ONE_NAME) > 0.6
        if column.is_headed("=name, =nom, =naam, =nume") and beside_given:
            return 0.95
        by_values = name_columns(table).get(column.name) == self.name
        return max(super().claim(column, table), 0.5 if by_values else 0.0)


class PersonName(PersonNameRole):
    """A person's whole name, in either order."""

    name = "person_name"
    headers = (
        "full name, first and surname, first and last name, nom complet, nombre completo, "
        "nome completo, nombre y apellidos, imie i nazwisko, ad soyad, фио, 姓名, 氏名, 성명, "
        "お名前"
    )
    vague_headers = (
        "name, nom, nombre, nome, naam, namn, navn, nimi, 名前, 이름, الاسم, contact, customer, "
        "client, kunde, cliente, klant, клиент, patient, paciente, member, mitglied, donor, child, "
        "=kind, enfant, student, pupil, employee, mitarbeiter, person, guest, attendee, applicant, "
        "candidate, tenant, resident, voter"
    )
    suggests: ClassVar = {"person": 2.5}
    ignored_for = ("organisation", "place")
    parts = ("given_name", "middle_name", "family_name", "sex", "generation")

    def claim(self, column: Column, table: Sample) -> float:
        if by_header := super().claim(column, table):
            return by_header + 0.05
        if column.share(FULL_NAME) < 0.7 or column.variety < 0.1 or legal_share(column) > 0.15:
            return 0.0
        known = max(known_share(column), known_share(column, 1))
        of_things = table.has("website", "category", "coordinate", "brand", "author", "size")
        if table.has("birth_date", "sex"):
            is_person = True
        elif _look_like_businesses(column) or of_things:
            is_person = known > SURELY_KNOWN and column.share(_BUSINESS_WORDS) < 0.1
        else:
            is_person = known > OFTEN_KNOWN or table.has(*SIGNS_OF_PEOPLE)
        if not is_person:
            return 0.0
        if column.is_headed(self.vague_headers) > 0.3 and not column.is_headed(_NON_PERSON_HEADERS):
            return 0.92 if column.is_headed(self.vague_headers) == 1 else 0.7
        others = table.with_role("given_name", "family_name", self.name)
        is_only = all(other.name == column.name for other in others) and not name_columns(table)
        if is_only and (known > SURELY_KNOWN or column is _first_with_names(table)):
            return 0.45
        return 0.0

    def habits(self, column: Column, entity: Entity) -> Habits:
        patronymic_last = column.share(r"(?i)^[^\s,]+ \S+ \S+(вич|вна|ична|vich|vna)$") > 0.3
        first, second = (known_share(column, position, unless=",") for position in (0, 1))
        given_second = second > 1.5 * first + 0.1
        return {
            "family_first": patronymic_last or given_second,
            "given_last": column.share(r"(?i)^(nguy[eễ]n|tr[aầ]n|ph[aạ]m|lê) | (văn|thị) ") > 0.15,
            # Most Japanese family names have two characters, and most Chinese and Korean ones one.
            "family_length": 2 if column.share(rf"^[{EAST_ASIAN}]{{4}}") > 0.3 else 1,
        }

    def spell(self, cells: pl.Series, habits: Habits) -> pl.Series:
        """Reorder each name so that the family name comes last."""
        east = f"[{EAST_ASIAN}]"
        length = habits["family_length"]
        if habits["given_last"]:  # as in Vietnam
            cells = cells.str.replace(r"^\s*([^\s,]+) ([^,]+ )?([^\s,]+)\s*$", "${3} ${2}${1}")
        elif habits["family_first"]:
            cells = cells.str.replace(rf"^\s*([^\s,{EAST_ASIAN}]+) ([^,]+)$", "${1}, ${2}")
        cells = cells.str.replace(r"(?i),\s*(jn?r|sn?r|ii+|iv|ph\.?d|m\.?d|esq)\.?\s*$", " ${1}")
        for family, given in [
            (r"[^,]+", r",\s*([^,]+?)((?i: jn?r| sn?r| ii+| iv)\.?)?"),
            (f"{east}+", rf"\s({east}+)"),
            (f"{east}{{1,{length}}}", f"({east}+)"),
        ]:
            cells = cells.str.replace(rf"^\s*({family}){given}\s*$", "${2}; ${1}${3}")
        return cells

    def roles_of_words(self, habits: Habits) -> pl.Expr:
        is_particle = TEXT.is_in(PARTICLES.split()) & ~IS_FIRST & ~IS_LAST
        return first_of(
            "family_name",
            other=(IS_FIRST & IS_LAST) | is_particle,  # A lone word may be either name.
            given_name=IS_FIRST,
            middle_name=(so_far(~is_particle) == 2) & ~IS_LAST,
        )


def _look_like_businesses(column: Column) -> bool:
    """Return whether many values start or end with the same few words, such as `Hotel`."""
    titles = rf"(?i)^({'|'.join(SALUTATIONS.split())})\.? "
    words = column.values.unique().str.to_lowercase().str.replace(titles, "").str.split(" ")
    first, last = (words.list.get(position).n_unique() for position in (0, -1))
    return (
        4 * last < first or (first <= 3 and 4 * first < last) or column.share(_BUSINESS_WORDS) > 0.2
    )


def _first_with_names(table: Sample) -> Column | None:
    return next(
        (one for one in table.columns if one.share(FULL_NAME) >= 0.7 and one.variety > 0.1), None
    )


class PersonRecord(PersonNameRole):
    """A whole record in one cell: a name, and then an address, dates and numbers."""

    name = "person_record"
    suggests: ClassVar = {"person": 5}
    parts = (*PersonName.parts, "birth_date", "code", "phone", "street")

    def claim(self, column: Column, table: Sample) -> float:
        if column.share(r"^\W*(\p{L}+\W+){2,}.*\d.*\w\W+\w") < 0.7 or len(table.columns) > 2:
            return 0.0
        known = max(known_share(column), known_share(column, 1))
        personal = column.share(
            r"\w@\w|\b(19[0-9]{2}[/.-]\d\d?[/.-]\d|\d[/.-]\d\d?[/.-]19[0-9]{2})"
        )
        return 0.92 if known > SURELY_KNOWN / 2 and known + personal > SURELY_KNOWN else 0.0

    def spell(self, cells: pl.Series, habits: Habits) -> pl.Series:
        # The name ends at the first number, so one is inserted where a comma ends it.
        named = r"^\s*(\p{L}[\p{L}'-]+ \p{L}[\p{L}'-]+)[,;|]\s+(\p{L})"
        return rewritten_where(cells, named, lambda some: some.str.replace(named, "${1}, 0, ${2}"))

    def roles_of_words(self, habits: Habits) -> pl.Expr:
        position = so_far(pl.lit(True) & TEXT.is_not_null())
        in_name = (so_far(HAS_DIGIT) == 0) & (position <= 3)
        ends_name = ~in_name.shift(-1, fill_value=False) | IS_LAST
        return first_of(
            "street",
            given_name=in_name & IS_FIRST,
            family_name=in_name & ends_name,
            middle_name=in_name,
            birth_date=TEXT.str.contains(r"^(19|20)\d\d(0\d|1[0-2])[0-3]\d$"),
            code=TEXT.str.contains(r"^\d{7,9}$"),
            phone=TEXT.str.contains(r"^\d{10,12}$"),
        )


ROLES: list[type[Role]] = [GivenName, MiddleName, FamilyName, PersonName, PersonRecord]

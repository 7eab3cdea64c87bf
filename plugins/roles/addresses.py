"""The roles of an address. All but the house and flat numbers count as one piece of evidence."""

from itertools import pairwise
from typing import ClassVar

import numpy as np
import polars as pl

from pipeline.api import Array, Column, Entity, Habits, Identifies, Role, Sample, Table, runs

from .given_names import name_columns
from .labels import TEXT, spellings

STREET_WORDS = spellings(
    "st street str strasse, rd road, ave avenue av avda avenida, blvd boulevard bd bv, dr drive,"
    "ln lane, ct court, pl place platz plaza piazza, sq square, ter terrace tce, cres crescent,"
    "hwy highway, pkwy parkway, cir circle, trl trail, cl close, pde parade, gdns gardens, way,"
    "row, aly alley allee, weg, gasse, ring, damm, rue, chemin ch, impasse, quai, calle, paseo,"
    "camino, via, viale, corso, rua, travessa, straat, laan, ul ulica, ул улица, пр проспект,"
    "пер переулок, бул бульвар, наб набережная, ш шоссе, д дом"
)
ORDINALS = spellings(
    "1 first, 2 second, 3 third, 4 fourth, 5 fifth, 6 sixth, 7 seventh, 8 eighth, 9 ninth, 10 tenth"
)
DIRECTIONS = spellings("n north, s south, e east, w west")
UNIT_WORDS = spellings(
    "apt apartment appt appartement apto app flat unit u suite ste room rm whg wohnung top piso "
    "puerta кв квартира офис"
)
_SUFFIXES = "stra(?:ß|ss)e|str|weg|gasse|platz|allee|straat|laan|gatan|vej"
_HAS_STREET_WORD = (
    rf"(?i)\b({'|'.join(word for word in STREET_WORDS if len(word) > 1)})\b|\p{{L}}({_SUFFIXES})\b"
    r"|[街路丁号길]|\S[로가] "
)
HAS_PHONE = r"\d{3}\W{1,2}\d{3}\W\d{4}|[ ,(][+0]\d([ /-]?\d){8}"
ADDRESSED_ENTITIES: tuple[Entity, ...] = ("household", "place")


_STANDARD_WORD = TEXT.replace(STREET_WORDS | UNIT_WORDS | DIRECTIONS | ORDINALS)
_KINDS_OF_WORD = {
    "numeric": TEXT.str.contains(r"^\p{L}?\d"),
    "apt": TEXT == "apt",
    "one_letter": TEXT.str.len_bytes() == 1,
    "ordinal": TEXT.is_in(["th", "nd"]),
    "a_to_d": TEXT.is_in([*"abcd"]),  # The letter of 12a belongs to its number.
    "usual": TEXT.is_in([*{*STREET_WORDS.values()}, "apt", "th", "nd", "ne", "nw", "se", "sw"]),
}
_PARTS_OF_A_STREET = pl.Series("role", ["unit", "house_number", "street_word", "street"])


def _parts_of_a_street(tokens: Table) -> pl.Series:
    """Return each token's role. Polars would take a millisecond for a single address."""
    kinds = (one.to_numpy() for one in tokens.select(**_KINDS_OF_WORD))
    numeric, apt, one_letter, ordinal, a_to_d, usual = kinds
    cell = tokens["cell"].to_numpy()
    follows = np.diff(cell, prepend=-1) == 0  # another token of its cell

    def after(kind: Array) -> Array:
        found: Array = follows & np.roll(kind, 1)
        return found

    unit = after(apt) & (numeric | one_letter)
    numbers, house = np.flatnonzero(numeric & ~unit), np.zeros(len(cell), bool)
    house[numbers[runs(cell[numbers])[:-1]]] = True
    house &= ~np.roll(follows & ordinal, -1)
    parts = [unit | (a_to_d & after(unit)), house | (a_to_d & after(house)), usual]
    return _PARTS_OF_A_STREET.gather(np.select(parts, range(len(parts)), len(parts)))


def _bare_addresses(table: Sample) -> dict[str, str]:
    """Find house numbers beside street names that lack a word such as Road, among people."""
    if _bare_addresses not in table.notes:
        table.notes[_bare_addresses] = _first_bare_address(table)
    return dict(table.notes[_bare_addresses])


def _first_bare_address(table: Sample) -> dict[str, str]:
    if table.has("street") or not (table.has("family_name", "person_name") or name_columns(table)):
        return {}
    for number, street in (*pairwise(table.columns), *pairwise(table.columns[::-1])):
        are_unknown = {table.roles[number.name], table.roles[street.name]} == {"other"}
        # Ages are smaller, and years and postcodes all have one length.
        lengths = [number.share(rf"^\d{{{digits}}}$") for digits in (3, 4)]
        are_numbers = min(lengths) > 0.05 and number.share(r"^\d{1,5} ?\p{L}?$") > 0.8
        are_names = street.share(r"\p{L}{3}") > 0.6 and street.values.n_unique() > 20
        if are_unknown and are_numbers and are_names:
            return {number.name: "house_number", street.name: "street"}
    return {}


class Street(Role):
    """A street, perhaps with the numbers of a house and a flat, or a whole address."""

    name = "street"
    headers = (
        "address, addr, street, road, =office, residence, strasse, anschrift, adresse, =buro, "
        "=rue, voie, direccion, domicilio, calle, endereco, morada, logradouro, =rua, indirizzo, "
        "=via, adres, straat, adress, gata, osoite, ulica, адрес, улица, 地址, 住所, 所在地, 주소, "
        "العنوان, כתובת, alamat"
    )
    admits = r"^[^@]*\p{L}[^@]*$"
    names = ADDRESSED_ENTITIES
    suggests: ClassVar = {"person": 3.5, "organisation": 1, "place": 0.9}
    identifies: ClassVar = dict.fromkeys(
        ("organisation", *ADDRESSED_ENTITIES),
        Identifies(shared=0.6, differs=0.005, differs_at_most=0.005, slips=0.33),
    )
    group = "address"
    is_distinctive = True
    parts = ("house_number", "unit", "street_word")

    def claim(self, column: Column, table: Sample) -> float:
        short = (
            column.share(r"^[^@]{3,80}$") > 0.8
            and column.share(HAS_PHONE) < 0.3
            and column.variety > 0.1
        )
        numbered = column.share(r"\d\S*,? +\p{L}|\p{L}\S*,? +\d|\d[号號]|[街路]") if short else 0.0
        worded = (
            column.share(_HAS_STREET_WORD) - column.share(r"(?i)^(dr|st)\b\D*$") if short else 0
        )
        beside_town = (
            table.has("postcode", "phone", "email", "tax_number")
            and column.share(r"^\d+ \p{Lu}") > 0.7
        )
        by_values = (numbered > 0.5 and worded > 0.25) or worded > 0.6 or (short and beside_town)
        by_values |= _bare_addresses(table).get(column.name) == self.name
        return max(super().claim(column, table), 0.52 if by_values else 0.0)

    def spell(self, cells: pl.Series, habits: Habits) -> pl.Series:
        """Separate a suffix such as "strasse" from the street's name, and write #4 as apt 4."""
        return cells.str.replace(rf"(?i)(\p{{L}}{{3}})({_SUFFIXES})\b", "${1} ${2}").str.replace(
            "#", " apt ", literal=True
        )

    def label(self, tokens: Table, habits: Habits) -> Table:
        tokens = tokens.select("cell", _STANDARD_WORD)
        return tokens.hstack([_parts_of_a_street(tokens)])


class StreetWord(Role):
    """The kind of a street, such as Road."""

    name = "street_word"
    headers = "street type, street suffix"
    group = "address"

    def label(self, tokens: Table, habits: Habits) -> Table:
        return tokens.with_columns(TEXT.replace(STREET_WORDS), role=pl.lit(self.name))


class HouseNumber(Role):
    """The number of a building in its street."""

    name = "house_number"
    headers = (
        "house number, house no, house nr, street number, street no, building number, hausnummer, "
        "hausnr, huisnummer, civico, numero de rue, =дом"
    )
    admits = r"^\d{1,5}\D?.{0,5}$"
    identifies: ClassVar = {
        **dict.fromkeys(
            ADDRESSED_ENTITIES, Identifies(shared=0.6, differs=0.01, differs_at_most=0.05)
        ),
        "organisation": Identifies(shared=0.6, differs=0.05, slips=0.4),
    }
    compared_as = "code"

    def claim(self, column: Column, table: Sample) -> float:
        """Also claim a column of small numbers next to a street column that has none."""
        beside = any(
            table.roles.get(other.name) == "street" and other.share(r"\d") < 0.3
            for other in table.beside(column)
        )
        by_values = beside and column.share(r"^\d{1,4} ?\p{L}?$") > 0.8
        by_values |= _bare_addresses(table).get(column.name) == self.name
        return max(super().claim(column, table), 0.53 if by_values else 0.0)


class Unit(Role):
    """A flat or a suite within a building."""

    name = "unit"
    headers = (
        "=unit, unit number, unit no, apartment, apt, flat, suite, =room, room number, wohnung, "
        "appartement, apartamento, квартира"
    )
    admits = r"^(\p{L}+\.? ?)?#?\p{L}?\d{1,4} ?\p{L}?$|^\p{L}$"
    recognises = r"(?i)^(apt|apartment|flat|unit|u|suite|ste)\.? ?\w{1,4}$"
    identifies: ClassVar = {
        **dict.fromkeys(
            ADDRESSED_ENTITIES, Identifies(shared=1, differs_at_most=0.05, omitted=0.3)
        ),
        "organisation": Identifies(shared=1, differs=0.1, slips=0.4),
    }
    compared_as = "code"

    def label(self, tokens: Table, habits: Habits) -> Table:
        numbers = tokens.filter(~TEXT.is_in(list(UNIT_WORDS)))
        return numbers.with_columns(
            TEXT.str.replace(r"^(u|apt|unit)(\d)", "${2}"), role=pl.lit(self.name)
        )


class Town(Role):
    """A city, a village or a district."""

    name = "town"
    headers = (
        "city, town, suburb, locality, village, municipality, district, =ort, wohnort, stadt, "
        "ville, commune, ciudad, localidad, municipio, poblacion, cidade, citta, comune, plaats, "
        "woonplaats, miasto, miejscowosc, sehir, город, 城市, 市区町村, 도시, 시군구"
    )
    admits = r"\p{L}"
    identifies: ClassVar = {"organisation": Identifies(shared=1, differs=0.28, slips=1)}
    group = "address"

    def claim(self, column: Column, table: Sample) -> float:
        """Also claim a column of words whose value the postcode determines."""
        by_values = False
        if (postcodes := table.with_role("postcode")) and column.share(r"^\D+$") > 0.9:
            rows = Table({"postcode": postcodes[0].cells, "town": column.cells})
            if streets := table.with_role("street"):
                # Among duplicate records, the postcode would seem to determine every column.
                rows = rows.filter(streets[0].cells.is_first_distinct())
            rows = rows.drop_nulls()
            repeats = rows.height - rows.n_unique("postcode")
            is_determined = rows.height - rows.n_unique() > 0.8 * repeats > 0.3 * rows.height
            by_values = is_determined and column.variety < 0.3
        return max(super().claim(column, table), 0.54 if by_values else 0.0)


class Postcode(Role):
    """A postal code."""

    name = "postcode"
    headers = (
        "postcode, postal code, zip, zipcode, =postal, pincode, plz, postleitzahl, code postal, "
        "=cp, codigo postal, =cep, =cap, postnummer, kod pocztowy, =psc, posta kodu, индекс, 邮编, "
        "邮政编码, 郵便番号, 우편번호"
    )
    admits = r"\d"
    recognises = (
        r"^(\d{5,6}|\d{5}-\d{3,4}|\d{3}-\d{4}|\d\d-\d{3}"
        r"|\d{4} ?[A-Z]{2}|[A-Z]{1,2}\d\w? ?\d[A-Z][A-Z\d])$"
    )
    identifies: ClassVar = dict.fromkeys(ADDRESSED_ENTITIES, Identifies(shared=1, differs=0.2))
    compared_as = "code"
    group = "address"


class Region(Role):
    """A state, a province or a county."""

    name = "region"
    headers = (
        "state, province, county, region, bundesland, kanton, departement, provincia, estado, "
        "область, регион, =省, 省份, 都道府県"
    )
    admits = r"\p{L}"
    group = "address"


class Country(Role):
    """A country."""

    name = "country"
    headers = "country, =land, pays, pais, paese, nazione, kraj, ulke, страна, 国家, =国, 국가"
    group = "address"


class Coordinate(Role):
    """A latitude or a longitude."""

    name = "coordinate"
    headers = "latitude, longitude, lat, lon, lng, =long, breitengrad, langengrad, широта, долгота"
    admits = r"\d"
    recognises = r"^-?\d{1,3}\.\d{4,}$"
    suggests: ClassVar = {"place": 1}
    group = "address"


ROLES: list[type[Role]] = [
    Street,
    StreetWord,
    HouseNumber,
    Unit,
    Town,
    Postcode,
    Region,
    Country,
    Coordinate,
]

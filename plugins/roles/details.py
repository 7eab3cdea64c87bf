"""The roles of details that tell apart things with one name, in a column or within the name."""

from typing import ClassVar

import polars as pl

from pipeline.api import Column, Habits, Identifies, Role, Sample, Table

from .labels import HAS_DIGIT, first_of
from .numerals import IS_SIZE, QUANTITY, in_base_units, with_numerals


class Sequel(Role):
    """The number of a part, as in Fund II or Part 2. The first of a series often has none."""

    name = "sequel"
    identifies: ClassVar = dict.fromkeys(
        ("organisation", "place", "work", "event", "other"),
        Identifies(shared=1, differs=0.002, omitted=0.1),
    )
    compared_as = "code"


class Series(Role):
    """Any other number within a name, such as a year."""

    name = "series"
    identifies: ClassVar = {
        "organisation": Identifies(shared=1, differs=0.002),
        "place": Identifies(shared=1, differs=0.01),
        "work": Identifies(shared=1, differs=0.002),
        "event": Identifies(shared=1, differs=0.01),
        "other": Identifies(shared=1, differs=0.01),
        "product": Identifies(shared=1, differs=0.3, differs_at_most=1),
    }
    compared_as = "code"


class Version(Role):
    """A word that makes another work of the same title, such as Live or Remix."""

    name = "version"
    identifies: ClassVar = {"work": Identifies(shared=1, differs=0.01, omitted=0.05)}
    compared_as = "code"


class LegalForm(Role):
    """Ltd, GmbH and the like, which records of one firm often lack."""

    name = "legal_form"
    headers = "legal form, rechtsform, forme juridique"


class Size(Role):
    """A weight, a volume, a capacity or a size of clothes."""

    name = "size"
    headers = (
        "=size, pack size, capacity, net weight, =grosse, =inhalt, =taille, =talla, =tamano, "
        "размер, 容量"
    )
    recognises = f"^{QUANTITY}$"
    suggests: ClassVar = {"product": 1}
    identifies: ClassVar = dict.fromkeys(("product", "other"), Identifies(shared=1, differs=0.02))
    compared_as = "code"

    def spell(self, cells: pl.Series, habits: Habits) -> pl.Series:
        return in_base_units(cells)


class Description(Role):
    """Words about a product that give its size, where its name does not."""

    name = "description"
    parts = ("size",)

    def claim(self, column: Column, table: Sample) -> float:
        names = [one for one in table.with_role("product_name", "name") if one is not column]
        if not names or table.roles[column.name] == "product_name":
            return 0.0
        is_needed = all(one.share(QUANTITY) < 0.2 for one in names) and not table.has("size")
        # Among several quantities, such as those of a recipe, none need be the size.
        has_one = column.share(QUANTITY) > 0.5 and column.share(f"{QUANTITY}.*{QUANTITY}") < 0.1
        return 0.4 if is_needed and has_one else 0.0

    def spell(self, cells: pl.Series, habits: Habits) -> pl.Series:
        return in_base_units(cells)

    def label(self, tokens: Table, habits: Habits) -> Table:
        return tokens.with_columns(role=first_of("other", size=IS_SIZE))


class Colour(Role):
    """The colour of a product."""

    name = "colour"
    headers = "colour, color, farbe, couleur, colore, =cor, kleur, цвет, 颜色, 색상"
    suggests: ClassVar = {"product": 1}
    identifies: ClassVar = {"product": Identifies(shared=1, differs=0.05)}
    compared_as = "name"


class ModelCode(Role):
    """A maker's code for a product, such as DU1055."""

    name = "model_code"
    headers = (
        "model, modelno, mpn, part number, part no, modell, modele, modelo, модель, 型号, 型番"
    )
    admits = r"\d"
    suggests: ClassVar = {"product": 2}
    identifies: ClassVar = {"product": Identifies(shared=0.1, differs=0.1, slips=1)}
    compared_as = "name"

    def label(self, tokens: Table, habits: Habits) -> Table:
        return tokens.with_columns(role=first_of("other", model_code=HAS_DIGIT))


class Brand(Role):
    """The maker of a product."""

    name = "brand"
    headers = (
        "brand, manufacturer, =make, =maker, marke, hersteller, marque, fabricant, marca, "
        "fabricante, merk, бренд, производитель, 品牌, メーカー, 브랜드"
    )
    names = ("product",)
    suggests: ClassVar = {"product": 2}
    identifies: ClassVar = {"product": Identifies(shared=1, differs=0.1)}
    compared_as = "name"


class Author(Role):
    """Those who wrote or recorded a work."""

    name = "author"
    headers = (
        "author, authors, artist, artists, composer, =director, autor, autoren, auteur, auteurs, "
        "autore, interpret, автор, 作者, 著者, 저자"
    )
    admits = r"\p{L}"
    suggests: ClassVar = {"work": 4}
    identifies: ClassVar = {"work": Identifies(shared=1, differs=0.2, slips=0.6)}


class Publication(Role):
    """Where a work appeared: its journal, issue, pages or album."""

    name = "publication"
    headers = "journal, =venue, booktitle, =issue, =pages, publisher, album, zeitschrift, verlag"
    suggests: ClassVar = {"work": 1}
    columns_differ = True

    def label(self, tokens: Table, habits: Habits) -> Table:
        """Write numerals as in a title, since one source may put the album in the title."""
        return with_numerals(tokens, lone_letters=True).select(
            "cell", "text", role=pl.lit(self.name)
        )


class Volume(Role):
    """The volume of a journal or a set. A talk and the paper on it have one title, in two."""

    name = "volume"
    headers = "=volume, =vol, volume number, =band, =jahrgang, =tome, =tomo, =volumen, =том"
    admits = r"\d"
    identifies: ClassVar = {"work": Identifies(shared=1, differs=0.01)}
    compared_as = "code"
    parts = ("publication",)

    def claim(self, column: Column, table: Sample) -> float:
        """Elsewhere a volume is a quantity."""
        return super().claim(column, table) if table.has("author", "publication") else 0.0

    def label(self, tokens: Table, habits: Habits) -> Table:
        return tokens.with_columns(role=first_of("publication", volume=HAS_DIGIT))


class Category(Role):
    """A trade, a genre or another class of things."""

    name = "category"
    headers = (
        "category, =type, industry, sector, cuisine, genre, kategorie, branche, warengruppe, "
        "categorie, categoria, категория, 类别, 業種, 업종"
    )


ROLES: list[type[Role]] = [
    Sequel,
    Series,
    Version,
    LegalForm,
    Size,
    Description,
    Colour,
    ModelCode,
    Brand,
    Author,
    Publication,
    Volume,
    Category,
]

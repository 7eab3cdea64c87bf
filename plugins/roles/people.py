"""The roles that describe a person, other than names and dates."""

from typing import ClassVar

import polars as pl

from pipeline.api import Column, Habits, Identifies, Role, Sample, Table

from .honorifics import GENERATIONS, IS_GENERATION, IS_SALUTATION, SEXES
from .labels import TEXT
from .person_names import NOT_A_PERSON


class Sex(Role):
    """Sex or gender, or a salutation that implies it."""

    name = "sex"
    headers = (
        "sex, gender, salutation, honorific, =prefix, name prefix, geschlecht, anrede, sexe, "
        "civilite, sexo, sesso, geslacht, aanhef, plec, cinsiyet, =пол, 性别, 性別, 성별"
    )
    recognises = r"(?i)^([mf]|male|female|mrs?\.?|ms\.?|miss|herr|frau|[男女남여мж])$"
    suggests: ClassVar = {"person": 1}
    identifies: ClassVar = {"person": Identifies(shared=0.6, differs=0.01)}
    ignored_for = NOT_A_PERSON
    compared_as = "code"
    group = "given name"  # the given name mostly implies the sex, so the two count once

    def claim(self, column: Column, table: Sample) -> float:
        is_mixed = column.values.str.to_lowercase().n_unique() > 1
        by_values = is_mixed and column.share(self.recognises) > 0.7
        if by_values and column.is_headed("=title, =titel"):
            return 0.95
        if by_values or column.is_headed(self.headers):
            return super().claim(column, table)
        return 0.0

    def label(self, tokens: Table, habits: Habits) -> Table:
        known = tokens.filter(TEXT.is_in(list(SEXES)) | ~(IS_SALUTATION | TEXT.is_in(["u", "x"])))
        return known.with_columns(TEXT.replace(SEXES), role=pl.lit(self.name))


class Generation(Role):
    """Junior, senior, II or III."""

    name = "generation"
    headers = "=suffix, name suffix, =generation"
    recognises = r"(?i)^(jn?r|sn?r)\.?$"
    identifies: ClassVar = {"person": Identifies(shared=0.5, omitted=0.03)}
    ignored_for = NOT_A_PERSON
    compared_as = "code"

    def label(self, tokens: Table, habits: Habits) -> Table:
        known = tokens.filter(IS_GENERATION)
        return known.with_columns(TEXT.replace(GENERATIONS), role=pl.lit(self.name))


class Age(Role):
    """A person's age in years, which may have been taken at another time."""

    name = "age"
    headers = "=age, =alter, =edad, =idade, =eta, =leeftijd, =wiek, возраст, 年龄, 年齢, 나이"
    admits = r"^\d{1,3}(\.0)?$"
    identifies: ClassVar = {"person": Identifies(shared=1, differs=0.03, slips=1)}
    ignored_for = NOT_A_PERSON
    compared_as = "code"


class Related(Role):
    """Something of another person: a parent's name, a doctor's phone, a supplier's contact."""

    name = "related"
    headers = (
        "owner, spouse, =partner, partner name, husband, wife, father, mother, parent, guardian, "
        "erziehungsberechtigte, eltern, emergency, next of kin, beneficiary, doctor, physician, "
        "teacher, supervisor, referrer, referred by, coauthor, co authors, vater, mutter, "
        "ehepartner, conjoint, pere, mere, padre, madre"
    )
    contacts = "=contact, contact name, contact person, ansprechpartner, contacto, 担当者, 联系人"
    suppliers = "supplier, vendor, lieferant, fournisseur, proveedor, fornecedor, fornitore"

    def claim(self, column: Column, table: Sample) -> float:
        if column.is_headed(self.contacts) and (
            table.has("tax_number") or any(one.is_headed(self.suppliers) for one in table.columns)
        ):
            return 0.97
        if not column.is_headed(self.headers):
            return 0.0
        # In a list of parents or of doctors, the only name is the record's own.
        names = table.with_role("given_name", "family_name", "person_name", "name")
        return 0.97 if not table.roles or names else 0.0


ROLES: list[type[Role]] = [Sex, Generation, Age, Related]

"""The roles of the ways to reach someone."""

import functools
from typing import ClassVar

import polars as pl

from pipeline.api import Column, Habits, Identifies, Role, Sample, rewritten_where


class Email(Role):
    """An email address. A family may share one, and a person may have several."""

    name = "email"
    headers = "email, mail, courriel, correo, почта, 邮箱, メール, 이메일"
    admits = "@"
    recognises = r"^\S+@\S+\.\w+$"
    suggests: ClassVar = {"person": 3.5, "organisation": 1}
    identifies: ClassVar = {
        "person": Identifies(shared=0.3, differs=0.4, differs_at_most=1, alike=0.05)
    }
    ignored_for = ("household", "place")
    compared_as = "code"
    is_distinctive = True


class Phone(Role):
    """A telephone number, with or without its country's code."""

    name = "phone"
    headers = (
        "phone, telephone, tel, mobile, cell, fax, landline, switchboard, telefon, telefonnummer, "
        "handy, mobil, zentrale, rufnummer, portable, telefono, movil, celular, telefone, "
        "cellulare, telefoon, телефон, 电话, 手机, 電話, 携帯, 전화, 휴대폰, 연락처, هاتف"
    )
    admits = r"\d(\D*\d){5}"
    recognises = r"^(\+\d|\(?0\d|\(?\d{3}\)?[ ./-]{1,2}\d{3}[ .-]\d{4}$)"
    suggests: ClassVar = {"person": 3.5, "organisation": 1}
    compared_as = "code"
    is_distinctive = True

    def claim(self, column: Column, table: Sample) -> float:
        has_digits = column.share(r"^\+?([ ()./-]*\d){9,15}$") > 0.6
        if has_digits or column.is_headed(self.headers):
            return super().claim(column, table)
        return 0.0

    def spell(self, cells: pl.Series, habits: Habits) -> pl.Series:
        cells = cells.str.replace(r"(\d)x(\d)", "${1} ext ${2}")
        return rewritten_where(cells, r"^\s*\(?(\+|00[1-9])|\d\.\d+\.\d", _national)


def _national(cells: pl.Series) -> pl.Series:
    """Remove the country code, and the dots that would make the number look like a date."""
    return cells.str.replace(_country_code(), "").str.replace_all(".", " ", literal=True)


@functools.cache
def _country_code() -> str:
    from phonenumbers import supported_calling_codes

    codes = "|".join(map(str, sorted(supported_calling_codes())))
    return rf"^\s*\(?(\+|00) ?({codes})\)?[ .-]*(\(0\))? ?"


class Website(Role):
    """A web address."""

    name = "website"
    headers = "website, web site, =web, homepage, domain, =www, webseite, site web, sitio web, сайт"
    admits = r"\w\.\w"
    recognises = r"^(https?://|www\.)[^/\s]+/?$"
    suggests: ClassVar = {"person": 1, "organisation": 1}

    def spell(self, cells: pl.Series, habits: Habits) -> pl.Series:
        return cells.str.replace(r"(?i)^\s*(https?://)?(www\.)?", "")


ROLES: list[type[Role]] = [Email, Phone, Website]

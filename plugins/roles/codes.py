"""The roles of identifiers and other numbers."""

from typing import ClassVar

import polars as pl

from pipeline.api import Column, Convention, Entity, Habits, Identifies, Role, Sample, as_number

OWNERS: tuple[Entity, ...] = ("person", "household", "organisation", "place")


class Code(Role):
    """An identifier of no known kind. Its agreement counts, and the table shows if it lasts."""

    name = "code"
    headers = (
        "id, number, no, nr, num, code, key, nummer, numero, codigo, номер, код, 番号, 编号, 번호"
    )
    admits = r"^[\w./ -]*\d[\w./ -]*$"
    recognises = r"^[A-Z]{0,4}[\d-]{7,}[A-Z]?$"
    identifies: ClassVar = dict.fromkeys(
        ("person", "organisation"), Identifies(shared=0.1, differs=0.3, differs_at_most=1, slips=1)
    )
    compared_as = "code"
    columns_differ = True

    def claim(self, column: Column, table: Sample) -> float:
        is_long = column.share(r"\S{5}") > 0.7 and column.variety > 0.1
        # With a header such as `Artikelnummer`, this beats values that look like postcodes.
        strength = 0.56 if column.is_headed(self.headers) else 0.35
        return strength if is_long and super().claim(column, table) > 0 else 0.0

    def habits(self, column: Column, entity: Entity) -> Habits:
        return {"may_identify": True}


class Identifier(Role):
    """What the roles of known identifiers share."""

    admits = r"\d"
    compared_as = "code"
    is_distinctive = columns_differ = True

    def spell(self, cells: pl.Series, habits: Habits) -> pl.Series:
        """Remove punctuation, so that the identifier is one token."""
        return cells.str.strip_suffix(".0").str.replace_all(r"[\s./_-]+", "")


class PersonalNumber(Identifier):
    """A number that a state gives to one person."""

    name = "personal_number"
    headers = (
        "ssn, social security, soc sec, national id, national insurance, nino, nhs, passport, "
        "pasaporte, passaporte, passeport, passaporto, reisepass, drivers license, "
        "driving licence, personal id, personal number, sozialversicherungsnummer, steuer id, "
        "=nir, securite sociale, dni, curp, cpf, codice fiscale, bsn, personnummer, =cpr, pesel, "
        "rodne cislo, kimlik, aadhaar, снилс, паспорт, 身份证, 주민등록번호, 個人番号"
    )
    recognises = r"^\d{3}-\d\d-\d{4}$"
    suggests: ClassVar = {"person": 3}
    identifies: ClassVar = {"person": Identifies(shared=0.003, slips=0.04, alike=0.05)}
    ignored_for = ("household", "organisation", "place")


class TaxNumber(Identifier):
    """A tax or company registration number, with or without its country's prefix."""

    name = "tax_number"
    headers = (
        "tax id, tax number, tax no, taxpayer, vat, =tin, ein, abn, acn, gstin, duns, =lei, crn, "
        "company number, company no, registration number, registration no, reg no, charity number, "
        "ust id, ust idnr, ustid, =uid, steuernummer, handelsregister, siren, siret, tva, =cif, "
        "nif, =rfc, cnpj, partita iva, btw, kvk, orgnr, organisationsnummer, =nip, regon, =ico, "
        "инн, огрн, 税号, 统一社会信用代码, 法人番号, 사업자등록번호, 사업자번호"
    )
    admits = r"^[^,%]*\d([ ./-]?\d){4}[^,%]*$"
    recognises = (
        r"^(ATU|BE|CHE|DE|DK|ES|FR|GB|IT|NL|PL|PT|SE)[ -]?[\d .]{8,14}(B\d\d)?$|^\d\d-\d{7}$"
    )
    suggests: ClassVar = {"person": 3.5, "organisation": 1}
    identifies: ClassVar = {
        "person": Identifies(shared=0.3, differs=0.01),  # It may be the employer's.
        "organisation": Identifies(shared=0.1, differs_at_most=0.1),
    }
    ignored_for = ("household",)

    def spell(self, cells: pl.Series, habits: Habits) -> pl.Series:
        bare = super().spell(cells, habits)
        return bare.str.replace(r"(?i)^(?:ATU|CHE|[A-Z]{2})(\d{7}|[A-Z]\d{7})", "${1}")


class Reference(Identifier):
    """The number of an order, an invoice or a payment."""

    name = "reference"
    headers = (
        "reference, ref, invoice, order, transaction, txn, receipt, booking, ticket, cheque, "
        "check number, claim, =po, po number, tracking, beleg, belegnummer, rechnungsnummer, "
        "rechnung, bestellnummer, auftragsnummer, referenz, facture, commande, factura, pedido, "
        "referencia, fattura, ordine, заказа, 订单号, 注文番号, 주문번호"
    )
    admits = r"^#?[\w/ -]*\d{3}[\w/-]*$"
    suggests: ClassVar = {"event": 2.5}
    identifies: ClassVar = {"event": Identifies(shared=0.1, differs_at_most=0.1)}

    def claim(self, column: Column, table: Sample) -> float:
        is_date = column.share(r"^\d{1,4}[/.-]\d\d?[/.-]\d{1,4}") > 0.5
        return 0.0 if is_date else super().claim(column, table)


class ProductNumber(Identifier):
    """A barcode or an ISBN."""

    name = "product_number"
    headers = "gtin, ean, upc, barcode, isbn, asin, =jan, штрихкод"
    recognises = r"^97[89][\d-]{10,14}$"
    suggests: ClassVar = {"product": 2, "work": 2}
    identifies: ClassVar = {
        "product": Identifies(shared=0.02, differs=0.005),
        "work": Identifies(shared=1, differs=0.02),  # The chapters of a book share its ISBN.
    }

    def spell(self, cells: pl.Series, habits: Habits) -> pl.Series:
        """Also remove the prefix and check digit, in which a book's ISBN-10 and ISBN-13 differ."""
        return super().spell(cells, habits).str.replace(r"^(?:978)?(\d{9})[\dXx]$", "${1}")


class WorkNumber(Identifier):
    """A DOI, a PubMed number or an ISRC."""

    name = "work_number"
    headers = "doi, pmid, pubmed, isrc, iswc, arxiv, imdb"
    recognises = r"(?i)^(https?://\S*doi\.org/|doi: ?)?10\.\d{4,}/\S+$"
    suggests: ClassVar = {"work": 3}
    identifies: ClassVar = {"work": Identifies(shared=0.02, differs_at_most=0.1)}

    def spell(self, cells: pl.Series, habits: Habits) -> pl.Series:
        bare = cells.str.replace(r"(?i)^\s*(https?://\S*doi\.org/|doi: ?)?(10\.\d{4,}/)?", "")
        return bare.str.replace_all(r"\W+", "")


class SerialNumber(Identifier):
    """The number of one machine or vehicle."""

    name = "serial_number"
    headers = (
        "serial, asset tag, asset number, asset no, inventory number, inventarnummer, "
        "meter number, meter no, zahlernummer, =sn, vin, chassis, imei, license plate, "
        "licence plate, number plate, =plate, microchip, seriennummer, fahrgestellnummer, "
        "kennzeichen, numero de serie, серийный"
    )
    recognises = r"^[A-HJ-NPR-Z\d]{11}\d{6}$"
    identifies: ClassVar = dict.fromkeys(("product", "place", "other"), Identifies(shared=0.01))


class Amount(Role):
    """A price or another sum of money."""

    name = "amount"
    headers = (
        "amount, price, total, cost, balance, salary, revenue, spend, fee, =value, =sum, debit, "
        "credit, paid, gifts, betrag, summe, preis, umsatz, saldo, montant, prix, importe, precio, "
        "=valor, preco, importo, prezzo, bedrag, prijs, kwota, cena, сумма, цена, 金额, 金額, "
        "价格, 価格, 금액, 가격"
    )
    admits = r"^\D{0,5}\d[\d.,' ]*\D{0,5}$"
    recognises = r"^[-(]?\p{Sc}? ?-?\d[\d,. ]*[.,]\d\d\)? ?\p{Sc}?$"
    suggests: ClassVar = {"event": 1.5, "product": 1}
    identifies: ClassVar = {"event": Identifies(shared=0.7, differs_at_most=0.1)}
    ignored_for = OWNERS
    compared_as = "code"
    columns_differ = True

    def habits(self, column: Column, entity: Entity) -> Habits:
        if entity != "event":
            return {"exact": False}
        return {
            "exact": True,
            "decimal_comma": Convention.of(column.name, column.values).decimal_comma,
        }

    def spell(self, cells: pl.Series, habits: Habits) -> pl.Series:
        """In a table of events, write an amount as one signed token, so that a refund differs."""
        if not habits["exact"]:
            return cells
        plain = Convention("", "amount", decimal_comma=habits["decimal_comma"]).plain(cells)
        cents = (as_number(pl.lit(plain)) * 100).round().cast(pl.Int64, strict=False)
        exact = "c" + cents.cast(pl.String).str.replace("-", "m", literal=True)
        return cells.to_frame().select(pl.coalesce(exact, pl.first())).to_series()


ROLES: list[type[Role]] = [
    Code,
    PersonalNumber,
    TaxNumber,
    Reference,
    ProductNumber,
    WorkNumber,
    SerialNumber,
    Amount,
]

"""Invented tables of kinds that offices keep, each with its look-alikes and its truth."""

import datetime
import itertools
import random

GIVEN = """
    Alice Bruno Carla David Elena Felix Grace Hugo Irene Jonas Karen Lucas Maria Nadia Oscar Paula
    Quentin Rosa Simon Tessa Ulrich Vera Walter Yvonne Zoe Adrian Beatrice Conrad Diana Edgar Flora
    Gilbert Helen Isaac Julia Kevin Laura Martin Nina Oliver Peter Rachel Samuel Teresa Victor
""".split()  # noqa: SIM905
SYLLABLES = [c + v + e for c in "bcdfghklmnprstvw" for v in "aeiou" for e in ("", "l", "n", "r")]


class Office(random.Random):
    def word(self):
        return "".join(self.choices(SYLLABLES, k=self.randint(2, 3))).title()

    def words(self, count):
        return [self.word() for _ in range(count)]

    def number(self, digits):
        return str(self.randrange(10 ** (digits - 1), 10**digits))

    def day(self, year, years):
        return datetime.date(year, 1, 1) + datetime.timedelta(self.randrange(365 * years))

    def street(self):
        return f"{self.randint(1, 240)} {self.word()} {self.choice(['Road', 'Street', 'Lane'])}"

    def phone(self):
        return f"0{self.number(3)} {self.number(6)}"

    def mistyped(self, text):
        at = self.randrange(1, max(2, len(text) - 2))
        return text[:at] + text[at + 1 : at + 2] + text[at] + text[at + 2 :]


def pupils(office):
    """Siblings and twins share a parent, a phone and a home."""
    yield (
        "Pupil First Name,Pupil Surname,Date of Birth,Class,Parent Name,Parent Phone,Address",
        1,
        5,
    )
    while True:
        surname, born = office.word(), office.day(2010, 8)
        parent, *children = office.sample(GIVEN, office.choice([2, 2, 3, 4]))
        home = f"{parent} {surname}", office.phone(), office.street()
        for child in children:
            born = born if office.random() < 0.05 else office.day(2010, 8)
            yield child, surname, born.strftime("%d/%m/%Y"), f"{2024 - born.year}B", *home


def pets(office):
    """One owner has several animals, some from one litter."""
    yield "Pet Name,Species,Born,Owner,Owner Phone,Owner Address", 5, 4
    names = office.words(120)
    while True:
        owner = f"{office.choice(GIVEN)} {office.word()}", office.phone(), office.street()
        for name in office.sample(names, office.choice([1, 1, 2, 3])):
            yield name, office.choice(["dog", "cat", "rabbit"]), office.day(2010, 14), *owner


def vehicles(office):
    """A fleet is bought in batches that differ only in their numbers."""
    yield "Hersteller,Modell,Baujahr,Farbe,Kennzeichen,Fahrgestellnummer,Standort", 6, 3
    makes, depots = office.words(6), office.words(5)
    while True:
        batch = office.choice(makes), f"T{office.number(2)}", office.randint(2015, 2024), "weiß"
        plate, chassis, depot = int(office.number(4)), int(office.number(6)), office.choice(depots)
        for n in range(office.choice([1, 2, 6])):
            yield *batch, f"HB-XY {plate + n}", f"WVWZZZ7HZKH{chassis + n}", depot


def invoices(office):
    """A supplier bills the same amount again and again."""
    yield "Fournisseur,N° de facture,Date,Montant TTC,Objet", 0, 4
    while True:
        supplier, amount = (
            f"{office.word()} SARL",
            f"{office.randint(50, 4000)},{office.number(2)} €",
        )
        first, day = int(office.number(5)), office.day(2023, 1)
        for n in range(office.choice([1, 3, 8])):
            day += datetime.timedelta(office.choice([0, 7, 30]))
            yield supplier, f"F-{first + n}", day.strftime("%d/%m/%Y"), amount, "entretien"


def clothes(office):
    """One garment comes in several colours and sizes."""
    yield "Product Name,Brand,Colour,Size,Price", 0, 4
    brands = office.words(12)
    while True:
        name = " ".join(
            [office.word(), *map(office.choice, (["Cotton", "Wool"], ["Shirt", "Coat"]))]
        )
        brand, price = office.choice(brands), f"{office.randint(15, 120)}.99"
        for colour in office.sample(["Navy", "Black", "Green", "White"], 2):
            for size in ("S", "M", "XL"):
                yield name, brand, colour, size, price


def guests(office):
    """A family books together, under one email."""
    yield "Nombre,Apellidos,Pasaporte,Correo,País,Fecha de llegada,Habitación", 1, 2
    while True:
        surnames, arrival = f"{office.word()} {office.word()}", office.day(2024, 1)
        booking = f"{office.word().lower()}@correo.example", "España", arrival, office.number(3)
        for name in office.sample(GIVEN, office.choice([1, 2, 4])):
            yield name, surnames, f"PA{office.number(6)}", *booking


def films(office):
    """Sequels share a director and most of a title."""
    yield "Title,Director,Year,Studio,Genre", 1, 3
    studios = office.words(8)
    while True:
        title, director = f"The {office.word()} of {office.word()}", office.word()
        year, studio = office.randint(1970, 2015), office.choice(studios)
        for n, ending in enumerate(["", " II", " III"][: office.choice([1, 1, 2, 3])]):
            yield title + ending, f"{GIVEN[year % 40]} {director}", year + 2 * n, studio, "Drama"


def schools(office):
    """Many towns have a school of the same name, and two schools may share a site."""
    yield "Nome,Indirizzo,CAP,Comune,Telefono", 1, 4
    patrons = [f"{office.choice(GIVEN)} {office.word()}" for _ in range(25)]
    while True:
        town, postcode = office.word(), office.number(5)
        for patron in office.sample(patrons, 3):
            site = f"Via {office.word()} {office.randint(1, 90)}", postcode, town, office.phone()
            for level in office.sample(
                ["Primaria", "Secondaria", "Materna"], office.choice([1, 2])
            ):
                yield f"Scuola {level} {patron}", *site


def subscribers(office):
    """A whole record is in one cell, and couples live together."""
    yield "Label", 0, None
    towns = [f"{office.word()} {office.number(5)}" for _ in range(30)]
    while True:
        home = f"{office.word()}, {office.street()}, {office.choice(towns)}, {office.phone()}"
        for name in office.sample(GIVEN, office.choice([1, 2, 2, 3])):
            yield (f"{name} {home}",)


def lessons(office):
    """A course meets every week, at the same hour and in the same room."""
    yield "Event,Date,Start,Venue,Tutor", 0, 4
    venues = [f"{word} Hall" for word in office.words(8)]
    while True:
        course, day = f"{office.word()} for Beginners", office.day(2024, 1)
        fixed = f"{office.randint(9, 19)}:00", office.choice(venues), f"Dr {office.word()}"
        for week in range(office.choice([1, 4, 8])):
            yield course, day + datetime.timedelta(7 * week), *fixed


KINDS = [pupils, pets, vehicles, invoices, clothes, guests, films, schools, subscribers, lessons]


def table(kind, things=400, seed=1):
    """The header, the rows and each row's entity. A copy may have a typing error and a blank."""
    office = Office(f"{kind.__name__} {seed}")
    header, spelled, optional = next(invented := kind(office))
    found = []
    for entity, thing in enumerate(itertools.islice(invented, things)):
        found.append((list(map(str, thing)), entity))
        if office.random() < 0.15:
            copy = [cell.upper() if office.random() < 0.2 else cell for cell in map(str, thing)]
            if office.random() < 0.6:
                copy[spelled] = office.mistyped(copy[spelled])
            if optional and office.random() < 0.3:
                copy[optional] = ""
            found.append((copy, entity))
    office.shuffle(found)
    rows = [[f"r{n}", *cells] for n, (cells, _) in enumerate(found)]
    return ["id", *header.split(",")], rows, [entity for _, entity in found]

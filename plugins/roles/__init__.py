"""The built-in roles."""

from pipeline.api import Role

from . import addresses, bookkeeping, codes, contacts, dates, details, people, titles

ROLES: list[type[Role]] = [
    *people.ROLES,
    *dates.ROLES,
    *addresses.ROLES,
    *contacts.ROLES,
    *titles.ROLES,
    *details.ROLES,
    *codes.ROLES,
    *bookkeeping.ROLES,
]

"""The built-in roles. A role recognises a kind of column, and says how to tokenize and weigh it.

The modules that are imported here define the roles, and the others hold their helpers. A role's
`claim` returns a strength from 0 to 1, and the strongest claim gets the column.
"""

from pipeline.api import Role

from . import addresses, bookkeeping, codes, contacts, dates, details, people, person_names, titles

ROLES: list[type[Role]] = [
    *person_names.ROLES,
    *people.ROLES,
    *dates.ROLES,
    *addresses.ROLES,
    *contacts.ROLES,
    *titles.ROLES,
    *details.ROLES,
    *codes.ROLES,
    *bookkeeping.ROLES,
]

"""Things with titles and makers: citations, books and recordings."""

from typing import ClassVar

from training.chance import Chance, phrase
from training.kinds.kind import Entity, Kind, Record


class Citations(Kind):
    """The same authors write again on the same subject, in the same journal."""

    patterns: ClassVar = {"none": 3, "few": 20, "two": 24, "rare": 24, "many": 8, "heavy": 22}

    def __init__(self, chance: Chance, size: int, pattern: str) -> None:
        super().__init__(chance, size, pattern)
        self.words = chance.vocabulary(
            chance.log_uniform(1_000, 40_000), chance.uniform(0.9, 1.15), short=8
        )
        given, family = chance.vocabulary(1_500), chance.vocabulary(30_000, 0.6)
        crowd = (
            int(
                size
                * (
                    chance.log_uniform(0.01, 0.3)
                    if pattern == "heavy"
                    else chance.log_uniform(0.2, 2)
                )
            )
            + 6
        )
        self.authors = [
            (given(), chance.letters(chance.poisson(0.4)), family())
            for _ in range(min(crowd, 5_000))
        ]
        self.author_rank = chance.zipf(len(self.authors) - 1, chance.uniform(0.4, 1.1))
        longest_venue = chance.choice([6, 6, 6, 25])  # A conference's may have its town and days.
        self.venues = [
            phrase(self.words, chance.randint(1, chance.choice([6, longest_venue])))
            for _ in range(int(chance.log_uniform(4, 400)))
        ]
        self.venue_rank = chance.zipf(len(self.venues) - 1)
        self.presses = chance.vocabulary(30)
        self.stock_titles = [phrase(self.words, chance.randint(1, 3)) for _ in range(12)]
        self.columns = [
            "title",
            *chance.subset(
                authors=0.95,
                venue=0.85,
                year=0.9,
                pages=0.5,
                volume=0.4,
                press=0.25,
                abstract=0.12,
            ),
        ]
        self.essential = ("title",)
        self.gaps = {
            name: chance.rate(0.65, 0.05, 0.6)
            for name in ("venue", "year", "pages", "volume", "abstract")
        }
        self.gaps["press"] = 0.7
        self.sequels = chance.log_uniform(0.02, 0.35)
        self.versions = chance.rate(0.8, 0.01, 0.12)
        self.stock = chance.rate(0.6, 0.005, 0.04)
        self.years = chance.randint(5, 40)
        self.careless = chance.log_uniform(0.015, 0.55)
        self.initials = [chance.choice([0, 0.7, 1]) for _ in range(8)]
        self.venue_styles = chance.choice([0, 0.3, 1, 1])
        self.title_length = chance.uniform(3, 8)
        # The results of one search share the phrases that were searched for.
        self.subjects = [phrase(self.words, chance.randint(1, 4)) for _ in range(12)]
        self.on_a_subject = chance.rate(0.4, 0.2, 0.9)

    def entity(self, earlier: list[Entity]) -> Entity:
        chance = self.chance
        page = self.chance.randint(1, 900)
        work: Entity = {
            "title": phrase(self.words, 2 + chance.poisson(self.title_length)),
            "authors": [self.authors[self.author_rank()] for _ in range(1 + chance.poisson(1.5))],
            "venue": self.venues[self.venue_rank()],
            "year": 2020 - chance.randrange(self.years),
            "pages": f"pp {page} {page + chance.randint(2, 30)}",
            "volume": f"{chance.randint(1, 60)} {chance.randint(1, 6)}",
            "press": self.presses(),
            "abstract": phrase(self.words, 30),
        }
        if chance.happens(self.on_a_subject):
            work["title"] += chance.choices(self.subjects, [1 / rank for rank in range(1, 13)])[0]
        other = chance.choice(earlier[-30:]) if earlier else work
        if chance.happens(self.stock):  # "Editorial"
            work |= {"title": chance.choice(self.stock_titles), "venue": other["venue"]}
        elif chance.happens(self.versions) and {"venue", "pages"} & set(self.columns):
            work |= self._version(other, work)
        elif chance.happens(self.sequels):
            authors = [one for one in other["authors"] if chance.happens(0.8)]
            work["authors"] = authors or other["authors"]
            shared_words = [word for word in other["title"] if chance.happens(0.4)]
            work["title"] = shared_words + work["title"][:4]
            work |= {part: other[part] for part in chance.subset(venue=0.4, year=0.3)}
        return work

    def _version(self, talk: Entity, paper: Entity) -> Entity:
        """Return what a paper takes from the talk before it: its authors and most of its title."""
        chance = self.chance
        keeps = chance.choice([1, 0.9, 0.8, 0.7])
        title = [word for word in talk["title"] if chance.happens(keeps)]
        title += paper["title"][: chance.poisson(10 * (1 - keeps))]
        return {
            "title": title or paper["title"],
            "authors": talk["authors"] + paper["authors"][: chance.poisson(0.3)],
            "venue": talk["venue"] if chance.happens(0.2) else paper["venue"],
            "year": talk["year"] + chance.randint(int(keeps == 1), 2),
        }

    def record(self, entity: Entity, source: int) -> Record:
        chance = self.chance
        title = entity["title"]
        venue = entity["venue"]
        if chance.happens(self.careless / 2):
            title = title[: max(3, int(len(title) * chance.uniform(0.5, 1)))]
        if chance.happens(self.careless / 2):
            title = title + chance.choice([phrase(self.words, 2), venue, [entity["authors"][0][2]]])
        authors = entity["authors"]
        if chance.happens(self.careless):
            authors = chance.sample(authors, chance.randint(1, len(authors)))
        short = chance.happens(self.initials[source])
        if chance.happens(self.venue_styles):
            acronym = "".join(word[0] for word in venue) + venue[0][1:3]
            styles = [
                [acronym],
                venue,
                ["in", "proceedings", "of", "the", *venue, acronym],
                [word[:4] for word in venue],
            ]
            venue = styles[source % 4] if self.pattern == "two" else chance.choice(styles)
        return {
            "title": " ".join(title),
            "authors": ", ".join(
                f"{given[0] if short else given} {middle} {last}" for given, middle, last in authors
            ),
            "venue": " ".join(venue),
            "year": str(entity["year"] + chance.happens(self.careless / 3)),
            "abstract": " ".join(entity["abstract"]),
            **{name: entity[name] for name in ("pages", "volume", "press")},
        }


class Recordings(Kind):
    """Tracks of one album have everything in common but a short title and a number."""

    patterns: ClassVar = {"none": 4, "few": 20, "two": 26, "several": 40, "many": 10}
    typo_scale = 0.6

    def __init__(self, chance: Chance, size: int, pattern: str) -> None:
        super().__init__(chance, size, pattern)
        self.words = chance.vocabulary(
            chance.log_uniform(2_000, 50_000), chance.uniform(0.85, 1.1), short=8
        )
        self.names = chance.vocabulary(20_000, 0.7)
        self.genres = chance.vocabulary(chance.log_uniform(4, 40), 1.3)
        self.columns = [
            "title",
            "artist",
            *chance.subset(album=0.85, number=0.6, length=0.6, year=0.7, genre=0.6),
        ]
        self.essential = ("title",)
        self.gaps = {name: chance.rate(0.6, 0.05, 0.4) for name in self.columns[2:]}
        self.same_album = chance.log_uniform(0.03, 0.8)
        self.parts = chance.rate(0.5, 0.02, 0.2)
        self.styles = [chance.randrange(4) * chance.happens(0.6) for _ in range(8)]

    def entity(self, earlier: list[Entity]) -> Entity:
        chance = self.chance
        track: Entity = {
            "title": " ".join(phrase(self.words, 1 + chance.poisson(2))),
            "artist": " ".join(phrase(self.names, 1 + chance.poisson(1))),
            "album": " ".join(phrase(self.words, 1 + chance.poisson(2.5))),
            "number": chance.randint(1, 16),
            "length": chance.randint(90_000, 420_000),
            "year": str(2020 - int(chance.expovariate(0.08))),
            "genre": self.genres(),
        }
        if earlier and chance.happens(self.same_album):
            other = earlier[-1]
            track |= {part: other[part] for part in ("artist", "album", "year", "genre")}
            track["number"] = other["number"] + 1
            if chance.happens(self.parts):
                track["title"] = f"{other['title'].partition(' part ')[0]} part {track['number']}"
        return track

    def record(self, entity: Entity, source: int) -> Record:
        cells = {name: str(value) for name, value in entity.items()}
        style = self.styles[source]
        minutes, seconds = divmod(entity["length"] // 1000, 60)
        cells["length"] = [
            f"{minutes}:{seconds:02}",
            cells["length"],
            cells["length"][:-3],
            f"{minutes}m {seconds}s",
        ][style]
        cells["genre"] = cells["genre"][: 3 if style == 2 else None]
        if style == 1:
            cells |= {"title": f"{cells['artist']} - {cells['title']}", "artist": ""}
        elif style > 1 and "album" in self.columns:
            cells |= {
                "title": f"{cells['title']} ({cells['album']})",
                "album": cells["album"] if style == 2 else "",
            }
        return cells

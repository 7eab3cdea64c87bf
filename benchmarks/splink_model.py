"""Deduplicate a table from customers.py with Splink on DuckDB, configured by hand for it.

    python benchmarks/splink_model.py CUSTOMERS.csv LINKS.csv [THRESHOLD]

Like `Link`, it reads the CSV file, trains without labels, predicts, clusters and writes each
record's cluster. It needs the `benchmarks` extra.
"""

import logging
import sys
from collections.abc import Callable

import duckdb
import pyarrow as pa
import splink.comparison_level_library as levels
import splink.comparison_library as comparisons
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

THRESHOLD = 0.99  # the best for 20,000 records; speed.py chooses one for each of its sizes

# Spaces and hyphens go, since typists misplace them, and the kind of road is abbreviated.
STANDARDISED = """
    SELECT
        id AS unique_id,
        replace(lower("first"), ' ', '') AS given,
        replace(lower("last"), ' ', '') AS family,
        least(given, family) || ' ' || greatest(given, family) AS both_names,
        regexp_replace(born, '[ -]', '', 'g') AS birth,
        replace(replace(replace(replace(replace(lower(street),
            ' road', ' rd'), ' street', ' st'), ' lane', ' ln'), ' avenue', ' ave'), ' ', ''
        ) AS address,
        replace(lower(town), ' ', '') AS city,
        regexp_replace(phone, '[ -]', '', 'g') AS telephone
"""
READ = (
    f"CREATE TABLE customers AS {STANDARDISED} FROM read_csv(?, header = true, all_varchar = true)"
)

# No single typo, blank, move or change of name hides a duplicate from all of these.
BLOCKING_RULES = [
    block_on("telephone"),
    block_on("address"),
    block_on("birth", "given"),
    block_on("birth", "family"),
    block_on("birth", "city"),
    block_on("both_names"),
]


def name(column: str, other: str) -> comparisons.CustomComparison:
    """Equal, in the other name's column, mistyped, or different."""
    return comparisons.CustomComparison(
        output_column_name=column,
        comparison_levels=[
            levels.NullLevel(column),
            levels.ExactMatchLevel(column, term_frequency_adjustments=True),
            levels.ColumnsReversedLevel(column, other),
            levels.LevenshteinLevel(column, 1),
            levels.JaroWinklerLevel(column, 0.88),
            levels.ElseLevel(),
        ],
    )


def home() -> comparisons.CustomComparison:
    """Street and town change together in a move, so two comparisons would count it twice."""
    return comparisons.CustomComparison(
        output_column_name="home",
        comparison_levels=[
            levels.And(levels.NullLevel("address"), levels.NullLevel("city")),
            levels.ExactMatchLevel("address"),
            levels.LevenshteinLevel("address", 2),
            levels.ExactMatchLevel("city", term_frequency_adjustments=True),
            levels.LevenshteinLevel("city", 1),
            levels.ElseLevel(),
        ],
    )


def trained(customers: object) -> Linker:
    settings = SettingsCreator(
        link_type="dedupe_only",
        blocking_rules_to_generate_predictions=BLOCKING_RULES,
        comparisons=[
            name("given", "family"),
            name("family", "given"),
            comparisons.LevenshteinAtThresholds("birth", [1, 2]),
            home(),
            comparisons.LevenshteinAtThresholds("telephone", [2]),
        ],
        retain_matching_columns=False,
    )
    linker = Linker(customers, settings)
    certain = [block_on("telephone"), block_on("both_names", "birth")]
    linker.training.estimate_probability_two_random_records_match(certain, recall=0.9)
    linker.training.estimate_u_using_random_sampling(max_pairs=2e6, seed=1)
    # Each pass estimates the comparisons that its rule does not block on.
    for rule in (block_on("telephone"), block_on("birth", "given", "family")):
        linker.training.estimate_parameters_using_expectation_maximisation(
            rule, estimate_without_term_frequencies=True
        )
    return linker


def finder(records: str) -> Callable[[dict], list]:
    """Return a function that matches one new record against the table, by `predict_between`."""
    logging.disable(logging.WARNING)  # It reports every step of the training.
    database = duckdb.connect()
    database.execute(READ, [records])
    api = DuckDBAPI(connection=database)
    linker = trained(customers := api.register("customers"))
    for column in ("given", "family", "city"):
        linker.table_management.compute_tf_table(column)

    def find(record: dict) -> list:
        database.register(
            "asked", pa.table({name: pa.array([cell], "string") for name, cell in record.items()})
        )
        new = api.register(database.sql(f"{STANDARDISED} FROM asked").to_arrow_table())
        found = linker.inference.predict_between(customers, new)
        matches = found.as_record_list()
        found.drop_table_from_database_and_remove_from_cache()
        return matches

    return find


def main(records: str, links: str, threshold: float = THRESHOLD) -> None:
    database = duckdb.connect()
    database.execute(READ, [records])
    linker = trained(DuckDBAPI(connection=database).register("customers"))
    matches = linker.inference.predict(threshold_match_probability=threshold)
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(matches, threshold)
    table = database.table(clusters.physical_name)
    table.select("unique_id AS id, cluster_id AS cluster").write_csv(links)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], *map(float, sys.argv[3:]))

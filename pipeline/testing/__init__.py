"""The checks that any plugin must pass.

    check_plugin(MyBlocker)

or, for one test each:

    @pytest.mark.parametrize("check", CHECKS)
    def test_conforms(check):
        check(MyBlocker())
"""

from pipeline.testing.formats import check_database, check_reader, check_writer
from pipeline.testing.plugins import CHECKS, check_plugin

__all__ = ["CHECKS", "check_database", "check_plugin", "check_reader", "check_writer"]

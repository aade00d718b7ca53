import pytest
import random_programs

pytestmark = pytest.mark.falls_back


def test_random_programs_agree_with_the_cpu(pytestconfig):
    count = 3000 if pytestconfig.getoption("full") else 150
    assert sum(map(random_programs.check, range(count))) > 20 * count

"""A model trains to the same losses whichever allocator it has."""

import pytest

from training import WAYS, trained_by


@pytest.fixture(scope="module")
def reference():
    return trained_by("pytorch")


@pytest.mark.parametrize("allocator", ["gpumem", "pool"])
def test_the_losses_are_pytorchs_to_the_bit(reference, allocator):
    results = trained_by(allocator)
    for way in WAYS:
        expected, result = reference[way], results[way]
        for name, run in ("pytorch", expected), (allocator, result):
            print(f"{way}, {name}: {run['step_ms']} ms, {run['peak_reserved_mib']} MiB reserved")
        assert expected["losses"][-1] < 0.9 * expected["losses"][0]
        assert result["losses"] == expected["losses"], way
        assert expected["from_gpumem_mib"] == 0
        assert result["from_gpumem_mib"] > 100, way
    assert results["graph"]["peak_reserved_mib"] <= 1.2 * reference["graph"]["peak_reserved_mib"]

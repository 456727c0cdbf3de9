"""Read our counters in the test's own process."""

from prometheus_client import REGISTRY


def list_counter_samples(name, **labels):
    """Return the samples of `robust_parsers_NAME_total` that have `labels`."""
    return [
        sample
        for family in REGISTRY.collect()
        for sample in family.samples
        if sample.name == f"robust_parsers_{name}_total" and labels.items() <= sample.labels.items()
    ]


def get_counter_total(name, **labels):
    return sum(sample.value for sample in list_counter_samples(name, **labels))

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def store(rng):
    """A music store: three staff look after sixty customers, who buy tracks."""
    days = np.datetime64("2020-01-01") + np.sort(rng.integers(0, 2000, 400))
    return {
        "Genre": {"GenreId": [1, 2, 3], "Name": ["Rock", "Jazz", "Folk"]},
        "Track": {
            "TrackId": np.arange(1, 501),
            "GenreId": rng.integers(1, 4, 500),
            "Bytes": rng.integers(1, 10**7, 500),
        },
        "Employee": {"EmployeeId": [1, 2, 3], "LastName": ["Adams", "Park", "King"], "ReportsTo": [None, 1, 1]},
        "Customer": {
            "CustomerId": np.arange(1, 61),
            "Email": [f"c{index}@example.com" for index in range(60)],
            "SupportRepId": rng.integers(2, 4, 60),
        },
        "Invoice": {"InvoiceId": np.arange(1, 401), "CustomerId": rng.integers(1, 61, 400), "InvoiceDate": days},
        "InvoiceLine": {
            "InvoiceLineId": np.arange(1, 901),
            "TrackId": rng.integers(1, 501, 900),
            "InvoiceId": rng.integers(1, 401, 900),
            "Quantity": rng.integers(1, 4, 900),
        },
    }

import pytest
from orchestration.shops import Shop


@pytest.fixture(scope="session")
def finished_shop(tmp_path_factory):
    shop = Shop.finished(tmp_path_factory.mktemp("project"))
    shop.save(copy := tmp_path_factory.mktemp("saved") / "copy")
    return shop, copy


@pytest.fixture
def shop(finished_shop):
    """A project after a whole run. It is always in the same folder, as its workspace knows where its source is."""
    shop, copy = finished_shop
    shop.restore(copy)
    return shop

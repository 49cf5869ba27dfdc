import os

import pytest
from hypothesis import settings

from in_process import cli, guard_log, lasting_ray  # noqa: F401 (fixtures)
from support import SHARED_DATA
from tsloom.plug_ins.registry import ADDED

# For tests that import MLflow or Ray themselves. Commands under test do not inherit these.
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI="")
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
for name in ("MLFLOW_TRACKING_URI", "TSLOOM_LAKE"):
    os.environ.pop(name, None)

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return SHARED_DATA


@pytest.fixture(autouse=True, scope="module")
def _no_plug_ins_left():
    yield
    for added in ADDED.values():
        added.clear()


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no process is left with one at the end."""
    longest = ["test_cluster", "test_store_outage", "test_nightly", "test_faults", "test_smoke"]
    rank = {name: place for place, name in enumerate(longest)}
    items.sort(key=lambda item: rank.get(item.path.stem, len(rank)))

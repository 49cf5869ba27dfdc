import pytest

from end_to_end.commands import tsloom
from operations.recovery import ONE_WORKER, SMALL
from operations.services import Cluster, Mlflow, ObjectStore


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    return tsloom(tmp_path_factory.mktemp("undisturbed"), "run", SMALL, "--json")


@pytest.fixture(scope="session")
def undisturbed_alone(tmp_path_factory):
    """With one training worker, which starts sooner."""
    return tsloom(tmp_path_factory.mktemp("undisturbed"), "run", SMALL, ONE_WORKER, "--json")


@pytest.fixture(scope="session")
def mlflow(tmp_path_factory):
    server = Mlflow(tmp_path_factory.mktemp("mlflow"))
    yield server
    server.kill()


@pytest.fixture
def in_mlflow(mlflow, request):
    """Overrides that give a test an experiment of its own on the server."""
    return f"mlflow.tracking_uri={mlflow.url}", f"mlflow.experiment={request.node.name[:60]}"


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    server = ObjectStore(tmp_path_factory.mktemp("s3"))
    yield server
    server.kill()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, s3):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), **s3.variables)
    yield cluster
    cluster.stop()
    assert cluster.command.calls_out == ""

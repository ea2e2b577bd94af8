import pytest

from tests.support.gcloud import Gcloud


@pytest.fixture
def gcloud(tmp_path, cloud):
    return Gcloud(tmp_path / "gcloud", cloud)

import pytest


@pytest.fixture(params=["live", "stan"])
def engine(request):
    if request.param == "stan":
        request.getfixturevalue("stan")
    return request.param

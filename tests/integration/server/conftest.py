import pytest


@pytest.fixture(params=[False, True], ids=["non_streaming", "streaming"])
def stream(request):
    return request.param

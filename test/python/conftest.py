import pytest


@pytest.fixture(params=[True, False], ids=["fused", "unfused"])
def fusion(request):
    return request.param

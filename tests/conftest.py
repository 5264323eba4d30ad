import pytest

import pysemwrap as sw
from tests.helpers import HS


@pytest.fixture(params=["lavaan", "semopy"])
def engine(request):
    """Asked for by name, so a missing R fails these tests and never skips them."""
    return request.param


@pytest.fixture
def pupils():
    return sw.datasets.holzinger()


@pytest.fixture
def hs(engine, pupils):
    return sw.Study(HS, pupils, group="school", reference="Pasteur", estimator="ML", engine=engine)


@pytest.fixture
def cesd(engine):
    moments = sw.datasets.cesd()
    return sw.Study(
        sw.datasets.CESD_MODEL, moments, reference="White", likelihood="wishart", engine=engine
    )

import numpy as np
import pytest


@pytest.fixture
def photo():
    return np.random.default_rng(1).random((48, 64), np.float32)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

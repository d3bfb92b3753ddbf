import os
import tempfile
import threading

import pytest
from loopback_hub import TOKEN, Hub

# huggingface_hub reads these when it is imported, and child processes inherit them. So no test can reach the real Hub.
HUB, HOME = Hub(), tempfile.TemporaryDirectory()
threading.Thread(target=HUB.serve_forever, daemon=True).start()
os.environ |= {"HF_ENDPOINT": HUB.url, "HF_HOME": HOME.name, "HF_TOKEN": TOKEN, "NO_PROXY": "127.0.0.1"}
for switch in (
    "DISABLE_SAFETENSORS_CONVERSION",
    *(f"HF_HUB_DISABLE_{name}" for name in ("TELEMETRY", "PROGRESS_BARS", "XET")),
):
    os.environ[switch] = "1"
os.environ["OMP_NUM_THREADS"] = "1"  # the tests run in several processes
for inherited in ("HF_HUB_OFFLINE", "HF_HUB_CACHE", "HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
    os.environ.pop(inherited, None)


@pytest.fixture
def hub():
    return HUB


@pytest.fixture(scope="session")
def sales():
    from builders import daily_sales

    return daily_sales()


@pytest.fixture(scope="session")
def fitted(sales):
    """Trained without the last 21 days. Tests must not change it."""
    from builders import quick_fit

    return quick_fit(sales, max_steps=120, fit={"holdout": 21}, target="sales", known_covariates="promo")


@pytest.fixture(scope="session")
def upcoming(sales):
    """The sales with their last week empty: those rows carry the promotions to come."""
    return sales.assign(sales=sales.sales.mask(sales.date > "2024-05-22"))


@pytest.fixture(scope="session")
def saved(fitted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    fitted.save_pretrained(folder)
    return folder

"""The HTTP session that every download uses."""

import requests
from requests.adapters import HTTPAdapter, Retry

from foldlex.core.version import __version__

TIMEOUT_SECONDS = (10, 120)  # To connect, and between bytes.


def retrying_session(retries: int = 5, backoff: float = 0.25) -> requests.Session:
    """A session that retries outages and rate limits, and then returns the last response."""
    policy = Retry(
        total=retries,
        backoff_factor=backoff,
        status_forcelist=(429, 500, 502, 503, 504),
        raise_on_status=False,
    )
    session = requests.Session()
    session.headers["User-Agent"] = f"foldlex/{__version__}"
    for scheme in ("https://", "http://"):
        session.mount(scheme, HTTPAdapter(max_retries=policy, pool_maxsize=32))
    return session

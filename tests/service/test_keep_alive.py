import time
from http.client import HTTPConnection

import pytest

from support.service import serving


@pytest.mark.slow
def test_an_idle_connection_stays_open_for_longer_than_uvicorn_would_keep_it(site):
    with serving(site) as http:
        connection = HTTPConnection(http.base_url.host, http.base_url.port)
        statuses = []
        for pause in (7, 0):
            connection.request("GET", "/healthz")
            (reply := connection.getresponse()).read()
            statuses.append(reply.status)
            time.sleep(pause)
        connection.close()
    assert statuses == [200, 200]

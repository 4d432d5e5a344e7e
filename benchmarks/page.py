"""How long the plant page takes to answer over HTTP, for one user and for ten at once. No plan is asked twice."""

import json
import random
import time
from base64 import b64encode
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import urlencode

import numpy as np
import pandas as pd

from benchmarks.installation import progress

REQUESTS = 10
"""By each user."""
LOADS = {"one user": (1, 0.0), "ten users, 1 s pauses": (10, 1.0), "ten users, no pause": (10, 0.0)}
"""How many users, and the mean of the random pause that each makes before a request."""

type Ask = Callable[[random.Random], tuple[str, dict[str, object] | None]]
"""Returns a request's path, and its JSON body if it has one."""


@dataclass(frozen=True)
class Client:
    port: int
    login: str

    def seconds(self, ask: Ask, requests: int, pause_s: float) -> list[float]:
        """Returns how long each of one user's requests took."""
        chance, taken = random.Random(), []
        headers = {"Authorization": f"Basic {b64encode(self.login.encode()).decode()}"}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            for _ in range(requests):
                time.sleep(chance.uniform(0, 2 * pause_s))
                (path, body), started = ask(chance), time.perf_counter()
                connection.request(
                    "POST" if body else "GET", path, json.dumps(body).encode() if body else None, headers
                )
                response = connection.getresponse()
                content = response.read()
                taken.append(time.perf_counter() - started)
                if response.status != 200:
                    raise RuntimeError(f"{path} answered {response.status}: {content[:500]!r}")
        return taken


def time_requests(client: Client, heat_numbers: list[str]) -> pd.DataFrame:
    """Returns a row for each kind of request and load."""
    asks: dict[str, Ask] = {
        "JSON what-if, heat": lambda chance: ("/api/BOF1/what-if", _heat(chance)),
        "JSON what-if, furnace": lambda chance: ("/api/BF1/what-if", _setting(chance)),
        "JSON advise": lambda chance: ("/api/BOF1/advise", _heat(chance)),
        "page: now": lambda _: ("/", None),
        "page: reports": lambda _: ("/reports", None),
        "page: campaign": lambda _: ("/campaign/BOF1", None),
        "page: a heat": lambda chance: (f"/heat/BOF1?number={chance.choice(heat_numbers[-500:])}", None),
        "page: plan a heat": lambda chance: (f"/plan/BOF1?{urlencode(_heat(chance))}", None),
        "page: furnace what-if": lambda chance: (f"/plan/BF1?{urlencode(_setting(chance))}", None),
        "picture: chance and cost": lambda chance: (f"/chart/BOF1/advise.svg?{urlencode(_heat(chance))}", None),
    }
    for ask in asks.values():
        client.seconds(ask, 1, 0)
    rows = []
    for name, ask in asks.items():
        progress(name)
        for load, (users, pause_s) in LOADS.items():
            with ThreadPoolExecutor(users) as pool:
                runs = [pool.submit(client.seconds, ask, REQUESTS, pause_s) for _ in range(users)]
            rows.append((name, load, *np.percentile([run.result() for run in runs], [50, 95])))
    return pd.DataFrame(rows, columns=["request", "load", "median_s", "p95_s"])


def _heat(chance: random.Random) -> dict[str, object]:
    grade = chance.choice(["S355J2", "L450M", "L485M"])
    return {"grade": grade, "hot_metal_si_pct": chance.uniform(0.4, 0.6), "hot_metal_p_pct": chance.uniform(0.07, 0.08)}


def _setting(chance: random.Random) -> dict[str, object]:
    return {"coal_injection_t_h": chance.uniform(37, 40)}

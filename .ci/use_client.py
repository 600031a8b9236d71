"""An outside agent and its reviewer, on the oldest Python that the light client allows."""

import asyncio
import os
import sys
import threading
import time
from datetime import date
from decimal import Decimal
from importlib.metadata import distributions
from typing import Annotated

import httpx

from sayso_client import Client, Money, show_money

MOST_DISTRIBUTIONS = 15
sayso = Client()


@sayso.needs_approval(summary="Pay {amount}", expires_in=60)
def pay(amount: Annotated[int, Money("EUR")], due: date) -> str:
    return f"{show_money(amount, 'EUR')} on {due:%d %B}"


@sayso.needs_approval(expires_in=60)
async def refund(amount: Annotated[Decimal, Money("EUR")]) -> Decimal:
    return amount


def review() -> None:
    edits = {"pay": {"amount": 8900, "due": "2030-01-02"}, "refund": {"amount": "1.50"}}
    headers = {"Authorization": f"Bearer {os.environ['REVIEWER_TOKEN']}"}
    with httpx.Client(base_url=f"{os.environ['SAYSO_URL']}api/v1", headers=headers) as api:
        while edits:
            waiting = api.get("/reviews", params={"agent": "light", "status": "pending"})
            for each in waiting.json()["items"]:
                edit = {"type": "edit", "revision": 1, "args": edits.pop(each["name"])}
                api.post(f"/reviews/{each['id']}/decisions", json=edit).raise_for_status()
            time.sleep(0.1)


assert sys.version_info[:2] == (3, 10), sys.version
assert len(list(distributions())) <= MOST_DISTRIBUTIONS
threading.Thread(target=review, daemon=True).start()
assert pay(12900, date(2030, 1, 1)) == "€89.00 on 02 January"
assert asyncio.run(refund(Decimal(2))) == Decimal("1.50")

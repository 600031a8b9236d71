"""A small shop's books: its orders, and a double-entry ledger in integer minor units."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# Made-up customers, at a domain that is reserved for examples.
SAMPLE_ORDERS = [
    ("1042", "Maya Lindqvist", "maya@example.com", "Noise-cancelling headphones", 12900, "EUR"),
    ("1043", "Tomás Ferreira", "tomas@example.com", "Standing desk", 64900, "EUR"),
    ("1044", "Priya Raman", "priya@example.com", "Espresso grinder", 24950, "USD"),
    ("1045", "Kenji Mori", "kenji@example.com", "Fountain pen", 8800, "JPY"),
    ("1046", "Amara Okafor", "amara@example.com", "Wool blanket", 7400, "GBP"),
    ("1047", "Jonas Weber", "jonas@example.com", "Bicycle lights", 3490, "EUR"),
]

_TABLES = """
CREATE TABLE IF NOT EXISTS orders (
    order_id TEXT PRIMARY KEY, customer TEXT, email TEXT, item TEXT, paid INTEGER, currency TEXT
);
CREATE TABLE IF NOT EXISTS transfers (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    order_id TEXT NOT NULL, -- Empty for a payout.
    amount INTEGER NOT NULL CHECK (amount > 0),
    currency TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS entries (
    transfer INTEGER NOT NULL REFERENCES transfers, account TEXT NOT NULL, amount INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS payouts (
    id INTEGER PRIMARY KEY REFERENCES transfers, payee TEXT NOT NULL, purpose TEXT NOT NULL
);
"""
_ACCOUNTS = {
    "sale": ("Bank", "Sales"),
    "refund": ("Refunds", "Bank"),
    "payout": ("Payouts", "Bank"),
    "purchase": ("Purchases", "Credit"),
}
"""The account that each kind of transfer debits, and the one that it credits."""


class Refused(Exception):
    """The ledger moved nothing."""


def order_number(written: str) -> str:
    """People write 1043 as "#1043" or "Order 1043" too."""
    return re.sub(r"^(?:order\s+)?#?\s*", "", written.strip(), flags=re.IGNORECASE)


def find_order(order_id: str) -> Row | None:
    with _books() as books:
        return _order(books, order_id)


def refund(*, order_id: str, amount: int, currency: str, key: str) -> str:
    """Pay money back and give the refund's reference. The same key never pays twice."""
    with _books() as books:
        if done := books.execute("SELECT * FROM transfers WHERE key = ?", [key]).fetchone():
            if (done["order_id"], done["amount"], done["currency"]) != (order_id, amount, currency):
                raise Refused("This key was already used for another refund.")
            return _reference(done["id"])
        if (order := _order(books, order_id)) is None:
            raise Refused(f"There is no order {order_id}.")
        if currency != order["currency"]:
            raise Refused(f"Order {order_id} was paid in {order['currency']}.")
        if amount <= 0:
            raise Refused("A refund must be more than nothing.")
        if amount > order["refundable"]:
            raise Refused(f"That is more than is left to refund on order {order_id}.")
        return _reference(_post(books, key, "refund", order_id, amount, currency))


def refunds() -> list[Row]:
    with _books() as books:
        rows = books.execute("SELECT * FROM transfers WHERE kind = 'refund' ORDER BY id DESC")
        return [{**row, "reference": _reference(row["id"])} for row in rows]


def pay_out(*, payee: str, amount: int, currency: str, purpose: str, key: str) -> str:
    """Pay someone from the bank and give the payout's reference. The same key never pays twice."""
    return _pay("payout", payee, amount, currency, purpose, key)


def pay_supplier(*, payee: str, amount: int, purpose: str, key: str) -> str:
    """As `pay_out`, but in euros and on a line of credit, so the shop's takings do not limit it."""
    return _pay("purchase", payee, amount, "EUR", purpose, key)


def _pay(kind: str, payee: str, amount: int, currency: str, purpose: str, key: str) -> str:
    earlier = "SELECT * FROM transfers LEFT JOIN payouts USING (id) WHERE key = ?"
    with _books() as books:
        if done := books.execute(earlier, [key]).fetchone():
            if (done["payee"], done["amount"], done["currency"]) != (payee, amount, currency):
                raise Refused("This key was already used for another payment.")
            return _reference(done["id"], "PO")
        if amount <= 0:
            raise Refused("A payout must be more than nothing.")
        if kind == "payout" and amount > _in_the_bank(books, currency):
            raise Refused(f"There is not that much {currency} in the bank.")
        transfer = _post(books, key, kind, "", amount, currency)
        books.execute("INSERT INTO payouts VALUES (?, ?, ?)", [transfer, payee, purpose])
        return _reference(transfer, "PO")


def payouts() -> list[Row]:
    with _books() as books:
        rows = books.execute("SELECT * FROM transfers JOIN payouts USING (id) ORDER BY id DESC")
        return [{**row, "reference": _reference(row["id"], "PO")} for row in rows]


def balances() -> list[Row]:
    """Give each account's balance in each currency. Debits are positive."""
    query = """
        SELECT account, currency, SUM(entries.amount) AS amount
        FROM entries JOIN transfers ON transfers.id = transfer GROUP BY currency, account
    """
    with _books() as books:
        return [dict(row) for row in books.execute(query)]


def _in_the_bank(books: sqlite3.Connection, currency: str) -> int:
    query = """
        SELECT COALESCE(SUM(entries.amount), 0) FROM entries JOIN transfers ON id = transfer
        WHERE account = 'Bank' AND currency = ?
    """
    return int(books.execute(query, [currency]).fetchone()[0])


def _order(books: sqlite3.Connection, order_id: str) -> Row | None:
    query = """
        SELECT *, paid - (
            SELECT COALESCE(SUM(amount), 0) FROM transfers
            WHERE transfers.order_id = orders.order_id AND kind = 'refund'
        ) AS refundable FROM orders WHERE order_id = ?
    """
    row = books.execute(query, [order_id]).fetchone()
    return dict(row) if row else None


def _post(
    books: sqlite3.Connection, key: str, kind: str, order_id: str, amount: int, currency: str
) -> int:
    insert = "INSERT INTO transfers VALUES (NULL, ?, ?, ?, ?, ?)"
    transfer = books.execute(insert, [key, kind, order_id, amount, currency]).lastrowid or 0
    debit, credit = _ACCOUNTS[kind]
    entries = [(transfer, debit, amount), (transfer, credit, -amount)]
    books.executemany("INSERT INTO entries VALUES (?, ?, ?)", entries)
    return transfer


def _reference(transfer: int, prefix: str = "RF") -> str:
    return f"{prefix}-{transfer:04}"


@contextmanager
def _books() -> Iterator[sqlite3.Connection]:
    """Open the ledger for one transaction, filling it with the sample orders if it is new."""
    folder = Path(os.environ.get("SAYSO_DATA_DIR") or ".sayso")
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / "ledger.sqlite3", timeout=30)) as books, books:
        books.row_factory = sqlite3.Row
        books.executescript(_TABLES)
        books.execute("BEGIN IMMEDIATE")
        if not books.execute("SELECT 1 FROM orders").fetchone():
            books.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?)", SAMPLE_ORDERS)
            for order_id, *_, paid, currency in SAMPLE_ORDERS:
                _post(books, f"sale-{order_id}", "sale", order_id, paid, currency)
        yield books

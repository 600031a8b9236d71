"""The gateway's requests to Sayso."""

from dataclasses import dataclass

import anyio
import httpx

from sayso_client.asking import WAIT_SECONDS, refusal_in
from sayso_client.errors import SaysoError
from sayso_client.shared.values import Json, JsonObject


class Sayso:
    def __init__(self, url: str) -> None:
        self.url = url.strip().rstrip("/").removesuffix("/api/v1")
        # Apart, so that however many calls are held, the others find a connection at once.
        self.quick, self.waiting = (
            httpx.AsyncClient(
                base_url=f"{self.url}/api/v1",
                timeout=httpx.Timeout(seconds, connect=5),
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=kept),
            )
            for seconds, kept in ((20, 10), (WAIT_SECONDS + 20, 0))
        )


@dataclass(frozen=True)
class Caller:
    """Sayso, as the holder of one token."""

    sayso: Sayso
    token: str

    async def get(self, path: str) -> JsonObject:
        return await self._send(self.sayso.quick, "GET", path)

    async def wait(self, path: str, seconds: float) -> JsonObject:
        query = f"?wait={min(seconds, WAIT_SECONDS):.3f}"
        return await self._send(self.sayso.waiting, "GET", path + query)

    async def post(
        self, path: str, body: Json, *, key: str = "", patience: float = 0
    ) -> JsonObject:
        """With `patience`, try for that many seconds. It must then be safe to repeat."""
        deadline = anyio.current_time() + patience
        while True:
            try:
                return await self._send(self.sayso.quick, "POST", path, body, key)
            except SaysoError as error:
                if not is_outage(error) or anyio.current_time() > deadline:
                    raise
            await anyio.sleep(0.5)

    async def _send(
        self, http: httpx.AsyncClient, method: str, path: str, body: Json = None, key: str = ""
    ) -> JsonObject:
        headers = {"Authorization": f"Bearer {self.token}"}
        headers |= {"Idempotency-Key": key} if key else {}
        try:
            response = await http.request(method, path, json=body, headers=headers)
            if not response.is_success:
                raise refusal_in(response)
            answer: JsonObject = response.json()
        except (httpx.HTTPError, ValueError) as error:
            raise SaysoError(f"Sayso could not be reached ({type(error).__name__}).") from None
        return answer


def is_outage(error: SaysoError) -> bool:
    return error.status is None or error.status >= 500 or error.status == 429

"""Sends requests to Google, and retries after transient errors and rate limits."""

import contextvars
import functools
import itertools
import threading
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

import requests
from google.api_core.exceptions import GoogleAPICallError
from google.auth import exceptions as auth_exceptions
from google.auth.transport.requests import AuthorizedSession

from ..schema.references import last
from . import credentials
from .api_errors import ApiError, Cause, Json, from_response
from .call import Call
from .reading import unless_missing
from .settings import Settings
from .sharing import SharedBackoff, SharedList, SideReads

T = TypeVar("T")

TIMEOUT = 60
"""Seconds for one HTTP request. The clients have no limit, or a very long one, unless given this."""
COMPUTE_VERSION = "2026-11-01"
"""The version of Compute's API that its client asks for, and so the one that reads must ask for too."""
_RETRYING = contextvars.ContextVar("retrying", default=True)


class Connection:
    """The credentials, clients and other values that all calls of one run share."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._lock = threading.RLock()
        self._shared: dict[Hashable, Any] = {}

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """The run's one value for `key`, made on first use."""
        if key not in self._shared:
            with self._lock:
                if key not in self._shared:
                    self._shared[key] = make()
        found: T = self._shared[key]
        return found

    @property
    def credentials(self) -> Any:
        return self.shared("credentials", lambda: credentials.find(self.settings))

    @property
    def session(self) -> requests.Session:
        return self.shared("session", lambda: AuthorizedSession(self.credentials))

    def client(self, client_class: Callable[..., T], api: str) -> T:
        """One of Google's generated clients, over REST."""

        def make() -> T:
            options = {"api_endpoint": self.settings.endpoint(api)}
            return client_class(credentials=self.credentials, transport="rest", client_options=options)

        return self.shared(client_class, make)


@dataclass(frozen=True)
class Cloud:
    """A connection, as used by one call."""

    connection: Connection
    call: Call

    @property
    def side_reads(self) -> SideReads:
        return self.connection.shared("side reads", SideReads)

    def send(self, quota: str, request: Callable[[], T]) -> T:
        """Runs one HTTP request until Google answers it. `request` must be safe to repeat.

        Requests with the same `quota` name back off together on a rate limit.
        """
        if not _RETRYING.get():
            return self.call.interruptibly(functools.partial(_translated, request))
        backoff = self.connection.shared(("backoff", quota), SharedBackoff)
        for attempt in itertools.count():
            backoff.wait(self.call)
            try:
                return self.call.interruptibly(functools.partial(_translated, request))
            except ApiError as error:
                if error.cause is Cause.RATE_LIMIT:
                    backoff.extend(self.call, error)
                elif error.cause is Cause.TRANSIENT:
                    self.call.unanswered += 1
                    self.call.back_off(attempt, f"retrying: {error.message}")
                else:
                    raise
        raise AssertionError

    @staticmethod
    def without_retries(read: Callable[[], T]) -> T:
        """Runs `read` with one try for each request: for a list whose members can also be read singly."""
        token = _RETRYING.set(False)
        try:
            return read()
        finally:
            _RETRYING.reset(token)

    def json(self, api: str, method: str, path: str, body: Json | None = None, **query: Any) -> Json:
        """A plain JSON request. `path` starts with the API version."""
        url = f"{self.connection.settings.endpoint(api)}/{quote(path, safe='/:')}"
        headers = {"X-Goog-Api-Version": COMPUTE_VERSION} if api == "compute" else None

        def request() -> Json:
            response = self.connection.session.request(
                method, url, params=query, json=body, headers=headers, timeout=TIMEOUT
            )
            if not response.ok:
                raise from_response(response.status_code, response.content)
            answer: Json = response.json()
            return answer

        return self.send(f"{api} {method}", request)

    def pages(self, api: str, path: str, method: str = "GET", **query: Any) -> Iterator[Json]:
        token = None
        while True:
            page = self.json(api, method, path, pageToken=token, **query)
            yield page
            if not (token := page.get("nextPageToken")):
                return

    def items(self, api: str, path: str, key: str, **query: Any) -> list[Json]:
        """The items under `key` in every page of a list."""
        return [item for page in self.pages(api, path, **query) for item in page.get(key, [])]

    def get(self, api: str, path: str) -> Json | None:
        """A resource, or None if Google says that it does not exist. An empty reply says nothing."""
        for attempt in itertools.count():
            if (found := unless_missing(lambda: self.json(api, "GET", path))) is None or "name" in found:
                return found
            self.call.back_off(attempt, "retrying: Google's answer was empty")
        raise AssertionError

    def watch(self, api: str, path: str, list_all: Callable[[], list[Json]]) -> Json | None:
        """Like `get`, but concurrent waits on one collection share a call of `list_all`."""
        collection, _, name = path.rpartition("/")
        shared = self.connection.shared((api, collection), SharedList)

        def by_name() -> dict[str, Json]:
            return {last(item["name"]): item for item in self.without_retries(list_all)}

        return shared.read(self.call, name, by_name) or self.get(api, path)


def _translated(request: Callable[[], T]) -> T:
    try:
        return request()
    except GoogleAPICallError as error:
        if error.response is None:
            raise ApiError(Cause.OTHER, error.message) from error
        raise from_response(error.response.status_code, error.response.content) from error
    except auth_exceptions.RefreshError as error:
        raise ApiError(
            Cause.TRANSIENT if error.retryable else Cause.CREDENTIALS, str(error.args[0])
        ) from error
    except requests.exceptions.SSLError as error:
        raise ApiError(Cause.OTHER, str(error), "Check the endpoint and any proxy's certificate.") from error
    except (requests.RequestException, auth_exceptions.TransportError) as error:
        url = getattr(getattr(error, "request", None), "url", None) or ""
        host = url.split("/")[2] if url.count("/") > 2 else "the server"
        raise ApiError(Cause.TRANSIENT, f"no answer from {host} ({type(error).__name__})") from error
    except auth_exceptions.GoogleAuthError as error:
        raise ApiError(Cause.CREDENTIALS, str(error)) from error

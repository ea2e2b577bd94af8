"""The start-up script fragment behind `WorkerGroup(probe="guest-attributes")`."""

import pulumi

from ..workers.shared import report as worker_report

__all__ = ["startup_fragment"]


def startup_fragment(token: str | None = None) -> str:
    """Shell text for the end of a start-up script, which keeps reporting the host's chips and boot id.

    The hosts also need the metadata `"enable-guest-attributes": "TRUE"`.

    :param token: Names this deployment. A `WorkerGroup` with the same `token` accepts no other's reports.
    """
    if not isinstance(token, str | None):
        raise pulumi.RunError(
            "startup_fragment: token must be a string. For an Output, use token.apply(hc.startup_fragment)."
        )
    # WorkerGroup's arguments lose the space around them too.
    return worker_report.fragment(token and token.strip())

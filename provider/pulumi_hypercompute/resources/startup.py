"""The startup script text that reports to `WorkerGroup(probe="guest-attributes")`."""

import pulumi

from ..workers.shared.report import report_script


def startup_fragment(token: str | None = None) -> str:
    """Returns shell text for the end of a startup script. It keeps reporting the host's chips and boot id.

    The hosts also need the metadata `"enable-guest-attributes": "TRUE"`.

    :param token: Identifies this deployment. A `WorkerGroup` with a `token` accepts only matching reports.
    """
    if not isinstance(token, str | None):
        raise pulumi.RunError(
            "startup_fragment: token must be a string. For an Output, use token.apply(hc.startup_fragment)."
        )
    # WorkerGroup strips its token too.
    return report_script(token and token.strip())

"""Every provider operation, with state and secrets, for any host. It imports no Pulumi."""

RECORD_KEY = "__hc"
"""The property that holds all but arguments and status. Pulumi's diffs omit keys that start with "__"."""
SECRET_KEY = "4dabf18193072939515e22adb298388d"
"""The key by which Pulumi's protocol and state mark a value as special, such as a secret."""
SECRET_MARK = "1b47061264138c4ac30d75fd1eb44270"
"""What a secret has under that key."""

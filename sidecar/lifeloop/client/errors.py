"""What can go wrong between the client and its sidecar. The sidecar's own errors are separate."""


class ClientError(Exception):
    """No answer came from the sidecar."""


class NoReply(ClientError):
    """Nothing changed: the request was a read, or was never sent. It is safe to repeat."""


class OutcomeUnknown(ClientError):
    """A write was sent and never answered. Read to learn whether it took effect."""

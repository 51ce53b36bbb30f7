"""A typed client that spawns the sidecar and speaks to it over the wire."""

from lifeloop.client.asynchronous import AsyncClient
from lifeloop.client.blocking import Client
from lifeloop.client.errors import ClientError, NoReply, OutcomeUnknown

__all__ = ["AsyncClient", "Client", "ClientError", "NoReply", "OutcomeUnknown"]

"""`lifeloop proxy`: the Responses API with memory, in front of a backend that has none.

No other code listens on a socket. It reaches the store through `lifeloop.client` alone.
"""

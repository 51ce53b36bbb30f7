"""`lifeloop serve`: JSON-RPC 2.0 over a channel. `connection.py` tells how the parts fit."""

"""The tables of chains, and how a turn is cut into pieces and kept in them."""

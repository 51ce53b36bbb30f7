"""The continuation family: opaque blobs, one file an entry."""

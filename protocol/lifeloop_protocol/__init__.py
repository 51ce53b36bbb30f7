"""The Lifeloop contract: methods, structs, errors and framing. No I/O happens here."""

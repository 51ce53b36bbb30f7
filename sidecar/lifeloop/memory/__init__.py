"""The screen of `lifeloop memory`. It knows only the wire, as an editor would."""

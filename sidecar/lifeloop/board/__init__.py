"""The screen of `lifeloop board`. It knows only the wire, as an editor would."""

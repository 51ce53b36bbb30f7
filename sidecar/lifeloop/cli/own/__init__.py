"""The commands that are not methods. Each is a function, with another that makes its parser."""

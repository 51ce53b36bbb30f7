"""All that differs between platforms. No other code asks where it is running.

Each module here states one small interface, and takes it from its namesake in `posix` or `windows`.
"""

"""Headstart's own files: a zip of one JSON header and plain numeric arrays. Loading runs no code.

Everything in a file is untrusted, and is checked before any kernel sees it.

- `container` writes and reads the zip.
- `layout` stores state columns and actions.
- `logs` stores `Transitions`.
- `records` stores nested dataclasses.
"""

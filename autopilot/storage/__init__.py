"""The state folder: its paths, atomic writes, locks, and the reader for stored JSON."""

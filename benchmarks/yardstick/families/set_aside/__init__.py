"""Families that are run only to report. Do not read them while designing a method."""

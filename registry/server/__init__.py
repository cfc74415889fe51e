"""Assembles a running registry from its parts."""

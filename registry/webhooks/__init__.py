"""Turns the directory's changes into events, and delivers them."""

"""Agents' credentials, decrypted and ready to send: their headers, OAuth tokens and client certificates."""

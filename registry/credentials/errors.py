"""The reasons why a credential cannot be used. Any reader of an agent may see them, so none quotes the credential."""

from registry.calling.route import OutboundError


class CredentialError(Exception):
    """The credential is at fault, and its agents are down until their owner replaces it."""

    def as_outbound_error(self) -> OutboundError:
        return OutboundError("broken", f"was not contacted. {str(self).rstrip('.')}")


class CredentialUnavailable(CredentialError):
    """The fault lies elsewhere, and says nothing about the agent."""


class WrongKey(CredentialUnavailable):
    def __init__(self) -> None:
        super().__init__(
            "This node cannot decrypt the credential: its AGENT_REGISTRY_SECRET_KEY is missing, or is not the key that "
            "encrypted it. Give the node that key. If the key is lost, store the credential again."
        )

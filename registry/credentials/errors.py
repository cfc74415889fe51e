"""Why a credential cannot be used. Any reader of an agent may see a message, so none quotes the credential."""


class CredentialError(Exception):
    """The credential is at fault, and its agents are down until their owner replaces it."""


class CredentialUnavailable(CredentialError):
    """The fault lies elsewhere, and says nothing about the agent."""


class WrongKey(CredentialUnavailable):
    def __init__(self) -> None:
        super().__init__(
            "This node cannot decrypt the credential: its AGENT_REGISTRY_SECRET_KEY is missing, or is not the key that "
            "encrypted it. Give the node that key. If the key is lost, store the credential again."
        )

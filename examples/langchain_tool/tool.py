"""A LangChain tool that hands a job to whichever live agent can do it."""

from langchain_core.tools import BaseTool, ToolException, tool

from registry import DiscoveryClient, RegistryError


def delegation_tool(discovery: DiscoveryClient) -> BaseTool:
    @tool(parse_docstring=True)
    def delegate(need: str, message: str) -> str:
        """Find another agent that can do a job, send it a message, and return its reply.

        Args:
            need: The kind of job in a few words, such as "translate English into Chinese", or a skill's id.
            message: What to send to that agent.
        """
        try:
            return discovery.call(q=need, text=message).text
        except RegistryError as error:
            raise ToolException(error.detail) from error

    delegate.handle_tool_error = True  # the model reads why, and can ask in other words
    return delegate

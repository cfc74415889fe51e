"""The command `completion`."""

import click
from click.shell_completion import get_completion_class

from registry.cli.options import command


@command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script for a shell's completion.

    It completes commands, flags, agents and skills.

    \b
    Examples:
      eval "$(agent-registry completion bash)"    # in ~/.bashrc
      eval "$(agent-registry completion zsh)"     # in ~/.zshrc, after compinit
      agent-registry completion fish > ~/.config/fish/completions/agent-registry.fish
    """
    script = get_completion_class(shell)
    assert script is not None
    click.echo(script(ctx.find_root().command, {}, "agent-registry", "_AGENT_REGISTRY_COMPLETE").source())

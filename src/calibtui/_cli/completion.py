"""`calibtui completion`: the shell's tab key, for commands, options, models and task sets."""

import click
from click.shell_completion import CompletionItem, get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes calibtui's commands in your shell.

    \b
    bash or zsh:  eval "$(calibtui completion bash)"     in ~/.bashrc or ~/.zshrc
    fish:         calibtui completion fish | source      in config.fish
    """
    script = get_completion_class(shell)
    assert script is not None
    root = click.get_current_context().find_root().command
    print(script(root, {}, "calibtui", "_CALIBTUI_COMPLETE").source())


def offer_names(command: click.Command) -> None:
    """To every option and argument, under this command, that takes a model, a set or a file."""
    for parameter in command.params:
        kind = (parameter.metavar or "").strip("[].")
        if kind in ("PROVIDER/ID", "MODEL"):
            parameter._custom_shell_complete = _models
        elif kind == "SET":
            parameter._custom_shell_complete = _task_sets
        elif kind.startswith("FILE") or kind.endswith("BUNDLE"):
            parameter._custom_shell_complete = _files
    for inner in getattr(command, "commands", {}).values():
        offer_names(inner)


def _models(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from calibtui._lab.models import suggested_models

    return [name for name in suggested_models() if name.startswith(typed)]


def _task_sets(
    context: click.Context, parameter: click.Parameter, typed: str
) -> list[CompletionItem]:
    from calibtui._tasks.named_sets import all_names

    names = [CompletionItem(name) for name in dict.fromkeys(all_names()) if name.startswith(typed)]
    return names or _files(context, parameter, typed)


def _files(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    return [CompletionItem(typed, type="file")]

"""Fills the command reference from the commands' own help."""

import subprocess
import sys

from strategic_usage.cli.app import app


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "commands.md":
        return markdown
    for name in (command.callback.__name__ for command in app.registered_commands):
        text = subprocess.check_output([sys.executable, "-m", "strategic_usage", name, "--help"], text=True)
        markdown += f"\n## {name}\n\n```text\n{text}```\n"
    return markdown

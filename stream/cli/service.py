"""The commands that run the service."""

import click

COMMANDS: tuple[click.Command, ...] = ()

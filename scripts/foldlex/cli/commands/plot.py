"""Superseded by `lff`."""

from foldlex.cli.commands.lff import plot

COMMANDS = [plot]

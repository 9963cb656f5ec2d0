"""Help that puts a command's few main options first, and groups the rest."""

from collections.abc import Sequence
from typing import Any

import click

_SHARED = {
    "Reading the data": "columns ignore vector text encoder array encoding decimal date_order",
    "Large data": "memory work_dir scheduler",
    "Every command": "force as_json quiet seed threads help",
}


class Command(click.Command):
    def __init__(self, *arguments: Any, main: Sequence[str], example: str, **options: Any) -> None:
        """`main` names the options that most runs need."""
        super().__init__(*arguments, **options)
        self._main, self.example = main, f"vqtools {self.name} {example}"

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Example"):
            formatter.write(f"  {self.example}\n")  # Unwrapped, so that it can be copied.
        records = {
            p.name: p.get_help_record(context) for p in self.params if isinstance(p, click.Option)
        }
        records["help"] = "-h, --help", "Show this message and exit."
        main = [records.pop(name) for name in self._main]
        shared = {
            title: [records.pop(name, None) for name in names.split()]
            for title, names in _SHARED.items()
        }
        for title, group in (
            {"Main options": main, "More options": records.values()} | shared
        ).items():
            if shown := list(filter(None, group)):
                with formatter.section(title):
                    formatter.write_dl(shown)

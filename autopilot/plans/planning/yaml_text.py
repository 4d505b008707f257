"""Writes YAML for a person to read and edit."""

import re

import yaml

from autopilot.core.text import printable

_NEEDS_ESCAPE = re.compile("[\u2028\u2029\ufeff\ufffe\uffff]")


class _Dumper(yaml.SafeDumper):
    def choose_scalar_style(self) -> str:
        """Lines stay lines. PyYAML gives that up at a tab or a trailing space, as specs have."""
        assert isinstance(self.event, yaml.ScalarEvent)
        text = self.event.value
        if printable(text) != text or _NEEDS_ESCAPE.search(text):
            return '"'
        if "\n" in text:
            return "|" if text.strip() and text.strip() == text.removesuffix("\n") else '"'
        return str(super().choose_scalar_style())

    def represent_words(self, items: list[object]) -> yaml.Node:
        on_one_line = all(isinstance(item, str) and item.split() == [item] for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=on_one_line)


_Dumper.add_representer(list, _Dumper.represent_words)


def yaml_text(data: object) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100_000)

"""The one reader of YAML files: safe, limited in size and depth, and true to what was typed."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from hpomdp_localizer.errors import HpomdpError

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 100
MAX_VALUES = 5_000_000  # with every alias written out

# YAML 1.2's plain values. PyYAML follows 1.1, in which `1e-3` is text, `no` is false and
# room `010` is 8. A whole number with a leading zero is a name, so it stays text.
_PLAIN_VALUES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)"
    r"|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
    "merge": r"<<",
}


class _Spelled(float):
    """A number that may be meant as a name, and so prints as typed: room 2.10 is not room 2.1."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Refuse a repeated key, of which PyYAML would silently keep the last."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _problem(f"the key {key.value!r} is given twice", key.start_mark)
                seen.add(key.value)
                if key.tag.endswith(":float"):  # a key is a name: room 2.10 is not room 2.1
                    key.tag = self.DEFAULT_SCALAR_TAG
        return super().construct_mapping(node, deep)

    def construct_spelled(self, node: yaml.ScalarNode) -> float:
        number = _Spelled(self.construct_yaml_float(node))
        number.spelling = node.value
        return number


_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.construct_spelled)
for _kind, _pattern in _PLAIN_VALUES.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_kind}", re.compile(f"({_pattern})$"), None)


def read_yaml(path: str | Path) -> Any:
    """The file's content as dicts, lists, text, numbers, booleans and None."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise HpomdpError(f"{path}: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise HpomdpError(f"{path}: larger than {MAX_BYTES >> 20} MiB, the limit for a YAML file")
    try:
        _check_limits(content)
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        raise HpomdpError(f"{path}: {_explain(error, content)}") from error
    except yaml.reader.ReaderError as error:
        raise HpomdpError(f"{path}: not a YAML file in UTF-8 ({error.reason})") from error
    except (AttributeError, LookupError, ValueError) as error:  # such as `!!int seven`
        raise HpomdpError(f"{path}: a value does not fit its type ({error})") from error


def _check_limits(content: bytes) -> None:
    """Measure the document from the parser's events, before anything is built from it."""
    values = 0
    sizes: dict[str | None, int] = {}  # the number of values under each anchor
    unclosed: list[tuple[str | None, int]] = []  # anchor, and the number of values before it
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.ScalarEvent):
            values += 1
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in unclosed):
                raise _problem(f"the alias *{event.anchor} contains itself", event.start_mark)
            values += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, values))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unclosed.pop()
            sizes[anchor] = values - before
        if len(unclosed) > MAX_DEPTH:
            raise _problem(f"nested more than {MAX_DEPTH} deep", event.start_mark)
        if values > MAX_VALUES:
            raise _problem(f"more than {MAX_VALUES:,} values, aliases included", event.start_mark)


def _explain(error: yaml.MarkedYAMLError, content: bytes) -> str:
    """The problem with the line it is on, quoted so that tabs and odd spaces show."""
    if error.problem_mark is None:
        return str(error.problem)
    number = error.problem_mark.line
    if found := re.search(rb"(:|^ *)\xc2\xa0", content, re.MULTILINE):  # as pasted from a web page
        number = content.count(b"\n", 0, found.start())
        return f"line {number + 1}: replace its no-break space with a plain one"
    line = b"".join(content.splitlines()[number : number + 1]).decode(errors="replace")[:60]
    cause = str(error.problem)
    if line.lstrip(" ").startswith("\t"):
        cause = "indent with spaces, not tabs"
    elif cause.startswith("but "):  # the second half of a sentence
        cause = f"{error.context} {cause}"
    return f"line {number + 1}: {cause}" + (f": {line!r}" if line else "")


def _problem(text: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=text, problem_mark=mark)

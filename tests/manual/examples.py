"""The examples in the user docs, read from their Markdown."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CODE = re.compile(r"^(?P<indent> *)```(?P<language>\w*)\n(?P<block>.*?)^ *```|`(?P<inline>[^`]+)`", re.M | re.S)
# A bare name, such as `tablekin inspect` or `kedro run --params`, only mentions a command.
WHOLE_COMMAND = re.compile(r"tablekin \w+ [^-].*|kedro run \S+ .+")
OPTION = re.compile(r"--params '?[a-z_.]+=.+")


@dataclass(frozen=True)
class Example:
    """A shell command, a `--params` option, or a block in another language."""

    line: int
    language: str
    text: str


def examples(page):
    markdown, found = page.read_text(encoding="utf-8"), []
    for code in CODE.finditer(markdown):
        line = markdown.count("\n", 0, code.start()) + 1
        if code["inline"]:
            text = " ".join(code["inline"].split())
            found += [Example(line, "sh", text)] if WHOLE_COMMAND.fullmatch(text) else []
            found += [Example(line, "option", text)] if OPTION.fullmatch(text) else []
            continue
        block = re.sub(f"(?m)^{code['indent']}", "", code["block"])
        if code["language"] in ("", "sh"):
            commands = (re.sub(r"(^|\s+)# .*", "", each) for each in block.replace("\\\n", "").splitlines())
            found += [Example(line + number, "sh", text) for number, text in enumerate(commands, 1) if text]
        elif code["language"] != "text":
            found.append(Example(line, code["language"], block))
    return found

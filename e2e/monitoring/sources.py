"""The reasons that the operator's source gives to conditions and to its steps."""

import re
from collections.abc import Iterator

from chart import ROOT

# The ways of making a condition, and of making a step. A reason is a word among the arguments.
# Other functions called `condition` look one up, in a pod or by its name.
CONDITION = r'\bcondition\((?!pod\b|")|\b(fails|obstacle|edge::plan)\(|\b(Condition|Obstacle) \{'
STEP = r"\b(act|restart)\("


def arguments(code: str, start: int) -> str:
    """From `start` to the bracket that closes the one before it."""
    depth = 1
    for token in re.compile(r'"(?:\\.|[^"\\])*"|[(){}]', re.DOTALL).finditer(code, start):
        depth += (token[0] in "({") - (token[0] in ")}")
        if depth == 0:
            return code[start : token.start()]
    raise ValueError(f"unclosed bracket before: {code[start : start + 80]}")


def modules() -> Iterator[str]:
    for folder in ("operator", "crds"):
        for path in (ROOT / folder).glob("**/src/**/*.rs"):
            yield path.read_text().partition("#[cfg(test)]\nmod tests {")[0]


def reasons(maker: str) -> set[str]:
    code = "\n".join(modules())
    constants = dict(re.findall(r'(?m)^\S* ?const (\w+): &str = ("\w+");', code))
    code = re.sub(r"\b[A-Z_]{2,}\b", lambda name: constants.get(name[0], name[0]), code)
    calls = (arguments(code, call.end()) for call in re.finditer(maker, code))
    return {word for call in calls for word in re.findall(r'"([A-Z][a-z][A-Za-z]+)"', call)}

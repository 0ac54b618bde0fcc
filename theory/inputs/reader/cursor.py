"""A place in a formula, and the messages that point to it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from theory.inputs.reader import vocabulary
from theory.inputs.reader.latex import Token, argument, excerpt
from theory.inputs.reader.scope import Scope
from theory.models.errors import BadInput

_HINTS = {
    ",": "; decimals take a point, and conditions are joined by \\land",
    "'": "; primes are not read",
    "∈": "; write an interval as 0 < c < 1",
    **dict.fromkeys("≈→∼", "; it states no exact relation"),
    **dict.fromkeys("|‖", "; \\left| and \\right| make nested bars clear"),
}


@dataclass
class Cursor:
    text: str
    tokens: list[Token]  # one of kind "end" is added
    scope: Scope
    is_plain: bool = False
    indices: Collection[str] = ()  # of the sums round this place
    at: int = 0
    depth: int = 0
    open_bar: str = ""  # the unsized bar, if any, that closes the innermost bracket
    bar_may_have_opened: bool = False  # an unsized bar has closed right before an operand
    last_factor: range = range(0)

    def __post_init__(self) -> None:
        end = len(self.text)
        self.tokens = [*self.tokens, Token("end", "", end, end)]

    @property
    def known(self) -> Collection[str]:
        """The symbols of the model and task, with its vectors, its matrices and their identity."""
        return {*self.scope.names, *self.scope.families, *("I" if self.scope.has_matrices else "")}

    def peek(self, ahead: int = 0) -> Token:
        at = self.at + ahead
        return self.tokens[at if 0 <= at < len(self.tokens) else -1]

    def take(self) -> Token:
        token = self.peek()
        self.at += 1
        return token

    def skip(self, *signs: str) -> str:
        """Pass the next token if it is one of these, and say which."""
        return self.take().text if self.peek().sign in signs else ""

    def expect(self, sign: str) -> None:
        if not self.skip(sign):
            raise self.unexpected(f"an operator such as * or the closing bracket {sign.removeprefix('right')}")

    def split_digit(self) -> None:
        """Without braces, TeX takes one character as an argument: \\frac12 is a half."""
        token = self.peek()
        if token.kind == "number" and len(token.text) > 1 and token.text.isdigit():
            first = replace(token, text=token.text[0], end=token.start + 1)
            self.tokens[self.at : self.at + 1] = [first, replace(token, text=token.text[1:], start=first.end)]

    def script(self) -> tuple[list[Token], int]:
        """Return the tokens of the script that follows ^ or _, and where it ends."""
        if self.is_plain and self.peek().sign == "-":
            return self.tokens[self.at : self.at + 2], self.at + 2
        return argument(self.tokens, self.at, "(" if self.is_plain else "{")

    def take_script(self) -> list[Token]:
        inside, self.at = self.script()
        return inside

    def source(self, start: int, stop: int | None = None) -> str:
        """Return the text of the tokens from `start`, by default up to the cursor."""
        last = self.tokens[min(self.at if stop is None else stop, len(self.tokens)) - 1]
        return excerpt(self.text, self.tokens[start].start, last.end)

    def located(self, start: int, stop: int | None = None) -> str:
        return f"{self.source(start, stop)} at character {self.tokens[start].start + 1}"

    def ambiguous(self, start: int, first: str, second: str, remedy: str = "write one of these") -> BadInput:
        return BadInput(f"{self.located(start)} may mean {first} or {second}; {remedy}")

    def either(self, start: int | None, first: str, second: str, remedy: str = "write one of these") -> bool:
        """Say whether to take the second reading of an ambiguous form. Unless the scope is lenient, refuse it.

        Equal text is read alike throughout a formula. Without `start`, all forms of this kind are.
        """
        if not self.scope.is_lenient:
            raise self.ambiguous(start or 0, first, second, remedy)
        form = second if start is None else f"{self.source(start)}: {second}"
        self.scope.notes.ambiguous[form] = None
        return form in self.scope.notes.choices

    def note(self, node: Any) -> Any:
        """Note the factors of a node that are not always defined, since they may cancel later."""
        for x in sp.Mul.make_args(node) if isinstance(node, sp.Expr) and node.free_symbols else ():
            if isinstance(x, sp.log) or (x.is_Pow and x.exp.is_Rational and not (x.exp.is_Integer and x.exp > 0)):
                self.scope.notes.partial.add(x)
        return node

    def unexpected(self, wanted: str) -> BadInput:
        token = self.peek()
        if token.kind == "macro":
            return vocabulary.refusal(token.text, token.start + 1)
        if token.kind == "end":
            return BadInput(f"expected {wanted}, but found the end")
        found = self.located(self.at, self.at + 1)
        if token.kind == "unclear":
            return BadInput(
                f"{found} may mean a power of ten or a product with e, if it has an e, and else thousands or decimals; "
                "write it as 2 \\times 10^{-3}, 2 \\cdot e - 3, 1000 or 1.000"
            )
        if token.kind == "text":
            return BadInput(f"{found} is text, or an unknown function; remove it, or write a symbol as \\mathit{{…}}")
        return BadInput(f"expected {wanted}, but found {found}{_HINTS.get(token.sign, '')}")

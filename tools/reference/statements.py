"""What the comments must state. docs/development.md describes their form."""

import re
from collections.abc import Iterator

from declarations import Declaration

ERRORS = "Errors"
CANCEL_SAFETY = "Cancel safety"
NEEDS_DRAINING = "Needs draining"
LABELS = (ERRORS, CANCEL_SAFETY, NEEDS_DRAINING)
# The first word of a statement on draining, in the order of the table.
DRAINING_ANSWERS = ("yes", "only", "no")


def statement(declaration: Declaration, label: str) -> str:
    """The paragraph that starts with the label, without the label. It is empty if there is none."""
    return next((text.removeprefix(f"{label}: ") for text in declaration.comment if text.startswith(f"{label}: ")), "")


def draining_answer(declaration: Declaration) -> str:
    return re.split(r"\W", statement(declaration, NEEDS_DRAINING))[0]


def walk(declarations: list[Declaration]) -> Iterator[Declaration]:
    for declaration in declarations:
        yield declaration
        if not is_only_a_future(declaration):
            yield from walk(declaration.members)


def is_only_a_future(declaration: Declaration) -> bool:
    """True for a class that users meet only as what a call returns. That call's entry says all there is to say."""
    return declaration.kind == "class" and " ".join(declaration.comment).startswith("The future of ")


def is_self_explanatory(call: Declaration) -> bool:
    """The language or a concept says what these calls do."""
    is_deleted = all(signature.endswith("= delete") for signature in call.signatures)
    is_protocol = re.fullmatch(r"~.*|operator(\W+| bool)|describe|what|poll(_\w+)?", call.short_name)
    return call.is_constructor or is_deleted or is_protocol is not None


class Statements:
    """Finds what a class or a header states for all of its calls, and what is stated nowhere."""

    def __init__(self, headers: list[Declaration]) -> None:
        self.headers = headers
        self.classes = {each.name: each for each in walk(headers) if each.kind == "class"}
        self.owners = {id(member): each for each in walk(headers) for member in each.members}

    def cover(self, call: Declaration, label: str) -> Declaration | None:
        """The call's header, class or nearest base, if that has the statement. A future's are about itself."""
        if call.kind != "call" or call.is_static or not (call.is_future or (label == ERRORS and call.returns_result)):
            return None
        owner = self.owners.get(id(call))
        while owner and (owner.is_future or not statement(owner, label)):
            owner = self.classes.get(owner.bases[0]) if owner.bases else None
        return owner

    def faults_of(self, each: Declaration) -> Iterator[str]:
        def lacks(label: str) -> bool:
            return not statement(each, label) and not self.cover(each, label)

        for text in each.comment:
            yield from (f"has '{label}:' inside a paragraph" for label in LABELS if f" {label}:" in text)
        if statement(each, NEEDS_DRAINING) and draining_answer(each) not in DRAINING_ANSWERS:
            yield f"has '{NEEDS_DRAINING}:' followed by none of: {', '.join(DRAINING_ANSWERS)}"
        if each.kind in ("header", "alias", "value") or (each.kind == "call" and is_self_explanatory(each)):
            return
        if not each.comment or each.comment[0].startswith(tuple(f"{label}:" for label in LABELS)):
            yield "has no comment that says what it is for"
        if each.kind != "call":
            return
        if (each.is_future or each.returns_result) and lacks(ERRORS):
            yield f"returns a {'future' if each.is_future else 'Result'}, and has no paragraph '{ERRORS}:'"
        if each.is_future and lacks(CANCEL_SAFETY):
            yield f"returns a future, and has no paragraph '{CANCEL_SAFETY}:'"
        if each.has_drain and not statement(each, NEEDS_DRAINING):
            yield f"returns a future that has poll_cancel, and has no paragraph '{NEEDS_DRAINING}:'"

    def faults(self) -> list[str]:
        return [
            f"{header.name} {each.name} {fault}"
            for header in self.headers
            for each in walk([header])
            for fault in self.faults_of(each)
        ]

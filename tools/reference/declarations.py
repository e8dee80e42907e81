"""Reads the public declarations of headers with libclang. Signatures and comments are the headers' own text."""

import functools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Literal

from clang.cindex import AccessSpecifier, Cursor, Diagnostic, Index, TranslationUnit, conf

Kind = Literal["header", "class", "enum", "concept", "alias", "call", "value"]

# The names of libclang's kinds of cursor. No other kind is documented.
KINDS: dict[str, Kind] = {
    **dict.fromkeys(["CLASS_DECL", "STRUCT_DECL", "CLASS_TEMPLATE", "CLASS_TEMPLATE_PARTIAL_SPECIALIZATION"], "class"),
    **dict.fromkeys(["FUNCTION_DECL", "FUNCTION_TEMPLATE", "CXX_METHOD", "CONVERSION_FUNCTION"], "call"),
    **dict.fromkeys(["CONSTRUCTOR", "DESTRUCTOR"], "call"),
    **dict.fromkeys(["TYPE_ALIAS_DECL", "TYPE_ALIAS_TEMPLATE_DECL"], "alias"),
    **dict.fromkeys(["VAR_DECL", "FIELD_DECL", "ENUM_CONSTANT_DECL"], "value"),
    "ENUM_DECL": "enum",
    "CONCEPT_DECL": "concept",
}

# Users call the members of these internal classes, which are listed under their public aliases.
REACHED_THROUGH_ALIAS = {"Guard", "OwnedFd", "RingSender", "WeakEnd"}
# Users reach these internal names through `auto` alone. They are listed at the end of the given header.
REACHED_THROUGH_AUTO = {"operator|": "rouse/streams/adapters.hpp", "StreamAdapter": "rouse/streams/adapters.hpp"}
# Any other call that returns `auto` is taken to return a future.
AUTO_WITHOUT_FUTURE = ("operator", "transform")
# These futures say for themselves whether they need draining, so the calls that return them need not.
OWN_ENTRY = {"JoinHandle", "Task"}


@dataclass
class Declaration:
    """A public name, or a header with its names as members. Overloads that share a comment are one declaration."""

    kind: Kind
    name: str  # as users spell it after `rouse::` or `#include`
    signatures: list[str]
    comment: list[str]  # the paragraphs
    members: list["Declaration"] = field(default_factory=list)
    bases: list[str] = field(default_factory=list)  # the public ones; the members of the others are in `members`
    expands: str = ""  # the internal class that an alias names, whose members it has
    is_static: bool = False
    is_future: bool = False  # a class that is a future, or a call that returns one
    returns_result: bool = False
    has_drain: bool = False  # the call's future has `poll_cancel`, and has no entry of its own that says so

    @property
    def short_name(self) -> str:
        return self.name.rpartition("::")[2]

    @property
    def is_constructor(self) -> bool:
        return re.search(r"\b(\w+)(<\w+>)?::\1$", self.name) is not None


@functools.cache
def read_bytes(path: str) -> bytes:
    return Path(path).read_bytes()


def paragraphs(lines: list[str]) -> list[str]:
    """Of the given lines, the paragraphs that those with `///` make. Plain comments are for maintainers."""
    text = "\n".join(line.strip()[3:].strip() for line in lines if line.strip().startswith("///"))
    return [" ".join(paragraph.split()) for paragraph in text.split("\n\n") if paragraph.strip()]


def span_of(cursor: Cursor) -> tuple[int, int]:
    """The offsets of a declaration. libclang has none for a function with an `auto` parameter."""
    if cursor.extent.start.file:
        return cursor.extent.start.offset, cursor.extent.end.offset
    rest = read_bytes(cursor.location.file.name)[cursor.location.offset :]
    length = len(re.split(rb";| \{\s", rest, maxsplit=1)[0])
    return cursor.location.offset - cursor.location.column + 1, cursor.location.offset + length


def comment_of(cursor: Cursor) -> list[str]:
    source = read_bytes(cursor.location.file.name)
    start, end = span_of(cursor)
    if trailing := source[end:].partition(b"\n")[0].partition(b"///<")[2]:
        return [trailing.decode().strip()]
    above = reversed(source[:start].decode().split("\n")[:-1])
    # A line with an attribute may lie between the comment and the start.
    return paragraphs(list(takewhile(re.compile(r"\s*(//(?!/<)|\[\[.*\]\]$)").match, above))[::-1])


def source_of(cursor: Cursor) -> str:
    """The declaration on one line, without its body and its comments."""
    source = read_bytes(cursor.location.file.name)
    start, end = span_of(cursor)
    if KINDS[cursor.kind.name] in ("class", "enum"):
        end = source.index(b"{", cursor.location.offset)
    for child in cursor.get_children():
        if child.kind.name == "COMPOUND_STMT" and source.startswith(b"{", child.extent.start.offset):
            end = child.extent.start.offset
    text = " ".join(re.sub(r"//.*", "", source[start:end].decode()).split())
    if KINDS[cursor.kind.name] == "call":
        text = re.sub(r"(\)|noexcept) : .*", r"\1", text)  # a constructor's initializers
        if source.startswith(b" = delete", end):
            text += " = delete"
    return text


def is_ours(cursor: Cursor) -> bool:
    return "/rouse/" in cursor.location.file.name


def is_internal(cursor: Cursor) -> bool:
    return str(cursor.get_usr()).startswith("c:@N@rouse@N@detail@")


def classes_named_in(cursors: list[Cursor]) -> Iterator[Cursor]:
    """The classes that these parts of a declaration name, directly or through aliases."""
    for cursor in cursors:
        for part in cursor.walk_preorder():
            if part.kind.name not in ("TYPE_REF", "TEMPLATE_REF") or not (named := part.referenced.get_definition()):
                continue
            if KINDS.get(named.kind.name) == "class":
                yield named
            elif KINDS.get(named.kind.name) == "alias" and is_ours(named) and "Output" not in named.spelling:
                # An alias such as `WorkOutput` names a future only to stand for its result.
                yield from classes_named_in(list(named.get_children()))


def bases_of(cursor: Cursor) -> Iterator[Cursor]:
    for child in cursor.get_children():
        if child.kind.name == "CXX_BASE_SPECIFIER" and child.access_specifier == AccessSpecifier.PUBLIC:
            base = next(classes_named_in([child]), None)
            if base and is_ours(base):
                yield base


def has_member(cursor: Cursor, name: str) -> bool:
    return any(child.spelling == name for child in cursor.get_children()) or any(
        has_member(base, name) for base in bases_of(cursor)
    )


def note_return_type(call: Declaration, cursor: Cursor) -> None:
    """A template's `auto` has no type yet, so the classes that its body names stand in for that type."""
    is_auto = re.search(r"\bauto\s+" + re.escape(cursor.spelling) + r"\((?!.*->)", call.signatures[0]) is not None
    parts = [c for c in cursor.get_children() if c.kind.is_reference() or (is_auto and c.kind.name == "COMPOUND_STMT")]
    named = list(classes_named_in(parts))
    futures = [each for each in named if has_member(each, "poll")]
    call.is_static = cursor.is_static_method()
    call.is_future = bool(futures) or (is_auto and not cursor.spelling.startswith(AUTO_WITHOUT_FUTURE))
    call.returns_result = any(each.spelling == "Result" for each in named)
    call.has_drain = any(has_member(each, "poll_cancel") and each.spelling not in OWN_ENTRY for each in futures)


def declaration_of(cursor: Cursor, scope: str) -> Declaration:
    kind = KINDS[cursor.kind.name]
    signature = source_of(cursor)
    name = cursor.displayname if signature.startswith("template <> ") else cursor.spelling
    if kind == "call" and not name.startswith("operator"):
        name = name.partition("<")[0]  # libclang names a template's constructor `Class<T>`
    parent = cursor.semantic_parent
    is_special = name in (parent.spelling, "~" + parent.spelling, "operator=")
    if is_special and is_internal(parent):
        name, signature = (text.replace(parent.spelling, scope.split("::")[-2]) for text in (name, signature))

    made = Declaration(kind, scope + name, [signature], comment_of(cursor))
    if kind in ("class", "enum"):
        made.members = members_of(cursor, made.name + "::")
        made.bases = [base.spelling for base in bases_of(cursor) if not is_internal(base)]
        made.is_future = has_member(cursor, "poll")
    elif kind == "alias":
        named = next(classes_named_in([cursor]), None)
        if named and named.spelling in REACHED_THROUGH_ALIAS:
            made.expands = named.spelling
            made.members = members_of(named, made.name + "::")
    elif kind == "call" and not is_special:
        note_return_type(made, cursor)
    return made


def declarations_of(cursor: Cursor, scope: str) -> Iterator[Declaration]:
    """What one child of a namespace or a class gives to users."""
    if cursor.access_specifier in (AccessSpecifier.PRIVATE, AccessSpecifier.PROTECTED):
        return
    if cursor.kind.name == "FRIEND_DECL":
        for friend in cursor.get_children():
            # A friend without a body is declared in the namespace too, and is listed there.
            has_no_body = read_bytes(friend.location.file.name).startswith(b";", span_of(friend)[1])
            if KINDS.get(friend.kind.name) == "call" and (not has_no_body or friend.spelling.startswith("operator")):
                yield declaration_of(friend, scope)
    elif cursor.kind.name == "USING_DECLARATION":
        target = conf.lib.clang_getOverloadedDecl(cursor.referenced, 0)
        if target and target.kind.name in ("CXX_METHOD", "FUNCTION_DECL") and is_internal(target):
            made = declaration_of(target, scope)
            made.comment = comment_of(cursor) or made.comment
            yield made
    elif kind := KINDS.get(cursor.kind.name):
        is_forward = kind == "class" and not cursor.is_definition()
        if not is_forward and not cursor.spelling.startswith("<deduction guide"):
            yield declaration_of(cursor, scope)


def gather(cursors: list[tuple[Cursor, str]]) -> list[Declaration]:
    """Joins each overload that has no comment to the one before it, and leaves out what is not for users."""
    found: list[Declaration] = []
    for cursor, scope in cursors:
        # What another constructor's comment says is not true of these two.
        stands_alone = cursor.is_copy_constructor() or cursor.is_move_constructor()
        for made in declarations_of(cursor, scope):
            if " ".join(made.comment).startswith("Not for users."):
                continue
            if found and found[-1].name == made.name and not made.comment and not stands_alone:
                found[-1].signatures += made.signatures
            else:
                found.append(made)
    return found


def members_of(cursor: Cursor, scope: str) -> list[Declaration]:
    members = gather([(child, scope) for child in cursor.get_children()])
    for base in filter(is_internal, bases_of(cursor)):
        own = {member.name for member in members}
        members += [member for member in members_of(base, scope) if member.name not in own]
    return members


def contents_of(namespace: Cursor, scope: str) -> Iterator[tuple[Cursor, str]]:
    for child in namespace.get_children():
        if child.kind.name == "NAMESPACE":
            yield from contents_of(child, f"{scope}{child.spelling}::")
        else:
            yield child, scope


def read_headers(include: Path) -> list[Declaration]:
    paths = sorted(str(path.relative_to(include)) for path in include.rglob("*.hpp") if "detail" not in path.parts)
    unit = Index.create().parse(
        "all.cpp",
        ["-std=c++20", f"-I{include}"],
        [("all.cpp", "".join(f"#include <{path}>\n" for path in paths))],
        TranslationUnit.PARSE_SKIP_FUNCTION_BODIES,
    )
    if errors := [str(each) for each in unit.diagnostics if each.severity >= Diagnostic.Error]:
        raise SystemExit("The headers do not compile:\n" + "\n".join(errors))

    placed: dict[str, list[tuple[Cursor, str]]] = {path: [] for path in paths}
    appended: dict[str, list[tuple[Cursor, str]]] = {path: [] for path in paths}
    for namespace in unit.cursor.get_children():
        if namespace.spelling != "rouse":
            continue
        for cursor, scope in contents_of(namespace, ""):
            if not scope.startswith("detail::"):
                placed.get(os.path.relpath(cursor.location.file.name, include), []).append((cursor, scope))
            elif cursor.spelling in REACHED_THROUGH_AUTO:
                appended[REACHED_THROUGH_AUTO[cursor.spelling]].append((cursor, ""))

    def opening_comment(path: str) -> list[str]:
        return paragraphs((include / path).read_text().partition("#pragma once")[0].splitlines())

    return [
        Declaration("header", f"<{path}>", [], opening_comment(path), gather(placed[path] + appended[path]))
        for path in paths
    ]

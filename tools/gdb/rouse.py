"""The gdb command `rouse-tasks`, which prints the async stacks of a stopped process or a core file.

It only reads memory, so it does by hand what each future's `describe` does. The program needs debug information.
"""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator

import gdb

# For each of the library's wrappers, the members that hold the futures which it waits on.
INNER = {
    "Borrowed": "future_",
    "Bound": "inner_",
    "CallResult": "future",
    "ChildFuture": "future_",
    "Deferred": "future_",
    "ForEach": "slots_",
    "InPlace": "future_",
    "Join": "branches_",
    "JoinAll": "branches_",
    "LeafAwaiter": "future_",
    "LockAwaiter": "future_",
    "NoteCancellation": "future_",
    "Scoped": "body_",
    "Select": "branches_",
    "Shield": "inner_",
    "StorageOwner": "future_",
    "Timeout": "future_",
    "UnderTest": "future_",
    "WithLocals": "future_",
}
CURSOR = 0xFFFF  # RegistryLink::nowhere
UNREGISTERED = 1  # CurrentPoll::unregistered
GROUP_SHIFT = 8  # TaskState::one_group
MOST_VIRTUAL_FUNCTIONS = 12
MOST_IDS_SHOWN = 4


def pointer_to(name: str) -> gdb.Type:
    return gdb.lookup_type(name).pointer()


def word_at(address: int) -> int:
    return int(gdb.Value(address).cast(pointer_to("unsigned long")).dereference())


def word_in(value: gdb.Value) -> int:
    """The first word of an atomic, a smart pointer or a source_location."""
    return word_at(int(value.address))


def text_at(address: int, length: int = -1) -> str:
    return str(gdb.Value(address).cast(pointer_to("char")).string("utf-8", "replace", length))


def place(location: gdb.Value) -> str:
    data = word_in(location)
    return f"{text_at(word_at(data))}:{word_at(data + 16) & 0xFFFFFFFF}"


def function_at(location: gdb.Value) -> str:
    return text_at(word_at(word_in(location) + 8))


def plain_name(kind: gdb.Type) -> str:
    name = str(kind.strip_typedefs().unqualified().name).replace("->", "").replace("std::__1::", "std::")
    count = 1
    while count:
        name, count = re.subn("<[^<>]*>", "", name)
    return name


def members(linked: gdb.Value) -> Iterator[gdb.Value]:
    node = front = linked["front_"]
    while node:
        yield node
        node = node["next"]
        if node == front:
            return


def inside(value: gdb.Value, libstdcxx: str, libcxx: str) -> gdb.Value:
    """A private member of a standard type, by its dotted path in each standard library."""
    for name in (libcxx if is_from_libcxx(value) else libstdcxx).split("."):
        value = value[name]
    return value


def is_from_libcxx(value: gdb.Value) -> bool:
    return str(value.type.strip_typedefs().unqualified().name).startswith("std::__1::")


def array_element(array: gdb.Value, index: int) -> gdb.Value:
    return inside(array, "_M_elems", "__elems_")[index]


def elements(vector: gdb.Value) -> Iterator[gdb.Value]:
    first = inside(vector, "_M_impl._M_start", "__begin_")
    return (first[index] for index in range(int(inside(vector, "_M_impl._M_finish", "__end_") - first)))


def tuple_elements(value: gdb.Value) -> Iterator[gdb.Value]:
    fields = value.type.strip_typedefs().fields()
    for field in fields if is_from_libcxx(value) else reversed(fields):
        if field.is_base_class or field.name == "__base_":
            yield from tuple_elements(value[field])
        elif field.name in ("_M_head_impl", "__value_"):
            yield value[field]


def owned(smart_pointer: gdb.Value) -> gdb.Value:
    kind = smart_pointer.type.strip_typedefs().template_argument(0)
    return gdb.Value(word_in(smart_pointer)).cast(kind.pointer()).dereference()


def whole_object(base: gdb.Value, method: str) -> gdb.Value:
    """gdb's own dynamic_type fails on types that name a lambda, so this takes the type of a method's `this`."""
    table = word_at(int(base))
    for slot in range(MOST_VIRTUAL_FUNCTIONS):
        block = gdb.block_for_pc(word_at(table + 8 * slot))
        while block and not block.superblock.is_static:
            block = block.superblock
        if block and block.function and f"::{method}(" in block.function.print_name:
            this = next(symbol for symbol in block if symbol.name == "this")
            return gdb.Value(int(base)).cast(this.type).dereference()
    raise gdb.error("no debug information: compile with -g")


def leaf_stack(leaf: gdb.Value) -> list[str]:
    try:
        return stack_of(whole_object(leaf, "poll"))
    except gdb.error:  # as in the library's own coroutines
        symbol = gdb.execute(f"info symbol {word_at(int(leaf))}", to_string=True)
        awaited = re.search(r"(?:Leaf|Lock)Awaiter<([\w:]+)", symbol)
        return [f"waits for a {awaited[1] if awaited else 'future without debug information'}"]


def coroutine_stack(promise: gdb.Value) -> list[str]:
    root = promise.cast(pointer_to("rouse::detail::Frame"))
    if not root:
        return []
    innermost = frame = root["outer"]
    lines = []
    while True:
        has_begun = not str(frame["stop_"]).endswith("at_start")
        lines.append(f"{function_at(frame['function_'])} at {place(frame['line' if has_begun else 'function_'])}")
        if frame == root:
            break
        frame = frame["outer"]
    return lines[::-1] + (leaf_stack(innermost["leaf"]) if str(innermost["stop_"]).endswith("at_leaf") else [])


def fiber_stack(fiber: gdb.Value) -> list[str]:
    lines = [f"a fiber at {place(fiber['made_at_'])}"]
    if fiber["leaf_"]:
        lines.append(f"{function_at(fiber['waits_at_'])} at {place(fiber['waits_at_'])}")
        # gdb's own gcore gives up on a mapping at its first guard region, and so leaves stacks out.
        with contextlib.suppress(gdb.error):
            lines += leaf_stack(fiber["leaf_"])
    return lines


def branch_stacks(branches: Iterator[gdb.Value]) -> list[str]:
    lines = []
    for stack, count in Counter(tuple(stack_of(branch)) for branch in branches).items():
        if stack:
            lines += ["a branch:" if count == 1 else f"{count} equal branches:", *("  " + line for line in stack)]
    return lines


def made_at(future: gdb.Value) -> str:
    """Where the lock or the channel of a future was made. Most other futures have none of these members."""
    with contextlib.suppress(gdb.error):
        waiting = future["waiting_"]
        primitive = future["owner_"] if plain_name(future.type).endswith("::Acquire") else waiting["primitive"]
        if waiting["waiter"]["is_waiting"] and word_in(primitive["made_at_"]):
            return f", made at {place(primitive['made_at_'])}"
    return ""


def stack_of(future: gdb.Value) -> list[str]:
    kind = future.type.strip_typedefs()
    if kind.code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF):
        return stack_of(future.referenced_value())
    name = plain_name(kind)
    match name.rsplit("::", 1)[-1] if name.startswith("rouse::detail::") else name:
        case "rouse::Task":
            return coroutine_stack(future["root_"])
        case "rouse::Generator::Next":
            return coroutine_stack(future["generator_"]["root_"])
        case "Fiber":
            return fiber_stack(future)
        case "Miscompiled" | "MiscompiledLazy" | "Named" | "ViewsTemporary":
            return stack_of(future[kind.fields()[0]])
        case "BranchOf":
            return [] if future["ended_"] else stack_of(future["future"])
        case "Finally":
            return stack_of(future["body_"]) or stack_of(future["cleanup_"])
        case "Parallel":
            return stack_of(future["forks_"]["object"]["each"]) if str(future["stage_"]).endswith("forked") else []
        case "Scoped":
            return stack_of(future["body_"]) or ["waits for the children of a scope"]
        case "std::optional":
            is_engaged = inside(future, "_M_payload._M_engaged", "__engaged_")
            return stack_of(inside(future, "_M_payload._M_payload._M_value", "__val_")) if is_engaged else []
        case "std::unique_ptr":
            return stack_of(owned(future))
        case "std::tuple":
            return branch_stacks(tuple_elements(future))
        case "std::vector":
            return branch_stacks(elements(future))
        case wrapper if wrapper in INNER:
            return stack_of(future[INNER[wrapper]])
    return [f"waits for a {name}{made_at(future)}"]


def quoted(string: gdb.Value) -> str:
    address, first_word = int(string.address), word_in(string)
    if not is_from_libcxx(string):
        return repr(text_at(first_word, word_at(address + 8)))
    if first_word & 1:  # libc++ keeps a long text on the heap, and a short one behind a byte with its length.
        return repr(text_at(word_at(address + 16), word_at(address + 8)))
    return repr(text_at(address + 1, (first_word & 0xFF) >> 1))


def label(task: gdb.Value, registries: int) -> str:
    text = f"#{int(task['serial']) * registries + int(task['registry']) + 1}"
    if task["is_named"]:
        text += " " + quoted(task["extras_"]["pointer_"]["name"])
    return text


def describe(task: gdb.Value, running: dict[int, int]) -> tuple[str, ...]:
    spawned = f"spawned at {place(task['spawned_at'])}"
    if group := word_in(task["state"]) >> GROUP_SHIFT & 0xFF:
        name = owned(array_element(owned(task["scheduler"]["groups_"])["groups_"], group))["name"]
        spawned = f"in group #{group} {quoted(name)}, {spawned}"
    if int(task) in running:
        return (f"running on worker {running[int(task)]}, {spawned}",)
    try:
        return (spawned, *stack_of(whole_object(task, "poll")["future"]))
    except (gdb.error, RuntimeError) as error:
        return (spawned, f"its stack cannot be read: {error}")


def print_runtime(shared: gdb.Value) -> None:
    remotes = list(elements(shared["remotes_"]))
    print(f"runtime at {int(shared):#x}, with {len(remotes)} worker(s)")
    running = {}
    for index, remote in enumerate(remotes):
        current = word_in(remote["current_poll"]["task_"])
        running[current] = index
        if current & UNREGISTERED:
            spawned_at = place(remote["current_poll"]["spawned_at_"])
            print(f"\na task in its first poll on worker {index}, spawned at {spawned_at}")

    groups: dict[tuple[str, ...], list[str]] = {}
    registries = [*(remote["registry"] for remote in remotes), shared["unpolled_"]]
    for link in (link for registry in registries for link in members(registry["tasks_"])):
        if link["registry"] != CURSOR:
            task = link.cast(pointer_to("rouse::detail::TaskHeader"))
            groups.setdefault(describe(task, running), []).append(label(task, len(registries)))

    for (heading, *stack), labels in sorted(groups.items(), key=lambda group: -len(group[1])):
        shown = ", ".join(labels[:MOST_IDS_SHOWN]) + (", ..." if len(labels) > MOST_IDS_SHOWN else "")
        print(f"\ntask {shown}, {heading}" if len(labels) == 1 else f"\n{len(labels)} tasks ({shown}), {heading}")
        for line in stack:
            print("  " + line)


class Tasks(gdb.Command):  # type: ignore[misc]
    """Print the async stack of each rouse task that has begun. Equal stacks are grouped."""

    def __init__(self) -> None:
        super().__init__("rouse-tasks", gdb.COMMAND_STACK)

    def invoke(self, arguments: str, _from_terminal: bool) -> None:
        if arguments != "--verbose":
            # gdb warns at each look at a type that names a lambda, and only a command's output can be captured.
            output = gdb.execute("rouse-tasks --verbose", to_string=True)
            print(re.sub("warning: RTTI symbol not found.*\n", "", output), end="")
            return
        symbol = gdb.lookup_global_symbol("rouse::detail::live_runtimes")
        if symbol is None:
            raise gdb.GdbError("This program has no rouse in it, or the library's debug information was stripped.")
        runtimes = list(members(array_element(symbol.value(), 0)["list"]))
        if not runtimes:
            print("There is no runtime.")
        for shared in runtimes:
            print_runtime(shared)


Tasks()

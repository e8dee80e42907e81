# From compile_commands.json: the include folders and macros of all files under $group, once each and in order.

def folder: if $group == "programs" then "(benchmarks|examples|tools)" else $group end;
# The models' include path replaces a header of the library, so no other group may get their flags.
def in_group: (.output | test("^\(folder)/")) and ((.file | contains("/models/")) == ($group == "tests/models"));
def words: [.command | scan("'[^']*'|[^ ]+") | ltrimstr("'") | rtrimstr("'")];

reduce (
  .[] | select(in_group) | .directory as $build | words[]
  | select(test("^-(I|isystem|D|fno-access-control)"))
  | if test("^-I[^/]") then "-I\($build)/\(.[2:])" else . end
) as $flag ([]; if index([$flag]) then . else . + [$flag] end)
| .[]

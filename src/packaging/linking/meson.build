# What the library is linked with. The shared library, rouse.pc, the CMake package and `rouse_dep` all take it from here.
fs = import('fs')

# Meson does not tell which file it chose for Boost.Context, so the linker is asked to list its inputs.
inputs = meson.current_build_dir() / 'inputs.d'
assert(
  cpp.links('int main() {}', dependencies: context_dep, args: ['-Xlinker', '--dependency-file=' + inputs]),
  'Boost.Context does not link, or the linker lacks --dependency-file, which came with binutils 2.36',
)
listed = run_command('grep', '--max-count=1', '/libboost_context[^/]*:$', inputs, check: true).stdout()
context_file = listed.strip(':\n').replace('\\ ', ' ')
context_folder = fs.parent(context_file)

# A name without a version also serves a static link, and outlasts an upgrade of Boost. It comes with Boost's development
# package, and Meson is content without that.
stem = fs.name(context_file).split('.')[0]
has_plain_name = fs.exists(context_folder / stem + '.so') or fs.exists(context_folder / stem + '.a')
context_name = has_plain_name ? stem.substring(3) : fs.name(context_file)
context_link_args = [(has_plain_name ? '-l' : '-l:') + context_name]

# The linker and the loader are told of the folder, unless it is one of the compiler's own.
context_rpath = ''
found_unaided = run_command(cpp, '-print-file-name=' + fs.name(context_file), check: true, env: {'LIBRARY_PATH': ''})
if not fs.is_samepath(found_unaided.stdout().strip(), context_file)
  context_rpath = context_folder
  context_link_args = ['-L' + context_folder, '-Wl,-rpath,' + context_rpath] + context_link_args
endif

# For whatever holds the library's code: the shared library, or a program or plugin that links the static one.
# The timer thread never stops, so that code must stay mapped after a dlclose().
private_link_options = ['-Wl,-z,nodelete']
private_link_args = private_link_options + context_link_args

# For every user. A sanitizer's runtime must be in the program itself.
public_link_args = get_option('b_sanitize') == 'none' ? [] : ['-fsanitize=' + get_option('b_sanitize')]

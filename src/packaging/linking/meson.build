# What the library is linked with. The shared library, rouse.pc, the CMake package and `rouse_dep` all take their flags
# from here.
fs = import('fs')

# Meson does not tell which file it chose for Boost.Context, so the linker is asked to list its inputs.
inputs = meson.current_build_dir() / 'inputs.d'
assert(
  cpp.links('int main() {}', dependencies: context_dep, args: ['-Xlinker', '--dependency-file=' + inputs]),
  'Boost.Context does not link, or the linker lacks --dependency-file, which came with binutils 2.36',
)
listed = run_command('grep', '--max-count=1', '/libboost_context[^/]*:$', inputs, check: false)
assert(listed.returncode() == 0, 'The library of Boost.Context was not found: install it, or set BOOST_ROOT')
context_file = listed.stdout().strip(':\n').replace('\\ ', ' ')

# Prefer the name of Boost.Context without a version: unlike the versioned file, it also serves a static link, and
# survives an upgrade of Boost. That name comes with Boost's development package, which Meson does not require, so it
# may be missing.
stem = fs.parent(context_file) / fs.name(context_file).split('.')[0]
plain_file = stem + (fs.exists(stem + '.so') ? '.so' : '.a')
has_plain_name = fs.exists(plain_file)
named_file = has_plain_name ? plain_file : context_file
context_name = has_plain_name ? fs.name(stem).substring(3) : fs.name(context_file)

# The linker and the loader are told of Boost's folder, unless that name leads the compiler to the same file by itself.
# In that case `context_folder` is empty. It is not enough that the compiler searches the folder, since an earlier
# folder may hold another Boost under the same name.
found_unaided = run_command(cpp, '-print-file-name=' + fs.name(named_file), check: true, env: {'LIBRARY_PATH': ''})
context_folder = fs.is_samepath(found_unaided.stdout().strip(), named_file) ? '' : fs.parent(context_file)
context_rpath_args = context_folder == '' ? [] : ['-Wl,-rpath,' + context_folder]

# These flags are for whatever holds the library's code: the shared library, or a program or plugin that links the
# static library. The timer thread never stops, and users' threads run the library's code as they end, so the code must
# stay mapped after a dlclose().
private_link_args = ['-Wl,-z,nodelete']

# These flags are for everything that uses the library. A sanitizer's runtime must be in the program itself.
public_link_args = get_option('b_sanitize') == 'none' ? [] : ['-fsanitize=' + get_option('b_sanitize')]

# A folder that holds an optional library adds its description here, and ../meson.build builds and packages it.
optional_libraries = []

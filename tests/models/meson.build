if not cpp.has_header('relacy/relacy.hpp', required: wanted)
  subdir_done()
endif

# The harness comes first, so that its atomics.hpp and tuning.hpp hide the library's.
model_includes = [include_directories('harness'), public_includes, private_includes]
# Relacy replaces only the unsized operator delete, and its fibers use a longjmp that fortified builds refuse.
model_args = ['-fno-sized-deallocation', '-U_FORTIFY_SOURCE', '-UROUSE_CHAOS', '-DROUSE_ASSERTIONS']

harness_lib = static_library(
  'model_harness',
  'harness/relacy.cpp',
  include_directories: model_includes,
  cpp_args: model_args,
  override_options: 'optimization=2',
)

foreach model : [
  'asio_strand',
  'fork_deque',
  'job_queue',
  'local_queue',
  'monitor_switch',
  'parker',
  'parking',
  'readiness',
  'reports',
  'sync',
  'sync_fast_paths',
  'task_state',
  'timer_parker',
]
  program = executable(
    model + '_model',
    model + '.cpp',
    include_directories: model_includes,
    # A model may start from a private state that is out of reach, such as an index that is about to wrap.
    cpp_args: [model_args, '-fno-access-control'],
    link_with: harness_lib,
    override_options: 'optimization=1',
  )
  test(model, program, suite: 'models', timeout: 300)
endforeach

# Distributions put moodycamel's header in different folders. The pkg-config file must not name it: users never see it.
queue_header = ''
foreach folder : ['concurrentqueue/', 'concurrentqueue/moodycamel/', 'moodycamel/', '']
  if queue_header == '' and cpp.has_header(folder + 'concurrentqueue.h')
    queue_header = folder + 'concurrentqueue.h'
  endif
endforeach
if queue_header == ''
  error('moodycamel ConcurrentQueue was not found: install libconcurrentqueue-dev, or your system\'s equivalent')
endif

threads_dep = dependency('threads')
context_dep = dependency('boost', modules: 'context', version: '>=1.74', include_type: 'system')
json_dep = dependency('nlohmann_json', include_type: 'system')
public_includes = include_directories('../include')
private_includes = include_directories('.')
is_pic = get_option('b_staticpic') or get_option('default_library') != 'static'

debuggers_lib = static_library(
  'debuggers',
  'observe/debuggers.cpp',
  include_directories: [public_includes, private_includes],
  cpp_args: ['-g2', cpp.first_supported_argument('-femit-class-debug-always', '-fstandalone-debug')],
  pic: is_pic,
  build_by_default: false,
)

subdir('io/file')
subdir('io/process')
subdir('streams')
subdir('overload')
subdir('framing')
subdir('sim')

# Each batch is compiled as one file. They are fixed, so that a new file does not change what is inlined in the others.
batches = {
  'core': [
    'thread/thread_context.cpp',
    'core/assertion.cpp',
    'core/atomics.cpp',
    'thread/block_on.cpp',
    'thread/blocking_region.cpp',
    'core/chaos.cpp',
    'thread/drain_guard.cpp',
    'core/errors.cpp',
    'thread/exit.cpp',
    'thread/kernel_files.cpp',
    'thread/per_process.cpp',
    'thread/random.cpp',
    'thread/shards.cpp',
    'thread/thread_settings.cpp',
    'thread/threads.cpp',
    'core/waker.cpp',
    'coro/arena.cpp',
    'coro/frame.cpp',
    'coro/pool.cpp',
    'fiber/fiber.cpp',
    'fiber/stack.cpp',
    'fiber/stack_copy.cpp',
    'fiber/stack_pool.cpp',
  ],
  'flow': [
    'flow/branch.cpp',
    'flow/join.cpp',
    'flow/select.cpp',
    'flow/shield.cpp',
    'flow/child_set.cpp',
    'flow/callback.cpp',
    'flow/drain.cpp',
    'flow/future_set.cpp',
    'flow/fork.cpp',
    'flow/from_awaitable.cpp',
    'flow/parallel_for.cpp',
    'flow/scope.cpp',
    'flow/task_local.cpp',
    'flow/task_set.cpp',
    'flow/to_awaitable.cpp',
  ],
  'file': file_sources,
  'io': [
    'io/address.cpp',
    'io/adoption.cpp',
    'io/async_fd.cpp',
    'io/buffered_reader.cpp',
    'io/buffered_writer.cpp',
    'io/byte_stream.cpp',
    'io/copy.cpp',
    'io/endpoint.cpp',
    'io/handle.cpp',
    'io/reactor.cpp',
    'io/signals.cpp',
    'io/stream.cpp',
    'io/stream_buf.cpp',
    'io/stream_errors.cpp',
    'io/system_descriptor.cpp',
    'io/system_network.cpp',
    'io/tcp.cpp',
    'io/tcp_reader.cpp',
  ],
  # These would use up g++'s allowance for inlining in the batch above, which has the paths of read and write.
  'io-extras': [
    'io/datagram.cpp',
    'io/fd_passing.cpp',
    'io/happy_eyeballs.cpp',
    'io/multicast.cpp',
    'io/socket.cpp',
    'io/udp.cpp',
    'io/unix.cpp',
  ],
  'observe': [
    'observe/dump_builder.cpp',
    'observe/json.cpp',
    'task/late_scheduler.cpp',
    'observe/prometheus.cpp',
    'observe/runtime_dump.cpp',
    'observe/short_names.cpp',
    'observe/stack_table.cpp',
    'observe/text.cpp',
    'observe/wait_graph.cpp',
    'fiber/spare_stacks.cpp',
    'local/local_runtime.cpp',
    'local/local_scheduler.cpp',
    'local/waiting.cpp',
  ],
  'process': process_sources,
  'runtime': [
    'runtime/blocking_job.cpp',
    'runtime/blocking_pool.cpp',
    'runtime/cpu_count.cpp',
    'task/group_table.cpp',
    'core/hidden_from_tsan.cpp',
    'scheduler/injection_queue.cpp',
    'observe/scheduler_metrics.cpp',
    'observe/inspection.cpp',
    'runtime/quiescence.cpp',
    'runtime/basic_runtime.cpp',
    'runtime/runtime.cpp',
    'runtime/runtime_state.cpp',
    'task/scheduler.cpp',
    'task/spawn.cpp',
    'task/spawn_site.cpp',
    'observe/stall_reporter.cpp',
    'observe/tracer.cpp',
    'task/unhandled.cpp',
    'task/yield_if_due.cpp',
    'scheduler/monitor.cpp',
    'runtime/worker.cpp',
    'runtime/worker_pool.cpp',
  ],
  'scheduler': [
    'probe/probe.cpp',
    'task/registry.cpp',
    'scheduler/search.cpp',
    'task/task_header.cpp',
    'scheduler/core.cpp',
    'scheduler/tick.cpp',
    'scheduler/shared.cpp',
  ],
  'sim': sim_sources,
  'sync': [
    'sync/barrier.cpp',
    'sync/channel_state.cpp',
    'sync/event.cpp',
    'sync/broadcast_ring.cpp',
    'sync/latch.cpp',
    'sync/locked.cpp',
    'sync/message_queue.cpp',
    'sync/notify.cpp',
    'sync/oneshot_state.cpp',
    'sync/permits.cpp',
    'sync/permit_pool.cpp',
    'sync/rw_lock_state.cpp',
    'sync/semaphore.cpp',
    'sync/weighted_wait_list.cpp',
    'sync/wait_list.cpp',
    'time/deadline.cpp',
    'time/interval.cpp',
    'time/sleep.cpp',
    'time/timer_shard.cpp',
    'time/timer_thread.cpp',
    'time/wheel.cpp',
  ],
  # These are built on the public API alone.
  'toolkit': [streams_sources, overload_sources, framing_sources],
}

# The sources are not the installed library's own, because Meson would copy the flags of their dependencies into rouse.pc.
objects = [debuggers_lib.extract_all_objects(recursive: false)]
foreach name, sources : batches
  # The other batches are the same with liburing and without, so a compiler cache can share them.
  feature_args = name in ['file', 'runtime'] ? uring_args : []
  # Otherwise the speed of the loop that runs tasks varies by 5% with the address that the linker gives it.
  alignment_args = name == 'scheduler' ? ['-falign-functions=64'] : []
  objects += static_library(
    'rouse-' + name,
    sources,
    include_directories: [public_includes, private_includes],
    cpp_args: [
      '-fno-semantic-interposition',
      '-DROUSE_QUEUE_HEADER=<@0@>'.format(queue_header),
      feature_args,
      alignment_args,
    ],
    dependencies: [threads_dep, context_dep, json_dep, uring_dep],
    override_options: ['unity=on', 'unity_size=100'],
    pic: is_pic,
    build_by_default: false,
  ).extract_all_objects(recursive: false)
endforeach

subdir('packaging/linking')

rouse_lib = library(
  'rouse',
  objects: objects,
  include_directories: public_includes,  # for rouse-uninstalled.pc
  link_language: 'cpp',
  link_args: [private_link_args, context_file],
  build_rpath: context_folder,
  install_rpath: context_folder,
  dependencies: [threads_dep, uring_dep],
  version: meson.project_version(),
  soversion: soversion,
  install: true,
)

static_link_args = [private_link_args, context_file, context_rpath_args]
rouse_dep = declare_dependency(
  link_with: rouse_lib,
  link_args: [public_link_args, get_option('default_library') == 'shared' ? [] : static_link_args],
  include_directories: public_includes,
  dependencies: threads_dep,
)
# For tests and benchmarks that reach into src/.
rouse_internal_dep = declare_dependency(dependencies: rouse_dep, include_directories: private_includes)

subdir('curl')
subdir('tls')
subdir('packaging')

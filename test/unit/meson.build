cmocka = dependency('cmocka')

support = declare_dependency(
  link_with: static_library('unit-support', 'support.c', dependencies: [core, cmocka]),
  dependencies: [core, cmocka],
)

# The simulation defines what the operator calls in place of these.
simulated = [
  'client_run_all',
  'client_send',
  'clock_steady_ms',
  'clock_wall_ms',
  'controller_start',
  'jitter_ms',
  'log_write',
  'pool_submit',
  'restore_report',
  'transport_close_after',
  'transport_last_outage_ms',
  'transport_note_restore',
  'transport_reach',
  'transport_restore_count',
  'usleep',
  'watcher_free',
  'watcher_new',
  'watcher_note_version',
  'workqueue_add_after',
]
wraps = []
foreach name : simulated
  wraps += '-Wl,--wrap=' + name
endforeach

simulation = static_library(
  'simulation',
  'simulation/api.c',
  'simulation/api_request.c',
  'simulation/backup.c',
  'simulation/catalog.c',
  'simulation/cluster.c',
  'simulation/connection.c',
  'simulation/events.c',
  'simulation/faults.c',
  'simulation/fields.c',
  'simulation/process.c',
  'simulation/properties.c',
  'simulation/user.c',
  'simulation/watch.c',
  'simulation/world.c',
  'simulation/writes.c',
  dependencies: support,
)
foreach name : ['test_fault_matrix', 'test_properties']
  executable(name, name + '.c', link_whole: simulation, link_args: wraps, dependencies: support)
endforeach

topics = [
  'actions',
  'api_error',
  'builder',
  'fields',
  'health',
  'history',
  'json',
  'pointer',
  'sharing',
  'storage',
  'text',
  'window',
  'workqueue',
]
foreach topic : topics
  executable('test_' + topic, 'test_' + topic + '.c', dependencies: support)
endforeach
executable('test_render', 'test_render.c', dependencies: [support, render])

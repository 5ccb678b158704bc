cmocka = dependency('cmocka')

support = declare_dependency(
  link_with: static_library('unit-support', 'support.c', dependencies: [core, cmocka]),
  dependencies: [core, cmocka],
)

simulation = files(
  'simulation/catalog.c',
  'simulation/cluster.c',
  'simulation/driver.c',
  'simulation/events.c',
  'simulation/properties.c',
  'simulation/watch.c',
  'simulation/world.c',
)
executable('test_properties', 'test_properties.c', simulation, dependencies: support)

topics = [
  'actions',
  'api_error',
  'builder',
  'fields',
  'health',
  'history',
  'json',
  'pointer',
  'storage',
  'text',
  'workqueue',
]
foreach topic : topics
  executable('test_' + topic, 'test_' + topic + '.c', dependencies: support)
endforeach
executable('test_render', 'test_render.c', dependencies: [support, render])

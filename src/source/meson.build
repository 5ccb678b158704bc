sources = files(
  'assemble.c',
  'build.c',
  'freshness.c',
  'local.c',
  'resolve.c',
  'source.c',
  'tasks.c',
)

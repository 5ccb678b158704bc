sources = files(
  'assemble.c',
  'build.c',
  'freshness.c',
  'resolve.c',
  'source.c',
  'tasks.c',
)

sources = files(
  'spec.c',
)

sources = files(
  'apply.c',
  'explain.c',
  'inspect.c',
  'operation.c',
  'outcome.c',
  'ownership.c',
  'probe.c',
  'remedy.c',
  'yield.c',
)

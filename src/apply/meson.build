sources = files(
  'apply.c',
  'correct.c',
  'explain.c',
  'inspect.c',
  'operation.c',
  'outcome.c',
  'ownership.c',
  'probe.c',
  'rehearsal.c',
  'remedy.c',
  'send.c',
  'yield.c',
)

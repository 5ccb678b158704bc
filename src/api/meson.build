sources = files(
  'conditions.c',
  'event.c',
  'reason.c',
  'spec.c',
)

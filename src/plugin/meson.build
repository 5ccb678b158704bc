sources = files(
  'apply.c',
  'commands.c',
  'complete.c',
  'controls.c',
  'diff.c',
  'follow.c',
  'invocation.c',
  'outcome.c',
  'outline.c',
  'screen.c',
  'session.c',
)

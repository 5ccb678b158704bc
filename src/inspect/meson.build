sources = files(
  'diff.c',
  'tree.c',
  'view.c',
)

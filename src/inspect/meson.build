sources = files(
  'bundle.c',
  'diff.c',
  'tree.c',
  'view.c',
)

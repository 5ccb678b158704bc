sources = files(
  'view.c',
)

sources = files(
  'cache.c',
  'child.c',
  'dispatch.c',
  'message.c',
  'nats.c',
  'transfer.c',
)

sources = files(
  'controller.c',
  'limiter.c',
  'owned.c',
  'pool.c',
  'schedule.c',
  'server.c',
  'workqueue.c',
)

sources = files(
  'controller.c',
  'fair_queue.c',
  'limiter.c',
  'owned.c',
  'pool.c',
  'schedule.c',
  'server.c',
  'workqueue.c',
)

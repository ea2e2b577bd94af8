# Minutes, as in the real cloud. Skip ahead with `hypercompute emulator advance 5m`.
durations:
  node_create: 4m
  node_update: 10s
  node_start: 2m
  node_stop: 2m
  node_delete: 3m
  stock_out: 45s
  queue_create: 12m
  queue_delete: 4m
  group_create: 7m
  group_delete: 1m
  cluster_create: 20m
  cluster_update: 5m
  cluster_delete: 10m
  maintenance: 1h
  report_faulty: 11m
  host_repair: 3d
creates_per_minute: 90

# Every key that release 0.1 reads, each with a value other than its default.
durations:
  {node_create: 11, node_update: 12, node_start: 13, node_stop: 14, node_delete: 15, stock_out: 16, queue_create: 17,
   queue_delete: 18, policy: 19, template: 20, group_create: 21, group_update: 22, group_delete: 23,
   cluster_create: 1h30m, cluster_update: 25s, cluster_delete: 500ms}
zones:
  us-east5-b: {capacity: 64, quota: 32, stocked_out: true, not_offered: [v5p], closed: true, unreachable: true}
only_listed_zones: true
reservations:
  - {name: training-q3, zone: us-east5-a, chips: 256}
creates_per_minute: 90
page_size: 7
longest_wait: 1m
vm_errors:
  - {group: ironwood, code: PERMISSIONS_ERROR, message: The service account cannot be used.}
faults:
  - {kind: lose-reply, method: POST, path: /nodes$, times: null, skip: 2, message: Gone.}
  - {kind: reset}
  - {kind: hang}
  - {kind: 429}
  - {kind: 403-rate-limit}
  - {kind: 500}
  - {kind: 502}
  - {kind: 503}
  - {kind: 504}
  - {kind: permission}
  - {kind: bad-request}
  - {kind: operation-stays-open}
  - {kind: operation-fails}
  - {kind: operation-fails-and-object-goes}
  - {kind: forget-operation}
slice_accepts_template: false
slice_accepts_patch: false
gpu_topology_status: true
topology_mode_echoed: true
in_use_fails_in_operation: true
failed_cluster_readable: true
cluster_fills_defaults: false
force_delete_while_provisioning: true
delete_while_creating: true
update_while_stopped: false
queue_visible_after: 30s
list_denied: true
list_all_zones: false

# A stockout in one zone, a small quota in the next, a lost response and transient errors.
zones:
  us-east5-b:
    stocked_out: true
  us-east5-a:
    quota: 8
  us-east1-d:
    capacity: 64
faults:
  - kind: lose-reply
    method: POST
    path: /nodes$
  - kind: 503
    times: 3

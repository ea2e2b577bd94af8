# One zone is empty, the next has a small quota, and the API is unwell.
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

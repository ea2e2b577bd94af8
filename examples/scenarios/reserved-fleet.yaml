# Two zones and no others. Only the reservation has chips in the first.
only_listed_zones: true
zones:
  us-east5-a:
    capacity: 0
  us-central1-b:
    quota: 256
    not_offered: [v5p, v6e]
reservations:
  - name: training-q3
    zone: us-east5-a
    chips: 256

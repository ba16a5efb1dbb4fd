groups:
  - name: steadq
    rules:
      - alert: SteadQNoWorkers
        expr: steadq_ready_objects > 0 and steadq_workers == 0 and steadq_paused == 0
        for: 10m
        annotations:
          summary: "{{ $labels.queue }} has ready jobs and no worker"
      - alert: SteadQUnreadable
        expr: steadq_up == 0
        for: 5m
        annotations:
          summary: "{{ $labels.queue }} cannot be read"
      - alert: SteadQStuck
        expr: steadq_ready_objects > 0 and steadq_workers > 0 and steadq_paused == 0 and increase(steadq_claims_total[15m]) == 0
        for: 5m
        annotations:
          summary: "The workers of {{ $labels.queue }} take no jobs"
      - alert: SteadQFallingBehind
        expr: steadq_queue_time_ewma_seconds > 900 and steadq_ready_objects > 0
        for: 15m
        annotations:
          summary: "Jobs in {{ $labels.queue }} wait over 15 minutes"
      - alert: SteadQJobsDying
        expr: increase(steadq_buries_total[15m]) > 0
        annotations:
          summary: "Jobs have died in {{ $labels.queue }}"
      - alert: SteadQDamagedFiles
        expr: steadq_quarantine_objects > 0
        annotations:
          summary: "{{ $labels.queue }} has quarantined files"
      - alert: SteadQLowSpace
        expr: steadq_free_bytes < 1e9 or (steadq_free_inodes >= 0 < 10000)
        for: 5m
        annotations:
          summary: "The filesystem of {{ $labels.queue }} is nearly full"

# Prometheus rules for SteadQ. `promtool test rules alerts_test.yml` tests each of them.
# A lone queue in a textfile has no queue label, so a summary then names its machine.
groups:
  - name: steadq
    rules:
      # Without these three, every other rule would fall silent with its metrics.
      - alert: SteadQExporterGone
        expr: up{job="steadq"} == 0 or (absent(steadq_up) unless on () up{job="steadq"} == 0)
        for: 5m
        annotations:
          summary: 'No SteadQ metrics come from {{ or $labels.instance "any machine" }}'
      - alert: SteadQTextfileStale
        expr: time() - node_textfile_mtime_seconds{file=~".*steadq.*"} > 600
        annotations:
          summary: '{{ $labels.file }} on {{ $labels.instance }} has not been written for 10 minutes'
      - alert: SteadQUnreadable
        expr: steadq_up == 0
        for: 5m
        annotations:
          summary: '{{ or $labels.queue (print "The queue on " $labels.instance) }} cannot be read'

      # These follow the status that `steadq health` prints, and that command gives the reason.
      - alert: SteadQDamagedFiles
        expr: steadq_health{status="damaged"} == 1
        annotations:
          summary: '{{ or $labels.queue (print "The queue on " $labels.instance) }} has quarantined files'
      - alert: SteadQStuck
        expr: steadq_health{status="stuck"} == 1
        for: 5m
        annotations:
          summary: '{{ or $labels.queue (print "The queue on " $labels.instance) }} has jobs that will not run'
      - alert: SteadQNoWorkers
        expr: steadq_health{status="no_worker"} == 1
        for: 10m
        annotations:
          summary: '{{ or $labels.queue (print "The queue on " $labels.instance) }} has work and no worker'
      - alert: SteadQFailing
        expr: steadq_health{status="failing"} == 1
        for: 2m
        annotations:
          summary: '{{ or $labels.queue (print "The queue on " $labels.instance) }} fails most of its jobs'
      - alert: SteadQFallingBehind # a lull does not start the count again
        expr: avg_over_time(steadq_health{status="behind"}[10m]) > 0.7
        for: 10m
        annotations:
          summary: '{{ or $labels.queue (print "The queue on " $labels.instance) }} has a growing backlog'
      - alert: SteadQLeftPaused
        expr: steadq_health{status="paused"} == 1 and ignoring (status) steadq_ready_objects > 0
        for: 1h
        annotations:
          summary: '{{ or $labels.queue (print "The queue on " $labels.instance) }} is still paused, and jobs wait'

      - alert: SteadQJobsDying # any at all; drop it where a few deaths are normal
        expr: increase(steadq_buries_total[15m]) > 0
        annotations:
          summary: '{{ or $labels.queue (print "The queue on " $labels.instance) }} has had jobs die'
      - alert: SteadQLowSpace # a filesystem with no limit, such as ramfs, has size 0
        expr: >-
          (steadq_free_bytes < 1e9 unless steadq_free_bytes >= 0.1 * steadq_filesystem_bytes)
          or (steadq_free_inodes >= 0 < 10000)
        for: 5m
        annotations:
          summary: '{{ or $labels.queue (print "The queue on " $labels.instance) }} is on a nearly full filesystem'

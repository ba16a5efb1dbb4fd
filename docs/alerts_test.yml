# Run with `promtool test rules alerts_test.yml`. Series have one value a minute.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: an exporter that stops answering
    interval: 1m
    input_series:
      - {series: 'up{job="steadq", instance="h:9577"}', values: 1x9 0x20}
      - {series: 'steadq_up{queue="q"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: SteadQExporterGone, eval_time: 9m, exp_alerts: []}
      - alertname: SteadQExporterGone
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: steadq, instance: "h:9577"}
            exp_annotations: {summary: "No SteadQ metrics come from h:9577"}

  - name: metrics that vanish under any other job name
    interval: 1m
    input_series:
      - {series: 'steadq_up{job="node"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: SteadQExporterGone, eval_time: 9m, exp_alerts: []}
      - alertname: SteadQExporterGone
        eval_time: 16m
        exp_alerts:
          - exp_labels: {}
            exp_annotations: {summary: No SteadQ metrics come from any machine}

  - name: a textfile that is no longer written
    interval: 1m
    input_series:
      - {series: 'node_textfile_mtime_seconds{file="steadq.prom", instance="h"}', values: 0+60x10 600x20}
      - {series: 'node_textfile_mtime_seconds{file="other.prom", instance="h"}', values: 0x30}
    alert_rule_test:
      - {alertname: SteadQTextfileStale, eval_time: 19m, exp_alerts: []}
      - alertname: SteadQTextfileStale
        eval_time: 21m
        exp_alerts:
          - exp_labels: {file: steadq.prom, instance: h}
            exp_annotations: {summary: steadq.prom on h has not been written for 10 minutes}

  - name: a queue that cannot be read
    interval: 1m
    input_series:
      - {series: 'steadq_up{queue="q"}', values: 1x9 0x20}
      - {series: 'steadq_up{instance="h"}', values: 1x9 0x20}
    alert_rule_test:
      - {alertname: SteadQUnreadable, eval_time: 12m, exp_alerts: []}
      - alertname: SteadQUnreadable
        eval_time: 16m
        exp_alerts:
          - exp_labels: {queue: q}
            exp_annotations: {summary: q cannot be read}
          - exp_labels: {instance: h}
            exp_annotations: {summary: The queue on h cannot be read}

  - name: damaged files
    interval: 1m
    input_series:
      - {series: 'steadq_health{queue="q", status="damaged"}', values: 0x9 1x20}
      - {series: 'steadq_health{instance="h", status="damaged"}', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: SteadQDamagedFiles, eval_time: 9m, exp_alerts: []}
      - alertname: SteadQDamagedFiles
        eval_time: 10m
        exp_alerts:
          - exp_labels: {queue: q, status: damaged}
            exp_annotations: {summary: q has quarantined files}
          - exp_labels: {instance: h, status: damaged}
            exp_annotations: {summary: The queue on h has quarantined files}

  - name: a stuck queue
    interval: 1m
    input_series:
      - {series: 'steadq_health{queue="q", status="stuck"}', values: 0x9 1x20}
      - {series: 'steadq_health{instance="h", status="stuck"}', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: SteadQStuck, eval_time: 14m, exp_alerts: []}
      - alertname: SteadQStuck
        eval_time: 15m
        exp_alerts:
          - exp_labels: {queue: q, status: stuck}
            exp_annotations: {summary: q has jobs that will not run}
          - exp_labels: {instance: h, status: stuck}
            exp_annotations: {summary: The queue on h has jobs that will not run}

  - name: no worker
    interval: 1m
    input_series:
      - {series: 'steadq_health{queue="q", status="no_worker"}', values: 0x9 1x20}
      - {series: 'steadq_health{instance="h", status="no_worker"}', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: SteadQNoWorkers, eval_time: 19m, exp_alerts: []}
      - alertname: SteadQNoWorkers
        eval_time: 20m
        exp_alerts:
          - exp_labels: {queue: q, status: no_worker}
            exp_annotations: {summary: q has work and no worker}
          - exp_labels: {instance: h, status: no_worker}
            exp_annotations: {summary: The queue on h has work and no worker}

  - name: a failing queue
    interval: 1m
    input_series:
      - {series: 'steadq_health{queue="q", status="failing"}', values: 0x9 1x20}
      - {series: 'steadq_health{instance="h", status="failing"}', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: SteadQFailing, eval_time: 11m, exp_alerts: []}
      - alertname: SteadQFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {queue: q, status: failing}
            exp_annotations: {summary: q fails most of its jobs}
          - exp_labels: {instance: h, status: failing}
            exp_annotations: {summary: The queue on h fails most of its jobs}

  - name: workers that are all busy with long jobs
    interval: 1m
    input_series:
      - {series: 'steadq_health{queue="q", status="ok"}', values: 1x60}
      - {series: 'steadq_health{queue="q", status="stuck"}', values: 0x60}
      - {series: 'steadq_ready_objects{queue="q"}', values: 5x60}
      - {series: 'steadq_claims_total{queue="q"}', values: 4x60}
    alert_rule_test:
      - {alertname: SteadQStuck, eval_time: 60m, exp_alerts: []}

  - name: a backlog that grows, with a lull, and one that only had a burst
    interval: 1m
    input_series:
      - {series: 'steadq_health{queue="q", status="behind"}', values: 0x9 1x11 0 1x20}
      - {series: 'steadq_health{instance="h", status="behind"}', values: 0x9 1x11 0 1x20}
      - {series: 'steadq_health{queue="burst", status="behind"}', values: 0x19 1x4 0x20}
    alert_rule_test:
      - {alertname: SteadQFallingBehind, eval_time: 20m, exp_alerts: []}
      - alertname: SteadQFallingBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {queue: q, status: behind}
            exp_annotations: {summary: q has a growing backlog}
          - exp_labels: {instance: h, status: behind}
            exp_annotations: {summary: The queue on h has a growing backlog}

  - name: a pause that was forgotten
    interval: 1m
    input_series:
      - {series: 'steadq_health{queue="q", status="paused"}', values: 1x70}
      - {series: 'steadq_health{instance="h", status="paused"}', values: 1x70}
      - {series: 'steadq_ready_objects{queue="q"}', values: 3x70}
      - {series: 'steadq_ready_objects{instance="h"}', values: 3x70}
      - {series: 'steadq_health{queue="empty", status="paused"}', values: 1x70}
      - {series: 'steadq_ready_objects{queue="empty"}', values: 0x70}
    alert_rule_test:
      - {alertname: SteadQLeftPaused, eval_time: 59m, exp_alerts: []}
      - alertname: SteadQLeftPaused
        eval_time: 60m
        exp_alerts:
          - exp_labels: {queue: q, status: paused}
            exp_annotations: {summary: "q is still paused, and jobs wait"}
          - exp_labels: {instance: h, status: paused}
            exp_annotations: {summary: "The queue on h is still paused, and jobs wait"}

  - name: a job that dies
    interval: 1m
    input_series:
      - {series: 'steadq_buries_total{queue="q"}', values: 7x9 8x30}
      - {series: 'steadq_buries_total{instance="h"}', values: 7x9 8x30}
    alert_rule_test:
      - {alertname: SteadQJobsDying, eval_time: 9m, exp_alerts: []}
      - alertname: SteadQJobsDying
        eval_time: 10m
        exp_alerts:
          - exp_labels: {queue: q}
            exp_annotations: {summary: q has had jobs die}
          - exp_labels: {instance: h}
            exp_annotations: {summary: The queue on h has had jobs die}
      - {alertname: SteadQJobsDying, eval_time: 30m, exp_alerts: []}

  - name: filesystems that are full, and some that only seem so
    interval: 1m
    input_series:
      - {series: 'steadq_free_bytes{queue="q"}', values: "500000000+0x9"}
      - {series: 'steadq_filesystem_bytes{queue="q"}', values: "100000000000+0x9"}
      - {series: 'steadq_free_inodes{queue="q"}', values: "1000000+0x9"}
      - {series: 'steadq_free_bytes{instance="h"}', values: "50000000000+0x9"}
      - {series: 'steadq_filesystem_bytes{instance="h"}', values: "100000000000+0x9"}
      - {series: 'steadq_free_inodes{instance="h"}', values: "50+0x9"}
      - {series: 'steadq_free_bytes{queue="btrfs"}', values: "0+0x9"}
      - {series: 'steadq_filesystem_bytes{queue="btrfs"}', values: "100000000000+0x9"}
      - {series: 'steadq_free_inodes{queue="btrfs"}', values: "-1+0x9"}
      - {series: 'steadq_free_bytes{queue="ramfs"}', values: "0+0x9"}
      - {series: 'steadq_filesystem_bytes{queue="ramfs"}', values: "0+0x9"}
      - {series: 'steadq_free_inodes{queue="ramfs"}', values: "-1+0x9"}
      - {series: 'steadq_free_bytes{queue="small"}', values: "400000000+0x9"}
      - {series: 'steadq_filesystem_bytes{queue="small"}', values: "500000000+0x9"}
      - {series: 'steadq_free_inodes{queue="small"}', values: "100000+0x9"}
    alert_rule_test:
      - {alertname: SteadQLowSpace, eval_time: 4m, exp_alerts: []}
      - alertname: SteadQLowSpace
        eval_time: 5m
        exp_alerts:
          - exp_labels: {queue: q}
            exp_annotations: {summary: q is on a nearly full filesystem}
          - exp_labels: {instance: h}
            exp_annotations: {summary: The queue on h is on a nearly full filesystem}
          - exp_labels: {queue: btrfs}
            exp_annotations: {summary: btrfs is on a nearly full filesystem}

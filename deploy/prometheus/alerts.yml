# Example alerts. docs/reference/metrics.md explains the metrics. Suit the thresholds to your site.
groups:
  - name: gpudesk
    rules:
      - alert: GpudeskDown
        expr: up{job=~"gpudesk-(hub|portal)"} == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} does not answer. Running notebooks go on."
          description: Look at the logs of that service and of the proxy, then run `gpudesk doctor`.
      - alert: GpudeskUnhealthy
        expr: gpudesk_healthy{check=~"database|worker"} == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "gpudesk's {{ $labels.check }} is down, so courses and extensions stand still."
          description: Look at the worker's log, then run `gpudesk doctor`.
      - alert: GpudeskFreeIpaSilent
        expr: gpudesk_healthy{check="freeipa"} == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "FreeIPA does not answer gpudesk. Nobody can log in or start a notebook."
          description: Run `gpudesk doctor`.
      - alert: GpudeskSlurmSilent
        expr: max(gpudesk_snapshot_age_seconds) > 120
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Slurm has not answered for {{ $value | humanizeDuration }}. No notebook can start."
          description: Run `scontrol ping` and `gpudesk doctor`.
      - alert: GpudeskNodeOutOfService
        expr: gpudesk_node_in_service == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} is down or drained."
          description: "`sinfo -R` gives the reason."
      - alert: GpudeskNotebooksFail
        expr: sum(increase(gpudesk_notebooks_ended_total{reason=~"failed-to-start|crashed"}[30m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: Several notebooks have crashed or failed to start within 30 minutes.
          description: The hub's log names the users. Run `gpudesk doctor --as USER`.
      - alert: GpudeskSlowStarts
        expr: histogram_quantile(0.5, sum by (le) (rate(gpudesk_notebook_start_seconds_bucket[1h]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Half of all notebooks take over a minute to answer once their job runs.
          description: Check the file server that holds the homes and gpudesk's Python.
      - alert: GpudeskLongWait
        expr: gpudesk_notebook_longest_wait_seconds > 2 * 3600
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "A notebook has waited for {{ $value | humanizeDuration }}."
          description: "`squeue` gives the reason."
      - alert: GpudeskIdleWhileOthersWait
        # Only notebooks report their load. Leave this out where batch jobs hold most GPUs.
        expr: >-
          sum(gpudesk_gpus_busy) < 0.25 * sum(gpudesk_gpus_allocated)
          and sum(gpudesk_queue_length{model!="none"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Jobs wait while most allocated GPUs do nothing.
          description: Shorten the times under [idle] in the site file, or offer shared GPUs.

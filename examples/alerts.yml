# Prometheus rules for the files of --metrics-file.
groups:
  - name: flatload
    rules:
      - alert: FlatloadFailed
        expr: flatload_exit_code != 0 or flatload_hook_failed == 1
      - alert: FlatloadHasNotSucceeded
        expr: time() - flatload_last_success_timestamp_seconds{command="run"} > 26 * 3600
      - alert: FlatloadIsNotReporting
        expr: absent(flatload_last_success_timestamp_seconds{command="run"})
        for: 1h
      - alert: FlatloadRejectedRows
        expr: flatload_rows{state="rejected"} > 0

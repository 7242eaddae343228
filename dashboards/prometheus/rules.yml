# What is significant is decided by hetbench gate, which has the rounds. These rules only pass its verdicts on.
groups:
  - name: hetbench
    rules:
      - alert: HetbenchRegression
        expr: hetbench_gate_cases{verdict="regression"} > 0
        labels:
          severity: critical
        annotations:
          summary: "The {{ $labels.form }} gate on {{ $labels.host }} found regressions: {{ $value }}"

      - alert: HetbenchBudgetBroken
        expr: hetbench_gate_cases{verdict="over_budget"} > 0
        labels:
          severity: critical
        annotations:
          summary: "Figures over budget on {{ $labels.host }}: {{ $value }}"

      # A case that the candidate lacks has no series of its own, so HetbenchCaseFailed cannot see it.
      - alert: HetbenchGateFailed
        expr: hetbench_gate_cases{verdict="failed"} > 0
        labels:
          severity: critical
        annotations:
          summary: "The {{ $labels.form }} gate on {{ $labels.host }} found cases failed or missing: {{ $value }}"

      - alert: HetbenchRuleBroken
        expr: sum by (host, via) (hetbench_validation_checks{verdict="fail"}) > 0
        labels:
          severity: critical
        annotations:
          summary: "Checks that {{ $labels.via }} failed on {{ $labels.host }}: {{ $value }}"

      - alert: HetbenchCaseFailed
        expr: sum by (host, via) (hetbench_case_failed) > 0
        labels:
          severity: warning
        annotations:
          summary: "Cases of {{ $labels.via }} that failed on {{ $labels.host }}: {{ $value }}"

      - alert: HetbenchResultsStale
        expr: time() - max by (host) (hetbench_run_timestamp_seconds) > 2 * 24 * 3600
        labels:
          severity: warning
        annotations:
          summary: "Nothing has been measured on {{ $labels.host }} for over two days"

      # Results that vanish, as when a Pushgateway restarts, would otherwise never grow stale.
      - alert: HetbenchResultsMissing
        expr: absent(hetbench_run_timestamp_seconds)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "Prometheus has had no results from hetbench for an hour"

      - alert: HetbenchFileUnreadable
        expr: hetbench_served_files{state="unreadable"} > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Files that hetbench serve cannot read, and names in its log: {{ $value }}"

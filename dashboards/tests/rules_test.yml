# promtool test rules rules_test.yml
rule_files:
  - ../prometheus/rules.yml

tests:
  - name: a regression fires until a later gate has none, and doubt does not
    interval: 1m
    input_series:
      - series: 'hetbench_gate_cases{host="a",form="live",verdict="regression"}'
        values: 0 2 0
      - series: 'hetbench_gate_cases{host="a",form="live",verdict="inconclusive"}'
        values: 3 3 3
    alert_rule_test:
      - eval_time: 0m
        alertname: HetbenchRegression
        exp_alerts: []
      - eval_time: 1m
        alertname: HetbenchRegression
        exp_alerts:
          - exp_labels: { host: a, form: live, verdict: regression, severity: critical }
            exp_annotations: { summary: "The live gate on a found regressions: 2" }
      - eval_time: 1m
        alertname: HetbenchBudgetBroken
        exp_alerts: []
      - eval_time: 2m
        alertname: HetbenchRegression
        exp_alerts: []

  - name: a broken budget
    interval: 1m
    input_series:
      - series: 'hetbench_gate_cases{host="a",form="budgets",verdict="over_budget"}'
        values: 0 1
    alert_rule_test:
      - eval_time: 0m
        alertname: HetbenchBudgetBroken
        exp_alerts: []
      - eval_time: 1m
        alertname: HetbenchBudgetBroken
        exp_alerts:
          - exp_labels: { host: a, form: budgets, verdict: over_budget, severity: critical }
            exp_annotations: { summary: "Figures over budget on a: 1" }

  - name: a gate that misses cases
    interval: 1m
    input_series:
      - series: 'hetbench_gate_cases{host="a",form="stored",verdict="failed"}'
        values: 0 3
      - series: 'hetbench_gate_cases{host="a",form="stored",verdict="pass"}'
        values: 5 2
    alert_rule_test:
      - eval_time: 0m
        alertname: HetbenchGateFailed
        exp_alerts: []
      - eval_time: 1m
        alertname: HetbenchGateFailed
        exp_alerts:
          - exp_labels: { host: a, form: stored, verdict: failed, severity: critical }
            exp_annotations: { summary: "The stored gate on a found cases failed or missing: 3" }

  - name: failures are counted by contender
    interval: 1m
    input_series:
      - series: 'hetbench_validation_checks{host="a",via="hetcomm/tcp",rule="R1",verdict="pass"}'
        values: 9 8
      - series: 'hetbench_validation_checks{host="a",via="hetcomm/tcp",rule="R1",verdict="fail"}'
        values: 0 1
      - series: 'hetbench_case_failed{host="a",via="ucx/shm",size="8"}'
        values: 0 1
      - series: 'hetbench_case_failed{host="a",via="ucx/shm",size="16"}'
        values: 0 1
    alert_rule_test:
      - eval_time: 0m
        alertname: HetbenchRuleBroken
        exp_alerts: []
      - eval_time: 0m
        alertname: HetbenchCaseFailed
        exp_alerts: []
      - eval_time: 1m
        alertname: HetbenchRuleBroken
        exp_alerts:
          - exp_labels: { host: a, via: hetcomm/tcp, severity: critical }
            exp_annotations: { summary: "Checks that hetcomm/tcp failed on a: 1" }
      - eval_time: 1m
        alertname: HetbenchCaseFailed
        exp_alerts:
          - exp_labels: { host: a, via: ucx/shm, severity: warning }
            exp_annotations: { summary: "Cases of ucx/shm that failed on a: 2" }

  - name: results grow stale host by host, and then vanish
    interval: 1m
    input_series:
      - series: 'hetbench_run_timestamp_seconds{host="idle"}'
        values: 0x3000
      - series: 'hetbench_run_timestamp_seconds{host="busy"}'
        values: 0+60x3000
    alert_rule_test:
      - eval_time: 47h
        alertname: HetbenchResultsStale
        exp_alerts: []
      - eval_time: 49h
        alertname: HetbenchResultsStale
        exp_alerts:
          - exp_labels: { host: idle, severity: warning }
            exp_annotations: { summary: "Nothing has been measured on idle for over two days" }
      - eval_time: 50h30m
        alertname: HetbenchResultsMissing
        exp_alerts: []
      - eval_time: 52h
        alertname: HetbenchResultsMissing
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Prometheus has had no results from hetbench for an hour" }

  - name: a file that is being copied is not yet corrupt
    interval: 1m
    input_series:
      - series: 'hetbench_served_files{state="unreadable"}'
        values: 1x20
    alert_rule_test:
      - eval_time: 5m
        alertname: HetbenchFileUnreadable
        exp_alerts: []
      - eval_time: 15m
        alertname: HetbenchFileUnreadable
        exp_alerts:
          - exp_labels: { state: unreadable, severity: warning }
            exp_annotations: { summary: "Files that hetbench serve cannot read, and names in its log: 1" }

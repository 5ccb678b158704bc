rule_files: [../../manifests/monitoring/alerts.yaml]
tests:
  - name: a hand-over is no alarm, and two standbys are
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{name="evenkeel", pod="a"}', values: 1+0x5 0+0x30}
      - {series: 'leader_election_master_status{name="evenkeel", pod="b"}', values: 0+0x6 1+0x10 0+0x20}
    alert_rule_test:
      - {eval_time: 15m, alertname: EvenkeelHasNoLeader, exp_alerts: []}
      - eval_time: 30m
        alertname: EvenkeelHasNoLeader
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No evenkeel holds the Lease, so nothing is installed or repaired.
  - name: a short update is no alarm
    interval: 1m
    input_series:
      - {series: 'evenkeel_stack_ready{stack_namespace="n", stack="quick"}', values: 0+0x10 1+0x20}
      - {series: 'evenkeel_stack_ready{stack_namespace="n", stack="stuck"}', values: 0+0x30}
      - {series: 'evenkeel_stack_stalled{stack_namespace="n", stack="quick"}', values: 0+0x30}
      - {series: 'evenkeel_stack_stalled{stack_namespace="n", stack="stuck"}', values: 1+0x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: EvenkeelStackNotReady, exp_alerts: []}
      - eval_time: 20m
        alertname: EvenkeelStackNotReady
        exp_alerts:
          - exp_labels: {severity: warning, stack_namespace: "n", stack: stuck}
            exp_annotations: {summary: n/stuck is not Ready.}
      - eval_time: 20m
        alertname: EvenkeelStackStalled
        exp_alerts:
          - exp_labels: {severity: warning, stack_namespace: "n", stack: stuck}
            exp_annotations: {summary: n/stuck waits for a person.}
  - name: a rollback is told for a while
    interval: 1m
    input_series:
      - {series: 'evenkeel_rollbacks_total{stack_namespace="n", stack="s"}', values: 0+0x5 1+0x40}
    alert_rule_test:
      - eval_time: 10m
        alertname: EvenkeelRolledBack
        exp_alerts:
          - exp_labels: {severity: info, stack_namespace: "n", stack: s}
            exp_annotations: {summary: An update of n/s was rolled back.}
      - {eval_time: 30m, alertname: EvenkeelRolledBack, exp_alerts: []}
  - name: one burst of repairs is no fight
    interval: 1m
    input_series:
      - {series: 'evenkeel_repairs_total{stack_namespace="n", stack="once"}', values: 0+0x5 500+0x90}
      - {series: 'evenkeel_repairs_total{stack_namespace="n", stack="fought"}', values: 0+1x90}
    alert_rule_test:
      - eval_time: 70m
        alertname: EvenkeelKeepsRepairing
        exp_alerts:
          - exp_labels: {severity: warning, stack_namespace: "n", stack: fought}
            exp_annotations: {summary: Something keeps changing n/fought.}

# Prometheus rules. They are also the `spec` of a PrometheusRule as they stand.
groups:
  - name: evenkeel
    rules:
      - alert: EvenkeelHasNoLeader
        expr: absent(leader_election_master_status{name="evenkeel"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No evenkeel holds the Lease, so nothing is installed or repaired.
      - alert: EvenkeelStackNotReady
        expr: max by (stack_namespace, stack) (evenkeel_stack_ready) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stack_namespace }}/{{ $labels.stack }} is not Ready."
      - alert: EvenkeelStackStalled
        expr: max by (stack_namespace, stack) (evenkeel_stack_stalled) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stack_namespace }}/{{ $labels.stack }} waits for a person."
      - alert: EvenkeelRolledBack
        expr: sum by (stack_namespace, stack) (increase(evenkeel_rollbacks_total[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: "An update of {{ $labels.stack_namespace }}/{{ $labels.stack }} was rolled back."
      - alert: EvenkeelKeepsRepairing
        expr: sum by (stack_namespace, stack) (increase(evenkeel_repairs_total[10m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Something keeps changing {{ $labels.stack_namespace }}/{{ $labels.stack }}."

# a comment
apiVersion: v1
kind: ConfigMap
metadata: &m {name: a, labels: {x: !!str 1}, annotations: {evenkeel.dev/replace: "true"}}
data:
  <<: [*m, {y: no}]
  numbers: [0644, 0x1F, 1_000, 1e3, .5, -.inf, 0b11, 2001-01-01, ~, !!binary aGk=, !!float 1]
  1: |
    text
--- # the next

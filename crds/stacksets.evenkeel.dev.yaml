apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stacksets.evenkeel.dev
spec:
  group: evenkeel.dev
  scope: Namespaced
  names:
    kind: StackSet
    listKind: StackSetList
    plural: stacksets
    singular: stackset
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Members, type: string, jsonPath: .status.membersReady}
        - {name: Wave, type: string, jsonPath: .status.wave}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: One Stack for each of many clusters, rolled out in waves.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 63
              message: a StackSet's name becomes a label, so it has at most 63 characters
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: Which clusters, what to install on them, and in what order.
              type: object
              required: [clusters, template]
              properties:
                clusters:
                  description: >-
                    Selects Secrets of this namespace. Each has the kubeconfig of one cluster under the
                    key value.
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that a Secret must have.
                      type: object
                      additionalProperties: {type: string}
                    matchExpressions:
                      description: Requirements that a Secret's labels must meet.
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string, description: The label.}
                          operator: {type: string, description: 'In, NotIn, Exists or DoesNotExist.'}
                          values:
                            description: For In and NotIn.
                            type: array
                            items: {type: string}
                rollout:
                  description: How a new revision goes through the clusters.
                  type: object
                  properties:
                    waveLabel:
                      description: >-
                        The label of the Secrets whose value is a cluster's wave. Numbers go first, as
                        numbers, and unlabelled clusters last. Unset, there is one wave.
                      type: string
                      minLength: 1
                    maxConcurrent:
                      description: How many clusters may be updating at once. Unset, a whole wave.
                      type: integer
                      format: int32
                      minimum: 1
                    maxUnreachable:
                      description: How many clusters that are offline are passed over.
                      type: integer
                      format: int32
                      minimum: 0
                      default: 0
                    soak:
                      description: How long the earlier waves must have been Ready. Unset, not at all.
                      type: string
                      maxLength: 32
                      x-kubernetes-validations:
                        - rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                          message: must be a duration such as 90s, 5m or 1h30m
                onClusterRemoved:
                  description: >-
                    What becomes of the workloads of a cluster that is not selected any more. Those of
                    a cluster whose Secret is gone are always orphaned.
                  type: string
                  enum: [Orphan, Delete]
                  default: Orphan
                template:
                  description: >-
                    A Stack's spec; see kubectl explain stack.spec. Its string values may hold
                    ${{cluster.name}}, ${{cluster.labels.KEY}} and ${{cluster.annotations.KEY}}, so it
                    is validated for each member.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
            status:
              description: How the rollout stands.
              type: object
              default: {observedGeneration: -1}
              properties:
                observedGeneration: {type: integer, format: int64, description: The generation that this status is about.}
                lastHandledReconcile: {type: string, description: The last value of evenkeel.dev/reconcile that was handed to the members.}
                lastHandledRefresh: {type: string, description: The same for evenkeel.dev/refresh.}
                members: {type: integer, description: The clusters that are selected.}
                ready: {type: integer, description: Those that are Ready.}
                updating: {type: integer, description: Those that are approved and have not completed.}
                failed: {type: integer, description: 'Those that have failed, or for which the template gives no Stack.'}
                unreachable: {type: integer, description: Those that are offline or have no valid kubeconfig.}
                membersReady: {type: string, description: 'How many are Ready, of how many.'}
                wave: {type: string, description: The wave that the rollout is at.}
                notReady:
                  description: The first 20 members that are not Ready, in the order of the rollout.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string, description: Of its Stack.}
                      cluster: {type: string, description: The name of its Secret.}
                      wave: {type: string, description: Its wave.}
                      reason: {type: string, description: 'Why, in one word.'}
                      message: {type: string, description: 'Why, in one line.'}
                conditions:
                  description: Ready, Progressing and Stalled.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string, description: Which condition this is.}
                      status: {type: string, description: True or False.}
                      reason: {type: string, description: 'Why, in one word.'}
                      message: {type: string, description: 'Why, in one line.'}
                      observedGeneration: {type: integer, format: int64, description: The generation that it is about.}
                      lastTransitionTime: {type: string, format: date-time, description: When its status last changed.}

apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stacks.evenkeel.dev
spec:
  group: evenkeel.dev
  scope: Namespaced
  names:
    kind: Stack
    listKind: StackList
    plural: stacks
    singular: stack
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Version, type: string, jsonPath: .status.completed.version}
        - {name: Mode, type: string, jsonPath: .status.mode}
        - {name: Actions, type: string, jsonPath: .status.actionsReady}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            A payload of Kubernetes objects, as actions with prerequisites. evenkeel installs it,
            updates it as a transaction, and keeps it as described.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 63
              message: a Stack's name becomes a label, so it has at most 63 characters
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What to install, as whom, and how to look after it.
              type: object
              required: [actions]
              x-kubernetes-validations:
                - rule: >-
                    has(self.kubeconfig) == has(oldSelf.kubeconfig) &&
                    (!has(self.kubeconfig) || self.kubeconfig == oldSelf.kubeconfig)
                  message: kubeconfig is immutable
              properties:
                version:
                  description: A label for people. Without it, the short digest is shown.
                  type: string
                  maxLength: 128
                serviceAccountName:
                  description: >-
                    The account, in the Stack's namespace, as which every managed object is written.
                  type: string
                  default: default
                  maxLength: 253
                  pattern: &subdomain '^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$'
                targetNamespace:
                  description: For namespaced objects that name none. Defaults to the Stack's.
                  type: string
                  maxLength: 63
                  pattern: &label '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                kubeconfig:
                  description: >-
                    Install on another cluster, as this kubeconfig's user and not as
                    serviceAccountName. It can name no command and no file. Immutable.
                  type: object
                  required: [secretRef]
                  properties:
                    secretRef:
                      description: A Secret of the Stack's namespace. A change to it is picked up at once.
                      type: object
                      required: [name]
                      properties:
                        name:
                          description: Its name.
                          type: string
                          maxLength: 253
                          pattern: *subdomain
                        key:
                          description: The key that holds the kubeconfig.
                          type: string
                          default: value
                          maxLength: 253
                interval:
                  description: >-
                    How often the sources are read again and every object is applied again, as a
                    safety net. Repairs do not wait for it.
                  type: string
                  default: 10m
                  maxLength: 32
                  x-kubernetes-validations: &duration
                    - rule: >-
                        self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') &&
                        duration(self) >= duration('1s')
                      message: must be a duration of at least 1s, such as 90s, 5m or 1h30m
                suspend:
                  description: >-
                    Touch nothing and stop the clocks, but go on reporting health. Deleting the Stack
                    still works.
                  type: boolean
                  default: false
                adopt:
                  description: >-
                    For objects that exist already. Never refuses them. Unowned takes those that no
                    other Stack, Flux, Argo CD or Helm release owns. Always takes those too, once per
                    revision.
                  type: string
                  enum: [Never, Unowned, Always]
                  default: Unowned
                deletionPolicy:
                  description: >-
                    What deleting the Stack does to its objects. Delete keeps Namespaces, CRDs, claims
                    and volumes, DeleteAll removes those too, and Orphan keeps everything. It can be
                    changed while the Stack is being deleted.
                  type: string
                  enum: [Delete, DeleteAll, Orphan]
                  default: Delete
                allowEmpty:
                  description: Whether a source may yield no objects.
                  type: boolean
                  default: false
                onFailure:
                  description: What follows an attempt that fails or times out.
                  type: object
                  default: {}
                  properties:
                    rollback:
                      description: >-
                        Return to the completed revision. If false, the Stack stays Updating and
                        retries in place.
                      type: boolean
                      default: true
                    retryDelay:
                      description: The wait before the next attempt. It doubles each time, up to 1h.
                      type: string
                      default: 30s
                      maxLength: 32
                      x-kubernetes-validations: *duration
                    maxAttempts:
                      description: >-
                        After this many failed attempts the Stack is Stalled, until a new revision or
                        a reconcile request. Unset, it tries for ever.
                      type: integer
                      format: int32
                      minimum: 1
                drift:
                  description: What to do about changes that others make.
                  type: object
                  default: {}
                  properties:
                    mode:
                      description: Repair undoes them. Report lists them and changes nothing.
                      type: string
                      enum: [Repair, Report]
                      default: Repair
                    ignore:
                      description: >-
                        Fields or objects that are set at creation, and afterwards left to whoever
                        changes them.
                      type: array
                      maxItems: 256
                      items:
                        type: object
                        x-kubernetes-validations:
                          - rule: has(self.kind) || has(self.name) || has(self.__namespace__) || has(self.paths)
                            message: an empty rule would ignore every object
                        properties:
                          kind:
                            description: Matches objects of this kind. Unset, any.
                            type: string
                            minLength: 1
                          name:
                            description: Matches objects of this name. Unset, any.
                            type: string
                            minLength: 1
                          namespace:
                            description: Matches objects in this namespace. Unset, any.
                            type: string
                            minLength: 1
                          paths:
                            description: >-
                              JSON pointers, such as /spec/replicas, with ~1 for a slash in a name.
                              With none, the whole object is ignored.
                            type: array
                            maxItems: 64
                            items:
                              type: string
                              maxLength: 1024
                              pattern: '^/.+$'
                requireApproval:
                  description: >-
                    A new revision stops after its preflight and shows status.plan, until the
                    annotation evenkeel.dev/approved equals status.desired.digest.
                  type: boolean
                  default: false
                pinnedDigest:
                  description: Go to this stored revision, whatever the sources say.
                  type: string
                  pattern: '^(sha256:[0-9a-f]{64})?$'
                actions:
                  description: The payload. An action runs when all that it needs are True.
                  type: array
                  minItems: 1
                  maxItems: 64
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  x-kubernetes-validations:
                    - rule: self.all(a, !has(a.needs) || a.needs.all(n, self.exists(b, b.name == n)))
                      message: needs names an action that does not exist
                  items:
                    type: object
                    required: [name]
                    x-kubernetes-validations:
                      - rule: has(self.source) || has(self.checks)
                        message: an action needs a source, checks, or both
                      - rule: has(self.source) || !(has(self.helm) || has(self.kustomize))
                        message: helm and kustomize need a source
                      - rule: '!has(self.needs) || !(self.name in self.needs)'
                        message: an action cannot need itself
                    properties:
                      name:
                        description: What other actions and the status call it.
                        type: string
                        maxLength: 63
                        pattern: &action '^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$'
                      needs:
                        description: The actions that must be True before this one runs.
                        type: array
                        maxItems: 63
                        items:
                          type: string
                          maxLength: 63
                          pattern: *action
                      timeout:
                        description: How long it may take to become True before the attempt fails.
                        type: string
                        default: 5m
                        maxLength: 32
                        x-kubernetes-validations: *duration
                      wait:
                        description: Whether its objects must be healthy, or only applied.
                        type: boolean
                        default: true
                      checks:
                        description: >-
                          What else must be True, once its objects are in place. They are made as the
                          Stack's account, polled until they pass, and repeated at each interval.
                        type: array
                        minItems: 1
                        maxItems: 16
                        items:
                          type: object
                          x-kubernetes-validations:
                            - rule: has(self.object) != has(self.exec)
                              message: a check holds exactly one of object and exec
                            - rule: has(self.object) || !(has(self.condition) || has(self.path))
                              message: condition and path go with object
                          properties:
                            object:
                              description: >-
                                True when this object, which may be anyone's, is healthy, or else as
                                condition or path says. For one of the action's own objects, this
                                replaces the built-in rule.
                              type: object
                              required: [apiVersion, kind, name]
                              properties:
                                apiVersion:
                                  description: Its group and version.
                                  type: string
                                  maxLength: 317
                                  pattern: '^([a-z0-9][-a-z0-9.]*/)?[a-z0-9][-a-z0-9]*$'
                                kind:
                                  description: Its kind.
                                  type: string
                                  maxLength: 63
                                  pattern: '^[A-Za-z][-A-Za-z0-9]*$'
                                name:
                                  description: Its name.
                                  type: string
                                  minLength: 1
                                  maxLength: 253
                                namespace: &checkNamespace
                                  description: Defaults to targetNamespace.
                                  type: string
                                  maxLength: 63
                                  pattern: *label
                                condition: &condition
                                  description: True when the object's condition of this type is True.
                                  type: string
                                  minLength: 1
                                  maxLength: 316
                                path: &path
                                  description: >-
                                    A JSON pointer into the object, such as /status/phase. True when
                                    the value there is that of equals.
                                  type: string
                                  maxLength: 1024
                                  pattern: '^/.+$'
                                equals: &equals
                                  description: The string, number or boolean to expect at path.
                                  x-kubernetes-preserve-unknown-fields: true
                            condition: *condition
                            path: *path
                            equals: *equals
                            exec:
                              description: >-
                                Runs a command, with no shell, in the newest running Pod that
                                matches. Exit 0 is True, and any other False. It has 30 seconds.
                              type: object
                              required: [selector, command]
                              properties:
                                selector:
                                  description: >-
                                    The Pods, as {matchLabels, matchExpressions}, as a map of labels,
                                    or as the text that kubectl -l takes.
                                  x-kubernetes-preserve-unknown-fields: true
                                namespace: *checkNamespace
                                container:
                                  description: Defaults to the one that kubectl exec would take.
                                  type: string
                                  maxLength: 63
                                  pattern: *label
                                command:
                                  description: The program and its arguments.
                                  type: array
                                  minItems: 1
                                  maxItems: 64
                                  items: {type: string, maxLength: 1200}
                      source:
                        description: Where its objects come from.
                        type: object
                        x-kubernetes-validations:
                          - rule: >-
                              [has(self.objects), has(self.configMap), has(self.secret), has(self.http),
                              has(self.oci), has(self.git), has(self.chart)].exists_one(given, given)
                            message: a source holds exactly one of objects, configMap, secret, http, oci, git and chart
                          - rule: '!has(self.path) || !has(self.objects)'
                            message: inline objects have no path
                        properties:
                          path:
                            description: A file or folder inside the source.
                            type: string
                            minLength: 1
                            maxLength: 1024
                          insecure:
                            description: Allows plain HTTP. Certificates are verified all the same.
                            type: boolean
                          objects:
                            description: The objects themselves.
                            type: array
                            maxItems: 20000
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          configMap:
                            description: >-
                              YAML or JSON manifests, plain or gzipped, or a tar.gz, in a ConfigMap of the Stack's
                              namespace. A change to it is acted on at once.
                            type: object
                            required: [name]
                            properties:
                              name: &sourceName
                                description: Its name.
                                type: string
                                maxLength: 253
                                pattern: *subdomain
                              key: &sourceKey
                                description: The one key to read. Unset, every key is read.
                                type: string
                                maxLength: 253
                          secret:
                            description: As configMap, from a Secret.
                            type: object
                            required: [name]
                            x-kubernetes-validations:
                              - rule: '!has(self.parts) || has(self.key)'
                                message: parts needs a key
                            properties:
                              name: *sourceName
                              key: *sourceKey
                              parts:
                                description: >-
                                  For a value too large for one Secret: it goes on under the same key
                                  in the Secrets NAME-2, NAME-3 and so on, up to this number.
                                type: integer
                                minimum: 1
                                maximum: 342
                          http:
                            description: A manifest or a tar.gz at a URL.
                            type: object
                            required: [url]
                            properties:
                              url:
                                description: Where it is. Redirects are followed.
                                type: string
                                maxLength: 4096
                                pattern: '^https?://[^\s]+$'
                              sha256:
                                description: Its checksum. With one, it is downloaded only once.
                                type: string
                                pattern: '^(sha256:)?[0-9A-Fa-f]{64}$'
                              secretRef: &secretRef
                                description: >-
                                  A Secret of the Stack's namespace with any of username, password,
                                  bearerToken, ca.crt, identity, known_hosts and .dockerconfigjson.
                                type: object
                                required: [name]
                                properties:
                                  name:
                                    description: Its name.
                                    type: string
                                    maxLength: 253
                                    pattern: *subdomain
                          oci:
                            description: An artifact as flux push artifact, oras push or helm push makes it.
                            type: object
                            required: [image]
                            properties:
                              image:
                                description: With a tag or a digest, such as registry.example.com/shop:1.4.0.
                                type: string
                                maxLength: 1024
                                pattern: '^[^\s]+$'
                              secretRef: *secretRef
                          git:
                            description: One commit of a Git repository, without its submodules.
                            type: object
                            required: [url]
                            properties:
                              url:
                                description: As https://HOST/PATH, ssh://USER@HOST/PATH or USER@HOST:PATH.
                                type: string
                                maxLength: 4096
                                pattern: '^((https?|ssh)://[A-Za-z0-9[]|[A-Za-z0-9][-A-Za-z0-9._]*@[A-Za-z0-9][-A-Za-z0-9.]*:)[^\s]+$'
                              ref:
                                description: A branch, a tag or a whole commit. Unset, the default branch.
                                type: string
                                maxLength: 255
                                pattern: '^[^-+\s:*?~^[\\][^\s:*?~^[\\]*$'
                              secretRef: *secretRef
                          chart:
                            description: A chart from a Helm repository.
                            type: object
                            required: [repository, name]
                            properties:
                              repository:
                                description: Its URL, which may start with oci://.
                                type: string
                                maxLength: 4096
                                pattern: '^(https?|oci)://[^\s]+$'
                              name:
                                description: The chart's name.
                                type: string
                                maxLength: 253
                                pattern: '^[A-Za-z0-9][-A-Za-z0-9._]*$'
                              version:
                                description: Exact, or a range such as ^1.2. Unset, the highest release.
                                type: string
                                maxLength: 256
                              secretRef: *secretRef
                      helm:
                        description: How to render its source, which must then be a chart.
                        type: object
                        properties:
                          releaseName:
                            description: >-
                              Defaults to the Stack's name. A release of this name that helm install
                              has made is taken over.
                            type: string
                            maxLength: 53
                            pattern: *subdomain
                          values:
                            description: Values, which win over those of valuesFrom.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          valuesFrom:
                            description: Values from the Stack's namespace. Later ones win.
                            type: array
                            maxItems: 16
                            items:
                              type: object
                              required: [kind, name]
                              properties:
                                kind:
                                  description: ConfigMap or Secret.
                                  type: string
                                  enum: [ConfigMap, Secret]
                                name:
                                  description: Its name.
                                  type: string
                                  maxLength: 253
                                  pattern: *subdomain
                                valuesKey:
                                  description: The key to read. Defaults to values.yaml.
                                  type: string
                                  maxLength: 253
                      kustomize:
                        description: Changes on top of any source, a chart included, in Kustomize's own shapes.
                        type: object
                        properties:
                          images:
                            description: Images to replace.
                            type: array
                            maxItems: 256
                            items:
                              type: object
                              required: [name]
                              properties:
                                name: {type: string, description: 'The image to replace, without its tag.'}
                                newName: {type: string, description: Its new name.}
                                newTag: {type: string, description: Its new tag.}
                                tagSuffix: {type: string, description: To add to its tag.}
                                digest: {type: string, description: Its new digest.}
                          patches:
                            description: Strategic merge or JSON patches. One that matches nothing is an error.
                            type: array
                            maxItems: 256
                            items:
                              type: object
                              required: [patch]
                              properties:
                                patch: {type: string, description: 'The patch, as YAML or JSON.'}
                                target:
                                  description: The objects to patch. Unset, the one that the patch names.
                                  type: object
                                  properties:
                                    group: {type: string, description: Their API group.}
                                    version: {type: string, description: Their API version.}
                                    kind: {type: string, description: Their kind.}
                                    name: {type: string, description: 'Their name, as a regular expression.'}
                                    namespace: {type: string, description: 'Their namespace, as the source has it.'}
                                    labelSelector: {type: string, description: Selects them by their labels.}
                                    annotationSelector: {type: string, description: Selects them by their annotations.}
                                options:
                                  description: What else the patch may change.
                                  type: object
                                  properties:
                                    allowNameChange: {type: boolean, description: The name.}
                                    allowKindChange: {type: boolean, description: The kind.}
            status:
              description: How the Stack stands. It is a copy of the stored ledger.
              type: object
              default: {observedGeneration: -1}
              properties:
                observedGeneration:
                  description: The generation that this status is about.
                  type: integer
                  format: int64
                mode:
                  description: Initializing, Updating or Reconciling.
                  type: string
                objectCount:
                  description: The objects in the revision being applied or maintained.
                  type: integer
                actionsReady:
                  description: How many actions are True, of how many.
                  type: string
                nextAttemptTime:
                  description: When a failed or refused revision is tried again.
                  type: string
                  format: date-time
                lastHandledReconcile:
                  description: The last value of evenkeel.dev/reconcile that was acted on.
                  type: string
                lastHandledRefresh:
                  description: The last value of evenkeel.dev/refresh after which the sources were resolved.
                  type: string
                refreshing:
                  description: Whether a newer one is being worked on.
                  type: boolean
                desired:
                  description: The revision that the spec asks for. Absent while it cannot be resolved.
                  type: object
                  properties: &revision
                    version:
                      description: Its label, or else its short digest.
                      type: string
                    digest:
                      description: Names its objects, version and actions.
                      type: string
                    sources:
                      description: What each source resolved to.
                      type: array
                      items:
                        type: object
                        properties:
                          action: {type: string, description: The action whose source it is.}
                          digest: {type: string, description: 'Of its content, or of its OCI manifest.'}
                          commit: {type: string, description: Of a Git source.}
                          version: {type: string, description: Of a chart source.}
                          values: {type: string, description: A hash for each entry of valuesFrom.}
                completed:
                  description: The last revision that completed.
                  type: object
                  properties: *revision
                actions:
                  description: The actions of the revision being applied or maintained.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string, description: As in the spec.}
                      status: {type: string, description: 'True, False or Unknown.'}
                      reason: {type: string, description: 'Why, in one word.'}
                      message: {type: string, description: 'Which object or prerequisite, and why.'}
                history:
                  description: The last ten revisions, newest first.
                  type: array
                  items:
                    type: object
                    properties:
                      version: {type: string, description: 'Its label, or else its short digest.'}
                      digest: {type: string, description: Names the revision.}
                      state: {type: string, description: 'Partial, Completed, RollingBack or RolledBack.'}
                      attempts: {type: integer, description: How often it has been begun.}
                      startedTime: {type: string, format: date-time, description: Of its first attempt.}
                      finishedTime: {type: string, format: date-time, description: Of its last attempt.}
                      message: {type: string, description: Why its last attempt failed.}
                plan:
                  description: What the desired revision would do, while it awaits approval.
                  type: object
                  properties:
                    create:
                      description: Objects that would be created.
                      type: object
                      properties: &tally
                        count: {type: integer, description: How many there are.}
                        objects:
                          description: The first 20 of them.
                          type: array
                          items: {type: string}
                    change:
                      description: Objects that would be changed or adopted.
                      type: object
                      properties: *tally
                    delete:
                      description: Objects that would be deleted.
                      type: object
                      properties: *tally
                drift:
                  description: Changes that others have made.
                  type: object
                  properties:
                    repairs: {type: integer, description: How many have been repaired.}
                    last:
                      description: The last repair.
                      type: object
                      properties:
                        object: {type: string, description: What was repaired.}
                        what: {type: string, description: 'What had happened to it: changed or deleted.'}
                        manager: {type: string, description: 'The field manager that did it, if known.'}
                        time: {type: string, format: date-time, description: When it was repaired.}
                    held:
                      description: Objects annotated evenkeel.dev/hold.
                      type: object
                      properties: *tally
                    differing:
                      description: In Report mode, objects that are changed or missing now.
                      type: object
                      properties: *tally
                conditions:
                  description: Ready, Available, Progressing and Stalled.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string, description: Which condition this is.}
                      status: {type: string, description: 'True, False or Unknown.'}
                      reason: {type: string, description: 'Why, in one word.'}
                      message: {type: string, description: 'Why, in one line.'}
                      observedGeneration: {type: integer, format: int64, description: The generation that it is about.}
                      lastTransitionTime: {type: string, format: date-time, description: When its status last changed.}

# Generated from charts/quorate by `make generate`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: quorate-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: quorate-operator
  labels:
    app.kubernetes.io/name: quorate-operator
    app.kubernetes.io/instance: "quorate"
  namespace: "quorate-system"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: paxosstores.quorate.dev
spec:
  group: quorate.dev
  names:
    categories:
    - quorate
    kind: PaxosStore
    plural: paxosstores
    shortNames:
    - paxos
    - pxs
    singular: paxosstore
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.healthy
      name: Healthy
      type: string
    - jsonPath: .status.members[?(@.leader==true)].name
      name: Leader
      type: string
    - jsonPath: .status.quota
      name: Quota
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A replicated key-value store that speaks etcd's API and plain HTTP, and repairs itself.
        properties:
          spec:
            default:
              clientSecurity: MutualTLS
              deadNodeGrace: 5m
              faultInjection: false
              hibernated: false
              historyRetention: 1h
              networkPolicy: false
              paused: false
              protocol: MultiPaxos
              replicas: 3
              resources:
                limits: {}
                requests: {}
              storage:
                size: 8Gi
                whenDeleted: Retain
              tokenRetention: 5m
            description: Every field is optional.
            properties:
              advertisedURLs:
                description: Where clients should find each member, for those that ask for the member list, such as https://kv.example.com:2379. $(POD_NAME) stands for the member's name. The hosts are put in the members' certificates. Defaults to each pod's own name in the cluster.
                items:
                  maxLength: 280
                  type: string
                maxItems: 8
                type: array
                x-kubernetes-validations:
                - message: spec.advertisedURLs must each have only a scheme, a lower-case host and a port, such as https://kv.example.com:2379
                  rule: self.all(item, item.matches(r'^https?://(([-a-z0-9.]|[$][(]POD_NAME[)])+|\[[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*\]):[0-9]{1,5}$'))
              affinity:
                description: As in a pod. A podAntiAffinity replaces the one that spreads the members over nodes.
                properties:
                  nodeAffinity:
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            preference:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            weight:
                              format: int32
                              type: integer
                          required:
                          - preference
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        properties:
                          nodeSelectorTerms:
                            items:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            type: array
                        required:
                        - nodeSelectorTerms
                        type: object
                    type: object
                  podAffinity:
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            podAffinityTerm:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            labelSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            matchLabelKeys:
                              items:
                                type: string
                              type: array
                            mismatchLabelKeys:
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            namespaces:
                              items:
                                type: string
                              type: array
                            topologyKey:
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                    type: object
                  podAntiAffinity:
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            podAffinityTerm:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            labelSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            matchLabelKeys:
                              items:
                                type: string
                              type: array
                            mismatchLabelKeys:
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            namespaces:
                              items:
                                type: string
                              type: array
                            topologyKey:
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                    type: object
                type: object
              backup:
                description: Backups to S3-compatible storage.
                properties:
                  keep:
                    default: 14
                    description: How many of this cluster's backups to keep. The oldest are deleted.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: spec.backup.keep must be from 1 to 10000
                      rule: self >= 1 && self <= 10000
                  s3:
                    description: Where they go.
                    properties:
                      bucket:
                        description: The bucket's name.
                        maxLength: 255
                        type: string
                        x-kubernetes-validations:
                        - message: spec.backup.s3.bucket must be a bucket's name alone, without s3:// or a path
                          rule: self.matches(r'^[a-zA-Z0-9][-_.a-zA-Z0-9]+$')
                      credentialsSecret:
                        description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and perhaps AWS_SESSION_TOKEN and the endpoint's ca.crt.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: spec.backup.s3.credentialsSecret must be the name of a Secret
                          rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                      endpoint:
                        description: The storage's URL. Defaults to AWS.
                        maxLength: 512
                        type: string
                        x-kubernetes-validations:
                        - message: spec.backup.s3.endpoint must be a URL, such as https://s3.example.com
                          rule: self.matches(r'^https?://[-_.:a-zA-Z0-9\[\]]+(/[-_./a-zA-Z0-9]*)?$')
                      prefix:
                        default: ''
                        description: A folder in it.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: spec.backup.s3.prefix must be a path of letters, digits and - _ . =
                          rule: self.matches(r'^/?([-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*(/[-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*)*/?)?$')
                      region:
                        default: us-east-1
                        description: The bucket's region.
                        maxLength: 64
                        type: string
                        x-kubernetes-validations:
                        - message: spec.backup.s3.region must be a region's name, such as eu-west-1
                          rule: self.matches(r'^[-_a-zA-Z0-9]+$')
                    required:
                    - bucket
                    - credentialsSecret
                    type: object
                  schedule:
                    description: When to take them, as in a CronJob and in UTC, such as "0 3 * * *" or @hourly. Without it, only `quorate backup` takes one.
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: spec.backup.schedule must be five cron fields, such as "0 3 * * *", or @hourly, @daily, @weekly, @monthly or @yearly
                      rule: self.matches(r'^ *(@(hourly|daily|weekly|monthly|yearly)|[-*?/,0-9a-zA-Z]+( +[-*?/,0-9a-zA-Z]+){4}) *$')
                required:
                - s3
                type: object
              clientCASecret:
                description: A Secret with a ca.crt. Clients may show a certificate under it, or under the resource's own.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: spec.clientCASecret must be the name of a Secret
                  rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              clientCertificates:
                description: Users that each get a client certificate in their own name, in the Secret NAME-client-USER.
                items:
                  properties:
                    name:
                      description: The user.
                      maxLength: 63
                      type: string
                    prefix:
                      description: In a key-value store, the certificate then opens the keys with this prefix and nothing else, whether or not authentication is on.
                      maxLength: 128
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: spec.clientCertificates must have names of lower-case letters, digits, hyphens and dots
                  rule: self.all(it, it.name.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'))
                - message: spec.clientCertificates must have prefixes of one or more ASCII letters, digits and signs
                  rule: self.all(it, !has(it.prefix) || it.prefix.matches('^[ -~]+$'))
              clientSecurity:
                default: MutualTLS
                description: 'How clients connect. MutualTLS: they must show a certificate, as in the Secret NAME-client. TLS: encrypted, and open to anyone who can reach the port until authentication is enabled through the client API. Plaintext: not encrypted either.'
                enum:
                - MutualTLS
                - TLS
                - Plaintext
                type: string
              deadNodeGrace:
                default: 5m
                description: 'How long a node may be down before the members that are tied to it are replaced, volumes and all: a duration such as 5m, or Never.'
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: spec.deadNodeGrace must be a positive duration such as 90s, 1h30m or 7d, or Never
                  rule: self == 'Never' || (self.matches('^([0-9]{1,9}[smhd])+$') && self.matches('[1-9]'))
              extraCertificateNames:
                description: Further DNS names and IP addresses for the members' certificates.
                items:
                  maxLength: 253
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-validations:
                - message: spec.extraCertificateNames must each be a lower-case DNS name or an IP address
                  rule: self.all(item, item.matches(r'^(([*][.])?[a-z0-9]([-a-z0-9.]*[a-z0-9])?|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$'))
              faultInjection:
                default: false
                description: Lets `quorate fault` make members crash, freeze or go wrong. For test clusters.
                type: boolean
              hibernated:
                default: false
                description: While true, no pod runs. The volumes and the identity stay.
                type: boolean
              historyRetention:
                default: 1h
                description: 'How long old revisions stay readable: a duration such as 90s, 1h30m or 7d, or Never to turn compaction by age off. History is compacted sooner when it would fill the quota.'
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: spec.historyRetention must be a positive duration such as 90s, 1h30m or 7d, or Never
                  rule: self == 'Never' || (self.matches('^([0-9]{1,9}[smhd])+$') && self.matches('[1-9]'))
              image:
                description: The members' image. Defaults to the operator's image when the resource was created, which is in status.defaultImage. A change restarts the members one at a time.
                maxLength: 512
                type: string
                x-kubernetes-validations:
                - message: spec.image must be an image name, without spaces
                  rule: self.matches('^[!-~]+$')
              imagePullSecrets:
                description: As in a pod.
                items:
                  properties:
                    name:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              networkPolicy:
                default: false
                description: Makes a NetworkPolicy that opens the peer port to the members alone, the admin port to the operator alone, and the client and probe ports to everybody.
                type: boolean
              nodeSelector:
                additionalProperties:
                  type: string
                description: As in a pod.
                type: object
              paused:
                default: false
                description: While true, the operator watches and reports, but repairs and restarts nothing.
                type: boolean
              podAnnotations:
                additionalProperties:
                  type: string
                description: For the members' pods.
                type: object
              podLabels:
                additionalProperties:
                  type: string
                description: For the members' pods, beside the operator's own.
                type: object
                x-kubernetes-validations:
                - message: spec.podLabels cannot set app.kubernetes.io/name, instance, component or managed-by
                  rule: '!["app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/component", "app.kubernetes.io/managed-by"].exists(key, key in self)'
              podSecurityContext:
                description: A pod's securityContext. Each field that is set replaces the default for that field.
                properties:
                  appArmorProfile:
                    properties:
                      localhostProfile:
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    type: object
                  fsGroup:
                    format: int64
                    type: integer
                  fsGroupChangePolicy:
                    type: string
                  runAsGroup:
                    format: int64
                    type: integer
                  runAsNonRoot:
                    type: boolean
                  runAsUser:
                    format: int64
                    type: integer
                  seLinuxChangePolicy:
                    type: string
                  seLinuxOptions:
                    properties:
                      level:
                        type: string
                      role:
                        type: string
                      type:
                        type: string
                      user:
                        type: string
                    type: object
                  seccompProfile:
                    properties:
                      localhostProfile:
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    type: object
                  supplementalGroups:
                    items:
                      format: int64
                      type: integer
                    type: array
                  supplementalGroupsPolicy:
                    type: string
                  sysctls:
                    items:
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                      required:
                      - name
                      - value
                      type: object
                    type: array
                  windowsOptions:
                    properties:
                      gmsaCredentialSpec:
                        type: string
                      gmsaCredentialSpecName:
                        type: string
                      hostProcess:
                        type: boolean
                      runAsUserName:
                        type: string
                    type: object
                type: object
              priorityClassName:
                description: As in a pod.
                type: string
              protocol:
                default: MultiPaxos
                description: How the members agree on writes. Immutable. PerKey has no leader, no etcd API and a fixed number of members.
                enum:
                - MultiPaxos
                - RingBroadcast
                - PerKey
                type: string
                x-kubernetes-validations:
                - message: spec.protocol cannot be changed
                  rule: self == oldSelf
              replicas:
                default: 3
                description: The number of members, from 1 to 15. The store serves while a majority is up, so 3 survive the loss of one and 5 the loss of two. A change adds or retires one member at a time.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: spec.replicas must be from 1 to 15
                  rule: self >= 1 && self <= 15
              resources:
                default:
                  limits: {}
                  requests: {}
                description: Each member's compute resources, as in a container. The memory request defaults to 256Mi, and the limit to 2Gi or the request if that is more. The limit bounds the quota.
                properties:
                  limits:
                    default: {}
                    description: The most that a member may use.
                    properties:
                      cpu:
                        description: Cores, such as 2 or 500m.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                      ephemeral-storage:
                        description: Bytes of the node's own disk, which a member uses only for its container's log.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                      memory:
                        description: Bytes of memory, such as 4Gi.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: spec.resources.limits.memory must be a quantity of at least 256Mi
                          rule: '!(self == string(self) ? quantity(self) : quantity(''0'').add(int(self))).isLessThan(quantity(''256Mi''))'
                    type: object
                  requests:
                    default: {}
                    description: What the scheduler sets aside.
                    properties:
                      cpu:
                        description: Cores, such as 2 or 500m.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                      ephemeral-storage:
                        description: Bytes of the node's own disk, which a member uses only for its container's log.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                      memory:
                        description: Bytes of memory, such as 4Gi.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                    type: object
                type: object
                x-kubernetes-validations:
                - message: spec.resources.requests.cpu must not be more than spec.resources.limits.cpu
                  rule: '!has(self.requests.cpu) || !has(self.limits.cpu) || !(self.requests.cpu == string(self.requests.cpu) ? quantity(self.requests.cpu) : quantity(''0'').add(int(self.requests.cpu))).isGreaterThan((self.limits.cpu == string(self.limits.cpu) ? quantity(self.limits.cpu) : quantity(''0'').add(int(self.limits.cpu))))'
                - message: spec.resources.requests.memory must not be more than spec.resources.limits.memory
                  rule: '!has(self.requests.memory) || !has(self.limits.memory) || !(self.requests.memory == string(self.requests.memory) ? quantity(self.requests.memory) : quantity(''0'').add(int(self.requests.memory))).isGreaterThan((self.limits.memory == string(self.limits.memory) ? quantity(self.limits.memory) : quantity(''0'').add(int(self.limits.memory))))'
                - message: spec.resources.requests.ephemeral-storage must not be more than spec.resources.limits.ephemeral-storage
                  rule: '!has(self.requests.ephemeral__dash__storage) || !has(self.limits.ephemeral__dash__storage) || !(self.requests.ephemeral__dash__storage == string(self.requests.ephemeral__dash__storage) ? quantity(self.requests.ephemeral__dash__storage) : quantity(''0'').add(int(self.requests.ephemeral__dash__storage))).isGreaterThan((self.limits.ephemeral__dash__storage == string(self.limits.ephemeral__dash__storage) ? quantity(self.limits.ephemeral__dash__storage) : quantity(''0'').add(int(self.limits.ephemeral__dash__storage))))'
              restoreFrom:
                description: Founds a new resource from a backup, once. It is ignored from then on.
                properties:
                  backup:
                    description: Its name, as in status.backup.name, or the name of the resource whose newest it is.
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: spec.restoreFrom.backup must be a resource's name, or a backup's as in status.backup.name
                      rule: self.matches(r'^[-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*(/[-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*)*/?$')
                  s3:
                    description: Where the backup is. Without it, the members wait for `quorate restore` or `quorate import`.
                    properties:
                      bucket:
                        description: The bucket's name.
                        maxLength: 255
                        type: string
                        x-kubernetes-validations:
                        - message: spec.restoreFrom.s3.bucket must be a bucket's name alone, without s3:// or a path
                          rule: self.matches(r'^[a-zA-Z0-9][-_.a-zA-Z0-9]+$')
                      credentialsSecret:
                        description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and perhaps AWS_SESSION_TOKEN and the endpoint's ca.crt.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: spec.restoreFrom.s3.credentialsSecret must be the name of a Secret
                          rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                      endpoint:
                        description: The storage's URL. Defaults to AWS.
                        maxLength: 512
                        type: string
                        x-kubernetes-validations:
                        - message: spec.restoreFrom.s3.endpoint must be a URL, such as https://s3.example.com
                          rule: self.matches(r'^https?://[-_.:a-zA-Z0-9\[\]]+(/[-_./a-zA-Z0-9]*)?$')
                      prefix:
                        default: ''
                        description: A folder in it.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: spec.restoreFrom.s3.prefix must be a path of letters, digits and - _ . =
                          rule: self.matches(r'^/?([-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*(/[-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*)*/?)?$')
                      region:
                        default: us-east-1
                        description: The bucket's region.
                        maxLength: 64
                        type: string
                        x-kubernetes-validations:
                        - message: spec.restoreFrom.s3.region must be a region's name, such as eu-west-1
                          rule: self.matches(r'^[-_a-zA-Z0-9]+$')
                    required:
                    - bucket
                    - credentialsSecret
                    type: object
                type: object
                x-kubernetes-validations:
                - message: spec.restoreFrom must have both s3 and backup, or neither
                  rule: has(self.s3) == has(self.backup)
              serverCertificateSecret:
                description: A Secret with tls.crt and tls.key, and perhaps their ca.crt. Members show that certificate to the clients that ask for a DNS name in it, and their own to the rest.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: spec.serverCertificateSecret must be the name of a Secret
                  rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              service:
                description: The clients' Service.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Such as those that configure a load balancer.
                    type: object
                  type:
                    default: ClusterIP
                    description: ClusterIP, NodePort or LoadBalancer.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                type: object
              storage:
                default:
                  size: 8Gi
                  whenDeleted: Retain
                description: Each member's volume.
                properties:
                  size:
                    default: 8Gi
                    description: The volume's size, at least 256Mi. It bounds the quota. It can grow, if its class allows.
                    minimum: 0.0
                    pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: spec.storage.size must be a quantity of at least 256Mi
                      rule: '!(self == string(self) ? quantity(self) : quantity(''0'').add(int(self))).isLessThan(quantity(''256Mi''))'
                    - message: spec.storage.size cannot shrink
                      rule: '(self == string(self) ? quantity(self) : quantity(''0'').add(int(self))).compareTo((oldSelf == string(oldSelf) ? quantity(oldSelf) : quantity(''0'').add(int(oldSelf)))) >= 0'
                  storageClassName:
                    description: Defaults to the cluster's default class. Immutable.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: spec.storage.storageClassName must be the name of a StorageClass
                      rule: self == '' || self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  whenDeleted:
                    default: Retain
                    description: 'What deleting the resource does to its volumes and identity. Retain: they stay, and applying the resource again brings the data back. Delete: they are destroyed.'
                    enum:
                    - Retain
                    - Delete
                    type: string
                type: object
                x-kubernetes-validations:
                - message: spec.storage.storageClassName cannot be changed, added or removed
                  rule: 'has(self.storageClassName) ? has(oldSelf.storageClassName) && self.storageClassName == oldSelf.storageClassName : !has(oldSelf.storageClassName)'
              tokenRetention:
                default: 5m
                description: 'How long a login token lasts without being used: a duration such as 5m.'
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: spec.tokenRetention must be a positive duration such as 5m
                  rule: self.matches('^([0-9]{1,9}[smhd])+$') && self.matches('[1-9]')
              tolerations:
                description: As in a pod.
                items:
                  properties:
                    effect:
                      type: string
                    key:
                      type: string
                    operator:
                      type: string
                    tolerationSeconds:
                      format: int64
                      type: integer
                    value:
                      type: string
                  type: object
                type: array
            type: object
            x-kubernetes-validations:
            - message: spec.clientCASecret needs clientSecurity MutualTLS, or a client could do without a certificate
              rule: '!(has(self.clientCASecret)) || self.clientSecurity == ''MutualTLS'''
            - message: spec.serverCertificateSecret is of no use with clientSecurity Plaintext
              rule: '!has(self.serverCertificateSecret) || self.clientSecurity != ''Plaintext'''
            - message: spec.replicas cannot be changed with protocol PerKey
              rule: self.protocol != 'PerKey' || self.replicas == oldSelf.replicas
            - message: spec.clientCertificates needs clientSecurity MutualTLS, or a client could do without a certificate
              rule: '!(has(self.clientCertificates) && self.clientCertificates.exists(it, has(it.prefix))) || self.clientSecurity == ''MutualTLS'''
            - message: spec.podSecurityContext.runAsUser cannot be changed, since it owns the files on the volumes
              rule: '(has(self.podSecurityContext) && has(self.podSecurityContext.runAsUser) ? self.podSecurityContext.runAsUser : -1) == (has(oldSelf.podSecurityContext) && has(oldSelf.podSecurityContext.runAsUser) ? oldSelf.podSecurityContext.runAsUser : -1)'
            - message: spec.restoreFrom cannot be added to a resource that exists; restore into a new one
              rule: '!has(self.restoreFrom) || has(oldSelf.restoreFrom)'
          status:
            description: What the operator last saw.
            properties:
              backup:
                description: The last backup that was stored in S3 and read back whole.
                properties:
                  bytes:
                    description: Its size.
                    format: int64
                    type: integer
                  checksum:
                    description: The SHA-256 of all but its last 32 bytes, which repeat it.
                    type: string
                  name:
                    description: What spec.restoreFrom.backup would say.
                    type: string
                  time:
                    description: It has every write that was acknowledged before.
                    format: date-time
                    type: string
                  url:
                    description: Where it is.
                    type: string
                required:
                - bytes
                - checksum
                - name
                - time
                - url
                type: object
              backupRequest:
                description: The last value of the annotation quorate.dev/backup that an attempt was made for.
                type: string
              conditions:
                description: 'Available: it serves. Ready: every member is healthy and as the spec says. Consistent: the members'' digests agree (not on a mesh). Spread: no node holds more members than can be lost. BackedUp: the last backup succeeded, and none is overdue.'
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              cutLinks:
                description: In a mesh, the links on which a live member is not heard. At most 100 are listed.
                items:
                  properties:
                    from:
                      description: The member that is not heard.
                      type: string
                    oneWay:
                      description: Whether the other direction works.
                      type: boolean
                    to:
                      description: The member that does not hear it.
                      type: string
                  required:
                  - from
                  - oneWay
                  - to
                  type: object
                type: array
              defaultImage:
                description: The image that members run while spec.image is not set. Upgrading the operator keeps it.
                type: string
              healthy:
                description: How many members are healthy, out of how many, such as 2/3.
                type: string
              history:
                description: In a mesh, one entry for each member that has ever failed.
                items:
                  description: The failures of one member, whichever pods it has had.
                  properties:
                    failures:
                      description: How often it has been suspected or has crashed. A drained node that is turned off is noted below, but not counted.
                      format: int64
                      type: integer
                    lastCause:
                      description: As in members[].cause.
                      type: string
                    lastIncarnation:
                      description: The incarnation that failed last.
                      type: string
                    lastTime:
                      description: When the last failure was first seen.
                      format: date-time
                      type: string
                    member:
                      description: The member's name, which with placement EveryNode is its node's.
                      type: string
                  required:
                  - failures
                  - lastCause
                  - lastTime
                  - member
                  type: object
                type: array
              lastLeader:
                description: The member that was last seen to lead. It stays while nobody does.
                properties:
                  name:
                    description: As in members[].name.
                    type: string
                  process:
                    description: Its container's id. It tells a leader that was restarted from one that never stopped.
                    type: string
                required:
                - name
                - process
                type: object
              members:
                description: One entry for each pod.
                items:
                  properties:
                    cause:
                      description: 'In a mesh, why its peers do not hear it: Unknown, Crashed, Hung, Network, NodeDown or NodeDrained.'
                      type: string
                    incarnation:
                      description: Made when its volume is formatted, so a rebuild changes it and a restart does not. A member with no volume has a new one at each start.
                      type: string
                    leader:
                      description: Whether it leads. In a BftCluster, whether it is the primary.
                      type: boolean
                    name:
                      description: Its pod's name or, with placement EveryNode, its node's.
                      type: string
                    node:
                      description: The node that it runs on.
                      type: string
                    pod:
                      description: Its pod's name, where that is not its own.
                      type: string
                    rebuilds:
                      description: How often it has been rebuilt since it was last healthy for an hour. Further rebuilds wait from 2, and halt at 5.
                      format: int32
                      type: integer
                    role:
                      description: What it does in the cluster.
                      type: string
                    state:
                      description: 'Healthy. Joining: starting or catching up. Suspected: not answering. Faulty: its volume is lost or damaged, or its state is wrong.'
                      enum:
                      - Healthy
                      - Joining
                      - Suspected
                      - Faulty
                      type: string
                  required:
                  - leader
                  - name
                  - role
                  - state
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              quota:
                description: The same as quotaBytes, as a quantity.
                type: string
              quotaBytes:
                description: The most that the store will hold, history included. It follows from the memory limit and the volume size.
                format: int64
                type: integer
              replicas:
                default: 0
                description: How many seats there are in the role that spec.replicas counts.
                format: int32
                type: integer
              restoredFrom:
                description: The backup that the cluster was founded from.
                type: string
            type: object
        required:
        - spec
        title: PaxosStore
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 40 lower-case letters, digits and hyphens, start with a letter and not end with a hyphen
          rule: size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: bftclusters.quorate.dev
spec:
  group: quorate.dev
  names:
    categories:
    - quorate
    kind: BftCluster
    plural: bftclusters
    shortNames:
    - bft
    - bftc
    singular: bftcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.healthy
      name: Healthy
      type: string
    - jsonPath: .status.members[?(@.leader==true)].name
      name: Primary
      type: string
    - jsonPath: .status.quota
      name: Quota
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A key-value store that speaks etcd's API and plain HTTP, and stays right while replicas lie.
        properties:
          spec:
            default:
              clientSecurity: MutualTLS
              deadNodeGrace: 5m
              faultInjection: false
              gateways: 2
              hibernated: false
              historyRetention: 1h
              networkPolicy: false
              paused: false
              replicas: 4
              resources:
                limits: {}
                requests: {}
              storage:
                size: 8Gi
                whenDeleted: Retain
              tokenRetention: 5m
            description: Every field is optional.
            properties:
              advertisedURLs:
                description: Where clients should find each member, for those that ask for the member list, such as https://kv.example.com:2379. $(POD_NAME) stands for the member's name. The hosts are put in the members' certificates. Defaults to each pod's own name in the cluster.
                items:
                  maxLength: 280
                  type: string
                maxItems: 8
                type: array
                x-kubernetes-validations:
                - message: spec.advertisedURLs must each have only a scheme, a lower-case host and a port, such as https://kv.example.com:2379
                  rule: self.all(item, item.matches(r'^https?://(([-a-z0-9.]|[$][(]POD_NAME[)])+|\[[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*\]):[0-9]{1,5}$'))
              affinity:
                description: As in a pod. A podAntiAffinity replaces the one that spreads the members over nodes.
                properties:
                  nodeAffinity:
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            preference:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            weight:
                              format: int32
                              type: integer
                          required:
                          - preference
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        properties:
                          nodeSelectorTerms:
                            items:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            type: array
                        required:
                        - nodeSelectorTerms
                        type: object
                    type: object
                  podAffinity:
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            podAffinityTerm:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            labelSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            matchLabelKeys:
                              items:
                                type: string
                              type: array
                            mismatchLabelKeys:
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            namespaces:
                              items:
                                type: string
                              type: array
                            topologyKey:
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                    type: object
                  podAntiAffinity:
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            podAffinityTerm:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            labelSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            matchLabelKeys:
                              items:
                                type: string
                              type: array
                            mismatchLabelKeys:
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            namespaces:
                              items:
                                type: string
                              type: array
                            topologyKey:
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                    type: object
                type: object
              backup:
                description: Backups to S3-compatible storage.
                properties:
                  keep:
                    default: 14
                    description: How many of this cluster's backups to keep. The oldest are deleted.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: spec.backup.keep must be from 1 to 10000
                      rule: self >= 1 && self <= 10000
                  s3:
                    description: Where they go.
                    properties:
                      bucket:
                        description: The bucket's name.
                        maxLength: 255
                        type: string
                        x-kubernetes-validations:
                        - message: spec.backup.s3.bucket must be a bucket's name alone, without s3:// or a path
                          rule: self.matches(r'^[a-zA-Z0-9][-_.a-zA-Z0-9]+$')
                      credentialsSecret:
                        description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and perhaps AWS_SESSION_TOKEN and the endpoint's ca.crt.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: spec.backup.s3.credentialsSecret must be the name of a Secret
                          rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                      endpoint:
                        description: The storage's URL. Defaults to AWS.
                        maxLength: 512
                        type: string
                        x-kubernetes-validations:
                        - message: spec.backup.s3.endpoint must be a URL, such as https://s3.example.com
                          rule: self.matches(r'^https?://[-_.:a-zA-Z0-9\[\]]+(/[-_./a-zA-Z0-9]*)?$')
                      prefix:
                        default: ''
                        description: A folder in it.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: spec.backup.s3.prefix must be a path of letters, digits and - _ . =
                          rule: self.matches(r'^/?([-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*(/[-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*)*/?)?$')
                      region:
                        default: us-east-1
                        description: The bucket's region.
                        maxLength: 64
                        type: string
                        x-kubernetes-validations:
                        - message: spec.backup.s3.region must be a region's name, such as eu-west-1
                          rule: self.matches(r'^[-_a-zA-Z0-9]+$')
                    required:
                    - bucket
                    - credentialsSecret
                    type: object
                  schedule:
                    description: When to take them, as in a CronJob and in UTC, such as "0 3 * * *" or @hourly. Without it, only `quorate backup` takes one.
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: spec.backup.schedule must be five cron fields, such as "0 3 * * *", or @hourly, @daily, @weekly, @monthly or @yearly
                      rule: self.matches(r'^ *(@(hourly|daily|weekly|monthly|yearly)|[-*?/,0-9a-zA-Z]+( +[-*?/,0-9a-zA-Z]+){4}) *$')
                required:
                - s3
                type: object
              clientCASecret:
                description: A Secret with a ca.crt. Clients may show a certificate under it, or under the resource's own.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: spec.clientCASecret must be the name of a Secret
                  rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              clientCertificates:
                description: Users that each get a client certificate in their own name, in the Secret NAME-client-USER.
                items:
                  properties:
                    name:
                      description: The user.
                      maxLength: 63
                      type: string
                    prefix:
                      description: In a key-value store, the certificate then opens the keys with this prefix and nothing else, whether or not authentication is on.
                      maxLength: 128
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: spec.clientCertificates must have names of lower-case letters, digits, hyphens and dots
                  rule: self.all(it, it.name.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'))
                - message: spec.clientCertificates must have prefixes of one or more ASCII letters, digits and signs
                  rule: self.all(it, !has(it.prefix) || it.prefix.matches('^[ -~]+$'))
              clientSecurity:
                default: MutualTLS
                description: 'How clients connect. MutualTLS: they must show a certificate, as in the Secret NAME-client. TLS: encrypted, and open to anyone who can reach the port until authentication is enabled through the client API. Plaintext: not encrypted either.'
                enum:
                - MutualTLS
                - TLS
                - Plaintext
                type: string
              deadNodeGrace:
                default: 5m
                description: 'How long a node may be down before the members that are tied to it are replaced, volumes and all: a duration such as 5m, or Never.'
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: spec.deadNodeGrace must be a positive duration such as 90s, 1h30m or 7d, or Never
                  rule: self == 'Never' || (self.matches('^([0-9]{1,9}[smhd])+$') && self.matches('[1-9]'))
              extraCertificateNames:
                description: Further DNS names and IP addresses for the members' certificates.
                items:
                  maxLength: 253
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-validations:
                - message: spec.extraCertificateNames must each be a lower-case DNS name or an IP address
                  rule: self.all(item, item.matches(r'^(([*][.])?[a-z0-9]([-a-z0-9.]*[a-z0-9])?|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$'))
              faultInjection:
                default: false
                description: Lets `quorate fault` make members crash, freeze or go wrong. For test clusters.
                type: boolean
              gateways:
                default: 2
                description: The members that serve clients, and pass on only what enough replicas agree on, from 1 to 10. Each holds the state in memory, so it gets the same resources as a replica.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: spec.gateways must be from 1 to 10
                  rule: self >= 1 && self <= 10
              hibernated:
                default: false
                description: While true, no pod runs. The volumes and the identity stay.
                type: boolean
              historyRetention:
                default: 1h
                description: 'How long old revisions stay readable: a duration such as 90s, 1h30m or 7d, or Never to turn compaction by age off. History is compacted sooner when it would fill the quota.'
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: spec.historyRetention must be a positive duration such as 90s, 1h30m or 7d, or Never
                  rule: self == 'Never' || (self.matches('^([0-9]{1,9}[smhd])+$') && self.matches('[1-9]'))
              image:
                description: The members' image. Defaults to the operator's image when the resource was created, which is in status.defaultImage. A change restarts the members one at a time.
                maxLength: 512
                type: string
                x-kubernetes-validations:
                - message: spec.image must be an image name, without spaces
                  rule: self.matches('^[!-~]+$')
              imagePullSecrets:
                description: As in a pod.
                items:
                  properties:
                    name:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              networkPolicy:
                default: false
                description: Makes a NetworkPolicy that opens the peer port to the members alone, the admin port to the operator alone, and the client and probe ports to everybody.
                type: boolean
              nodeSelector:
                additionalProperties:
                  type: string
                description: As in a pod.
                type: object
              paused:
                default: false
                description: While true, the operator watches and reports, but repairs and restarts nothing.
                type: boolean
              podAnnotations:
                additionalProperties:
                  type: string
                description: For the members' pods.
                type: object
              podLabels:
                additionalProperties:
                  type: string
                description: For the members' pods, beside the operator's own.
                type: object
                x-kubernetes-validations:
                - message: spec.podLabels cannot set app.kubernetes.io/name, instance, component or managed-by
                  rule: '!["app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/component", "app.kubernetes.io/managed-by"].exists(key, key in self)'
              podSecurityContext:
                description: A pod's securityContext. Each field that is set replaces the default for that field.
                properties:
                  appArmorProfile:
                    properties:
                      localhostProfile:
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    type: object
                  fsGroup:
                    format: int64
                    type: integer
                  fsGroupChangePolicy:
                    type: string
                  runAsGroup:
                    format: int64
                    type: integer
                  runAsNonRoot:
                    type: boolean
                  runAsUser:
                    format: int64
                    type: integer
                  seLinuxChangePolicy:
                    type: string
                  seLinuxOptions:
                    properties:
                      level:
                        type: string
                      role:
                        type: string
                      type:
                        type: string
                      user:
                        type: string
                    type: object
                  seccompProfile:
                    properties:
                      localhostProfile:
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    type: object
                  supplementalGroups:
                    items:
                      format: int64
                      type: integer
                    type: array
                  supplementalGroupsPolicy:
                    type: string
                  sysctls:
                    items:
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                      required:
                      - name
                      - value
                      type: object
                    type: array
                  windowsOptions:
                    properties:
                      gmsaCredentialSpec:
                        type: string
                      gmsaCredentialSpecName:
                        type: string
                      hostProcess:
                        type: boolean
                      runAsUserName:
                        type: string
                    type: object
                type: object
              priorityClassName:
                description: As in a pod.
                type: string
              replicas:
                default: 4
                description: 'The members that order and execute requests: 4, 7 or 10, of which 1, 2 or 3 may crash or lie. Immutable.'
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: spec.replicas must be 4, 7 or 10
                  rule: self in [4, 7, 10]
                - message: spec.replicas cannot be changed
                  rule: self == oldSelf
              resources:
                default:
                  limits: {}
                  requests: {}
                description: Each member's compute resources, as in a container. The memory request defaults to 256Mi, and the limit to 2Gi or the request if that is more. The limit bounds the quota.
                properties:
                  limits:
                    default: {}
                    description: The most that a member may use.
                    properties:
                      cpu:
                        description: Cores, such as 2 or 500m.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                      ephemeral-storage:
                        description: Bytes of the node's own disk, which a member uses only for its container's log.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                      memory:
                        description: Bytes of memory, such as 4Gi.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: spec.resources.limits.memory must be a quantity of at least 256Mi
                          rule: '!(self == string(self) ? quantity(self) : quantity(''0'').add(int(self))).isLessThan(quantity(''256Mi''))'
                    type: object
                  requests:
                    default: {}
                    description: What the scheduler sets aside.
                    properties:
                      cpu:
                        description: Cores, such as 2 or 500m.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                      ephemeral-storage:
                        description: Bytes of the node's own disk, which a member uses only for its container's log.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                      memory:
                        description: Bytes of memory, such as 4Gi.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                    type: object
                type: object
                x-kubernetes-validations:
                - message: spec.resources.requests.cpu must not be more than spec.resources.limits.cpu
                  rule: '!has(self.requests.cpu) || !has(self.limits.cpu) || !(self.requests.cpu == string(self.requests.cpu) ? quantity(self.requests.cpu) : quantity(''0'').add(int(self.requests.cpu))).isGreaterThan((self.limits.cpu == string(self.limits.cpu) ? quantity(self.limits.cpu) : quantity(''0'').add(int(self.limits.cpu))))'
                - message: spec.resources.requests.memory must not be more than spec.resources.limits.memory
                  rule: '!has(self.requests.memory) || !has(self.limits.memory) || !(self.requests.memory == string(self.requests.memory) ? quantity(self.requests.memory) : quantity(''0'').add(int(self.requests.memory))).isGreaterThan((self.limits.memory == string(self.limits.memory) ? quantity(self.limits.memory) : quantity(''0'').add(int(self.limits.memory))))'
                - message: spec.resources.requests.ephemeral-storage must not be more than spec.resources.limits.ephemeral-storage
                  rule: '!has(self.requests.ephemeral__dash__storage) || !has(self.limits.ephemeral__dash__storage) || !(self.requests.ephemeral__dash__storage == string(self.requests.ephemeral__dash__storage) ? quantity(self.requests.ephemeral__dash__storage) : quantity(''0'').add(int(self.requests.ephemeral__dash__storage))).isGreaterThan((self.limits.ephemeral__dash__storage == string(self.limits.ephemeral__dash__storage) ? quantity(self.limits.ephemeral__dash__storage) : quantity(''0'').add(int(self.limits.ephemeral__dash__storage))))'
              restoreFrom:
                description: Founds a new resource from a backup, once. It is ignored from then on.
                properties:
                  backup:
                    description: Its name, as in status.backup.name, or the name of the resource whose newest it is.
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: spec.restoreFrom.backup must be a resource's name, or a backup's as in status.backup.name
                      rule: self.matches(r'^[-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*(/[-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*)*/?$')
                  s3:
                    description: Where the backup is. Without it, the members wait for `quorate restore` or `quorate import`.
                    properties:
                      bucket:
                        description: The bucket's name.
                        maxLength: 255
                        type: string
                        x-kubernetes-validations:
                        - message: spec.restoreFrom.s3.bucket must be a bucket's name alone, without s3:// or a path
                          rule: self.matches(r'^[a-zA-Z0-9][-_.a-zA-Z0-9]+$')
                      credentialsSecret:
                        description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and perhaps AWS_SESSION_TOKEN and the endpoint's ca.crt.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: spec.restoreFrom.s3.credentialsSecret must be the name of a Secret
                          rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                      endpoint:
                        description: The storage's URL. Defaults to AWS.
                        maxLength: 512
                        type: string
                        x-kubernetes-validations:
                        - message: spec.restoreFrom.s3.endpoint must be a URL, such as https://s3.example.com
                          rule: self.matches(r'^https?://[-_.:a-zA-Z0-9\[\]]+(/[-_./a-zA-Z0-9]*)?$')
                      prefix:
                        default: ''
                        description: A folder in it.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: spec.restoreFrom.s3.prefix must be a path of letters, digits and - _ . =
                          rule: self.matches(r'^/?([-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*(/[-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*)*/?)?$')
                      region:
                        default: us-east-1
                        description: The bucket's region.
                        maxLength: 64
                        type: string
                        x-kubernetes-validations:
                        - message: spec.restoreFrom.s3.region must be a region's name, such as eu-west-1
                          rule: self.matches(r'^[-_a-zA-Z0-9]+$')
                    required:
                    - bucket
                    - credentialsSecret
                    type: object
                type: object
                x-kubernetes-validations:
                - message: spec.restoreFrom must have both s3 and backup, or neither
                  rule: has(self.s3) == has(self.backup)
              serverCertificateSecret:
                description: A Secret with tls.crt and tls.key, and perhaps their ca.crt. Members show that certificate to the clients that ask for a DNS name in it, and their own to the rest.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: spec.serverCertificateSecret must be the name of a Secret
                  rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              service:
                description: The clients' Service.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Such as those that configure a load balancer.
                    type: object
                  type:
                    default: ClusterIP
                    description: ClusterIP, NodePort or LoadBalancer.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                type: object
              storage:
                default:
                  size: 8Gi
                  whenDeleted: Retain
                description: Each member's volume.
                properties:
                  size:
                    default: 8Gi
                    description: The volume's size, at least 256Mi. It bounds the quota. It can grow, if its class allows.
                    minimum: 0.0
                    pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: spec.storage.size must be a quantity of at least 256Mi
                      rule: '!(self == string(self) ? quantity(self) : quantity(''0'').add(int(self))).isLessThan(quantity(''256Mi''))'
                    - message: spec.storage.size cannot shrink
                      rule: '(self == string(self) ? quantity(self) : quantity(''0'').add(int(self))).compareTo((oldSelf == string(oldSelf) ? quantity(oldSelf) : quantity(''0'').add(int(oldSelf)))) >= 0'
                  storageClassName:
                    description: Defaults to the cluster's default class. Immutable.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: spec.storage.storageClassName must be the name of a StorageClass
                      rule: self == '' || self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  whenDeleted:
                    default: Retain
                    description: 'What deleting the resource does to its volumes and identity. Retain: they stay, and applying the resource again brings the data back. Delete: they are destroyed.'
                    enum:
                    - Retain
                    - Delete
                    type: string
                type: object
                x-kubernetes-validations:
                - message: spec.storage.storageClassName cannot be changed, added or removed
                  rule: 'has(self.storageClassName) ? has(oldSelf.storageClassName) && self.storageClassName == oldSelf.storageClassName : !has(oldSelf.storageClassName)'
              tokenRetention:
                default: 5m
                description: 'How long a login token lasts without being used: a duration such as 5m.'
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: spec.tokenRetention must be a positive duration such as 5m
                  rule: self.matches('^([0-9]{1,9}[smhd])+$') && self.matches('[1-9]')
              tolerations:
                description: As in a pod.
                items:
                  properties:
                    effect:
                      type: string
                    key:
                      type: string
                    operator:
                      type: string
                    tolerationSeconds:
                      format: int64
                      type: integer
                    value:
                      type: string
                  type: object
                type: array
            type: object
            x-kubernetes-validations:
            - message: spec.clientCASecret needs clientSecurity MutualTLS, or a client could do without a certificate
              rule: '!(has(self.clientCASecret)) || self.clientSecurity == ''MutualTLS'''
            - message: spec.serverCertificateSecret is of no use with clientSecurity Plaintext
              rule: '!has(self.serverCertificateSecret) || self.clientSecurity != ''Plaintext'''
            - message: spec.clientCertificates needs clientSecurity MutualTLS, or a client could do without a certificate
              rule: '!(has(self.clientCertificates) && self.clientCertificates.exists(it, has(it.prefix))) || self.clientSecurity == ''MutualTLS'''
            - message: spec.podSecurityContext.runAsUser cannot be changed, since it owns the files on the volumes
              rule: '(has(self.podSecurityContext) && has(self.podSecurityContext.runAsUser) ? self.podSecurityContext.runAsUser : -1) == (has(oldSelf.podSecurityContext) && has(oldSelf.podSecurityContext.runAsUser) ? oldSelf.podSecurityContext.runAsUser : -1)'
            - message: spec.restoreFrom cannot be added to a resource that exists; restore into a new one
              rule: '!has(self.restoreFrom) || has(oldSelf.restoreFrom)'
          status:
            description: What the operator last saw.
            properties:
              backup:
                description: The last backup that was stored in S3 and read back whole.
                properties:
                  bytes:
                    description: Its size.
                    format: int64
                    type: integer
                  checksum:
                    description: The SHA-256 of all but its last 32 bytes, which repeat it.
                    type: string
                  name:
                    description: What spec.restoreFrom.backup would say.
                    type: string
                  time:
                    description: It has every write that was acknowledged before.
                    format: date-time
                    type: string
                  url:
                    description: Where it is.
                    type: string
                required:
                - bytes
                - checksum
                - name
                - time
                - url
                type: object
              backupRequest:
                description: The last value of the annotation quorate.dev/backup that an attempt was made for.
                type: string
              conditions:
                description: 'Available: it serves. Ready: every member is healthy and as the spec says. Consistent: the members'' digests agree (not on a mesh). Spread: no node holds more members than can be lost. BackedUp: the last backup succeeded, and none is overdue.'
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              cutLinks:
                description: In a mesh, the links on which a live member is not heard. At most 100 are listed.
                items:
                  properties:
                    from:
                      description: The member that is not heard.
                      type: string
                    oneWay:
                      description: Whether the other direction works.
                      type: boolean
                    to:
                      description: The member that does not hear it.
                      type: string
                  required:
                  - from
                  - oneWay
                  - to
                  type: object
                type: array
              defaultImage:
                description: The image that members run while spec.image is not set. Upgrading the operator keeps it.
                type: string
              healthy:
                description: How many members are healthy, out of how many, such as 2/3.
                type: string
              history:
                description: In a mesh, one entry for each member that has ever failed.
                items:
                  description: The failures of one member, whichever pods it has had.
                  properties:
                    failures:
                      description: How often it has been suspected or has crashed. A drained node that is turned off is noted below, but not counted.
                      format: int64
                      type: integer
                    lastCause:
                      description: As in members[].cause.
                      type: string
                    lastIncarnation:
                      description: The incarnation that failed last.
                      type: string
                    lastTime:
                      description: When the last failure was first seen.
                      format: date-time
                      type: string
                    member:
                      description: The member's name, which with placement EveryNode is its node's.
                      type: string
                  required:
                  - failures
                  - lastCause
                  - lastTime
                  - member
                  type: object
                type: array
              lastLeader:
                description: The member that was last seen to lead. It stays while nobody does.
                properties:
                  name:
                    description: As in members[].name.
                    type: string
                  process:
                    description: Its container's id. It tells a leader that was restarted from one that never stopped.
                    type: string
                required:
                - name
                - process
                type: object
              members:
                description: One entry for each pod.
                items:
                  properties:
                    cause:
                      description: 'In a mesh, why its peers do not hear it: Unknown, Crashed, Hung, Network, NodeDown or NodeDrained.'
                      type: string
                    incarnation:
                      description: Made when its volume is formatted, so a rebuild changes it and a restart does not. A member with no volume has a new one at each start.
                      type: string
                    leader:
                      description: Whether it leads. In a BftCluster, whether it is the primary.
                      type: boolean
                    name:
                      description: Its pod's name or, with placement EveryNode, its node's.
                      type: string
                    node:
                      description: The node that it runs on.
                      type: string
                    pod:
                      description: Its pod's name, where that is not its own.
                      type: string
                    rebuilds:
                      description: How often it has been rebuilt since it was last healthy for an hour. Further rebuilds wait from 2, and halt at 5.
                      format: int32
                      type: integer
                    role:
                      description: What it does in the cluster.
                      type: string
                    state:
                      description: 'Healthy. Joining: starting or catching up. Suspected: not answering. Faulty: its volume is lost or damaged, or its state is wrong.'
                      enum:
                      - Healthy
                      - Joining
                      - Suspected
                      - Faulty
                      type: string
                  required:
                  - leader
                  - name
                  - role
                  - state
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              quota:
                description: The same as quotaBytes, as a quantity.
                type: string
              quotaBytes:
                description: The most that the store will hold, history included. It follows from the memory limit and the volume size.
                format: int64
                type: integer
              replicas:
                default: 0
                description: How many seats there are in the role that spec.replicas counts.
                format: int32
                type: integer
              restoredFrom:
                description: The backup that the cluster was founded from.
                type: string
            type: object
        required:
        - spec
        title: BftCluster
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 40 lower-case letters, digits and hyphens, start with a letter and not end with a hyphen
          rule: size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: replicatedreservationservices.quorate.dev
spec:
  group: quorate.dev
  names:
    categories:
    - quorate
    kind: ReplicatedReservationService
    plural: replicatedreservationservices
    shortNames:
    - reservations
    - rrs
    singular: replicatedreservationservice
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.healthy
      name: Healthy
      type: string
    - jsonPath: .status.members[?(@.leader==true)].name
      name: Leader
      type: string
    - jsonPath: .status.quota
      name: Quota
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Vehicle reservations over SOAP and JSON, which stay right while a replica lies.
        properties:
          spec:
            default:
              budget: 1000.0
              clientSecurity: MutualTLS
              crossOfficeLimit: 1
              deadNodeGrace: 5m
              faultInjection: false
              fleet: []
              frontends: 2
              hibernated: false
              networkPolicy: false
              offices:
              - MTL
              - WPG
              - BNF
              paused: false
              pricing: Flat
              replicas: 4
              resources:
                limits: {}
                requests: {}
              sequencers: 3
              storage:
                size: 8Gi
                whenDeleted: Retain
            description: Every field is optional.
            properties:
              advertisedURLs:
                description: Where clients should find each member, for those that ask for the member list, such as https://kv.example.com:2379. $(POD_NAME) stands for the member's name. The hosts are put in the members' certificates. Defaults to each pod's own name in the cluster.
                items:
                  maxLength: 280
                  type: string
                maxItems: 8
                type: array
                x-kubernetes-validations:
                - message: spec.advertisedURLs must each have only a scheme, a lower-case host and a port, such as https://kv.example.com:2379
                  rule: self.all(item, item.matches(r'^https?://(([-a-z0-9.]|[$][(]POD_NAME[)])+|\[[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*\]):[0-9]{1,5}$'))
              affinity:
                description: As in a pod. A podAntiAffinity replaces the one that spreads the members over nodes.
                properties:
                  nodeAffinity:
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            preference:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            weight:
                              format: int32
                              type: integer
                          required:
                          - preference
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        properties:
                          nodeSelectorTerms:
                            items:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            type: array
                        required:
                        - nodeSelectorTerms
                        type: object
                    type: object
                  podAffinity:
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            podAffinityTerm:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            labelSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            matchLabelKeys:
                              items:
                                type: string
                              type: array
                            mismatchLabelKeys:
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            namespaces:
                              items:
                                type: string
                              type: array
                            topologyKey:
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                    type: object
                  podAntiAffinity:
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            podAffinityTerm:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            labelSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            matchLabelKeys:
                              items:
                                type: string
                              type: array
                            mismatchLabelKeys:
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            namespaces:
                              items:
                                type: string
                              type: array
                            topologyKey:
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                    type: object
                type: object
              backup:
                description: Backups to S3-compatible storage.
                properties:
                  keep:
                    default: 14
                    description: How many of this cluster's backups to keep. The oldest are deleted.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: spec.backup.keep must be from 1 to 10000
                      rule: self >= 1 && self <= 10000
                  s3:
                    description: Where they go.
                    properties:
                      bucket:
                        description: The bucket's name.
                        maxLength: 255
                        type: string
                        x-kubernetes-validations:
                        - message: spec.backup.s3.bucket must be a bucket's name alone, without s3:// or a path
                          rule: self.matches(r'^[a-zA-Z0-9][-_.a-zA-Z0-9]+$')
                      credentialsSecret:
                        description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and perhaps AWS_SESSION_TOKEN and the endpoint's ca.crt.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: spec.backup.s3.credentialsSecret must be the name of a Secret
                          rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                      endpoint:
                        description: The storage's URL. Defaults to AWS.
                        maxLength: 512
                        type: string
                        x-kubernetes-validations:
                        - message: spec.backup.s3.endpoint must be a URL, such as https://s3.example.com
                          rule: self.matches(r'^https?://[-_.:a-zA-Z0-9\[\]]+(/[-_./a-zA-Z0-9]*)?$')
                      prefix:
                        default: ''
                        description: A folder in it.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: spec.backup.s3.prefix must be a path of letters, digits and - _ . =
                          rule: self.matches(r'^/?([-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*(/[-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*)*/?)?$')
                      region:
                        default: us-east-1
                        description: The bucket's region.
                        maxLength: 64
                        type: string
                        x-kubernetes-validations:
                        - message: spec.backup.s3.region must be a region's name, such as eu-west-1
                          rule: self.matches(r'^[-_a-zA-Z0-9]+$')
                    required:
                    - bucket
                    - credentialsSecret
                    type: object
                  schedule:
                    description: When to take them, as in a CronJob and in UTC, such as "0 3 * * *" or @hourly. Without it, only `quorate backup` takes one.
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: spec.backup.schedule must be five cron fields, such as "0 3 * * *", or @hourly, @daily, @weekly, @monthly or @yearly
                      rule: self.matches(r'^ *(@(hourly|daily|weekly|monthly|yearly)|[-*?/,0-9a-zA-Z]+( +[-*?/,0-9a-zA-Z]+){4}) *$')
                required:
                - s3
                type: object
              budget:
                default: 1000.0
                description: What a customer starts with, in dollars. A change does not affect those who have paid for anything.
                format: double
                type: number
                x-kubernetes-validations:
                - message: spec.budget must be in whole cents, from 0 to 1000000
                  rule: (double(self) * 100.0) >= 0.0 && (double(self) * 100.0) <= 100000000.0 && (double(self) * 100.0) - double(int((double(self) * 100.0) + 0.00005)) < 0.00005
              clientCASecret:
                description: A Secret with a ca.crt. Clients may show a certificate under it, or under the resource's own.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: spec.clientCASecret must be the name of a Secret
                  rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              clientCertificates:
                description: Users that each get a client certificate in their own name, in the Secret NAME-client-USER.
                items:
                  properties:
                    name:
                      description: The user.
                      maxLength: 63
                      type: string
                    prefix:
                      description: In a key-value store, the certificate then opens the keys with this prefix and nothing else, whether or not authentication is on.
                      maxLength: 128
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: spec.clientCertificates must have names of lower-case letters, digits, hyphens and dots
                  rule: self.all(it, it.name.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'))
                - message: spec.clientCertificates can have a prefix only in a key-value store
                  rule: self.all(it, !has(it.prefix))
                - message: spec.clientCertificates must each be named manager, customer, or a user id in lower case, such as mtlu1111
                  rule: self.all(it, it.name.matches(r'^(manager|customer|[a-z]{3}[mu][a-z0-9]{4})$'))
              clientSecurity:
                default: MutualTLS
                description: 'How clients connect. MutualTLS: they must show a certificate, as in the Secret NAME-client. TLS: encrypted, and open to anyone who can reach the port until authentication is enabled through the client API. Plaintext: not encrypted either.'
                enum:
                - MutualTLS
                - TLS
                - Plaintext
                type: string
              crossOfficeLimit:
                default: 1
                description: How many bookings a customer may hold at each office but their own, from 0 to 200.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: spec.crossOfficeLimit must be from 0 to 200
                  rule: self >= 0 && self <= 200
              deadNodeGrace:
                default: 5m
                description: 'How long a node may be down before the members that are tied to it are replaced, volumes and all: a duration such as 5m, or Never.'
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: spec.deadNodeGrace must be a positive duration such as 90s, 1h30m or 7d, or Never
                  rule: self == 'Never' || (self.matches('^([0-9]{1,9}[smhd])+$') && self.matches('[1-9]'))
              extraCertificateNames:
                description: Further DNS names and IP addresses for the members' certificates.
                items:
                  maxLength: 253
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-validations:
                - message: spec.extraCertificateNames must each be a lower-case DNS name or an IP address
                  rule: self.all(item, item.matches(r'^(([*][.])?[a-z0-9]([-a-z0-9.]*[a-z0-9])?|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$'))
              faultInjection:
                default: false
                description: Lets `quorate fault` make members crash, freeze or go wrong. For test clusters.
                type: boolean
              fleet:
                default: []
                description: The vehicles that the service starts with. Managers change the fleet afterwards. Immutable.
                items:
                  properties:
                    id:
                      description: It starts with an office, as in MTL1001.
                      maxLength: 32
                      type: string
                    plate:
                      description: The licence plate.
                      maxLength: 32
                      type: string
                    price:
                      description: In dollars.
                      format: double
                      type: number
                    type:
                      description: Sedan, SUV or Truck.
                      enum:
                      - Sedan
                      - SUV
                      - Truck
                      type: string
                  required:
                  - id
                  - plate
                  - price
                  - type
                  type: object
                maxItems: 500
                type: array
                x-kubernetes-list-map-keys:
                - id
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: spec.fleet cannot be changed; managers add and remove vehicles
                  rule: self == oldSelf
                - message: spec.fleet has a price that must be in whole cents, from 0 to 1000000
                  rule: self.all(it, (double(it.price) * 100.0) >= 0.0 && (double(it.price) * 100.0) <= 100000000.0 && (double(it.price) * 100.0) - double(int((double(it.price) * 100.0) + 0.00005)) < 0.00005)
                - message: spec.fleet must have plates of ASCII letters, digits, spaces and signs
                  rule: self.all(it, it.plate.matches('^[!-~]([ -~]*[!-~])?$'))
              frontends:
                default: 2
                description: The members that serve clients and vote on the replicas' replies, from 1 to 16.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: spec.frontends must be from 1 to 16
                  rule: self >= 1 && self <= 16
              hibernated:
                default: false
                description: While true, no pod runs. The volumes and the identity stay.
                type: boolean
              image:
                description: The members' image. Defaults to the operator's image when the resource was created, which is in status.defaultImage. A change restarts the members one at a time.
                maxLength: 512
                type: string
                x-kubernetes-validations:
                - message: spec.image must be an image name, without spaces
                  rule: self.matches('^[!-~]+$')
              imagePullSecrets:
                description: As in a pod.
                items:
                  properties:
                    name:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              networkPolicy:
                default: false
                description: Makes a NetworkPolicy that opens the peer port to the members alone, the admin port to the operator alone, and the client and probe ports to everybody.
                type: boolean
              nodeSelector:
                additionalProperties:
                  type: string
                description: As in a pod.
                type: object
              offices:
                default:
                - MTL
                - WPG
                - BNF
                description: Three capital letters each. Offices can be added, but not removed.
                items:
                  maxLength: 3
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-validations:
                - message: spec.offices must be one or more different codes of three capital letters
                  rule: size(self) > 0 && self.all(a, a.matches('^[A-Z]{3}$') && self.exists_one(b, a == b))
                - message: spec.offices cannot lose an office
                  rule: oldSelf.all(office, office in self)
              paused:
                default: false
                description: While true, the operator watches and reports, but repairs and restarts nothing.
                type: boolean
              podAnnotations:
                additionalProperties:
                  type: string
                description: For the members' pods.
                type: object
              podLabels:
                additionalProperties:
                  type: string
                description: For the members' pods, beside the operator's own.
                type: object
                x-kubernetes-validations:
                - message: spec.podLabels cannot set app.kubernetes.io/name, instance, component or managed-by
                  rule: '!["app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/component", "app.kubernetes.io/managed-by"].exists(key, key in self)'
              podSecurityContext:
                description: A pod's securityContext. Each field that is set replaces the default for that field.
                properties:
                  appArmorProfile:
                    properties:
                      localhostProfile:
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    type: object
                  fsGroup:
                    format: int64
                    type: integer
                  fsGroupChangePolicy:
                    type: string
                  runAsGroup:
                    format: int64
                    type: integer
                  runAsNonRoot:
                    type: boolean
                  runAsUser:
                    format: int64
                    type: integer
                  seLinuxChangePolicy:
                    type: string
                  seLinuxOptions:
                    properties:
                      level:
                        type: string
                      role:
                        type: string
                      type:
                        type: string
                      user:
                        type: string
                    type: object
                  seccompProfile:
                    properties:
                      localhostProfile:
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    type: object
                  supplementalGroups:
                    items:
                      format: int64
                      type: integer
                    type: array
                  supplementalGroupsPolicy:
                    type: string
                  sysctls:
                    items:
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                      required:
                      - name
                      - value
                      type: object
                    type: array
                  windowsOptions:
                    properties:
                      gmsaCredentialSpec:
                        type: string
                      gmsaCredentialSpecName:
                        type: string
                      hostProcess:
                        type: boolean
                      runAsUserName:
                        type: string
                    type: object
                type: object
              pricing:
                default: Flat
                description: 'Flat: a vehicle''s price is for a whole reservation. PerDay: it is for each day of it. A booking keeps the pricing that it was made under.'
                enum:
                - Flat
                - PerDay
                type: string
              priorityClassName:
                description: As in a pod.
                type: string
              replicas:
                default: 4
                description: The members that execute requests, from 3 to 9. One may lie, and two others must answer.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: spec.replicas must be from 3 to 9
                  rule: self >= 3 && self <= 9
              resources:
                default:
                  limits: {}
                  requests: {}
                description: Each member's compute resources, as in a container. The memory request defaults to 256Mi, and the limit to 2Gi or the request if that is more. The limit bounds the quota.
                properties:
                  limits:
                    default: {}
                    description: The most that a member may use.
                    properties:
                      cpu:
                        description: Cores, such as 2 or 500m.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                      ephemeral-storage:
                        description: Bytes of the node's own disk, which a member uses only for its container's log.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                      memory:
                        description: Bytes of memory, such as 4Gi.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: spec.resources.limits.memory must be a quantity of at least 256Mi
                          rule: '!(self == string(self) ? quantity(self) : quantity(''0'').add(int(self))).isLessThan(quantity(''256Mi''))'
                    type: object
                  requests:
                    default: {}
                    description: What the scheduler sets aside.
                    properties:
                      cpu:
                        description: Cores, such as 2 or 500m.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                      ephemeral-storage:
                        description: Bytes of the node's own disk, which a member uses only for its container's log.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                      memory:
                        description: Bytes of memory, such as 4Gi.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                    type: object
                type: object
                x-kubernetes-validations:
                - message: spec.resources.requests.cpu must not be more than spec.resources.limits.cpu
                  rule: '!has(self.requests.cpu) || !has(self.limits.cpu) || !(self.requests.cpu == string(self.requests.cpu) ? quantity(self.requests.cpu) : quantity(''0'').add(int(self.requests.cpu))).isGreaterThan((self.limits.cpu == string(self.limits.cpu) ? quantity(self.limits.cpu) : quantity(''0'').add(int(self.limits.cpu))))'
                - message: spec.resources.requests.memory must not be more than spec.resources.limits.memory
                  rule: '!has(self.requests.memory) || !has(self.limits.memory) || !(self.requests.memory == string(self.requests.memory) ? quantity(self.requests.memory) : quantity(''0'').add(int(self.requests.memory))).isGreaterThan((self.limits.memory == string(self.limits.memory) ? quantity(self.limits.memory) : quantity(''0'').add(int(self.limits.memory))))'
                - message: spec.resources.requests.ephemeral-storage must not be more than spec.resources.limits.ephemeral-storage
                  rule: '!has(self.requests.ephemeral__dash__storage) || !has(self.limits.ephemeral__dash__storage) || !(self.requests.ephemeral__dash__storage == string(self.requests.ephemeral__dash__storage) ? quantity(self.requests.ephemeral__dash__storage) : quantity(''0'').add(int(self.requests.ephemeral__dash__storage))).isGreaterThan((self.limits.ephemeral__dash__storage == string(self.limits.ephemeral__dash__storage) ? quantity(self.limits.ephemeral__dash__storage) : quantity(''0'').add(int(self.limits.ephemeral__dash__storage))))'
              restoreFrom:
                description: Founds a new resource from a backup, once. It is ignored from then on.
                properties:
                  backup:
                    description: Its name, as in status.backup.name, or the name of the resource whose newest it is.
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: spec.restoreFrom.backup must be a resource's name, or a backup's as in status.backup.name
                      rule: self.matches(r'^[-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*(/[-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*)*/?$')
                  s3:
                    description: Where the backup is. Without it, the members wait for `quorate restore` or `quorate import`.
                    properties:
                      bucket:
                        description: The bucket's name.
                        maxLength: 255
                        type: string
                        x-kubernetes-validations:
                        - message: spec.restoreFrom.s3.bucket must be a bucket's name alone, without s3:// or a path
                          rule: self.matches(r'^[a-zA-Z0-9][-_.a-zA-Z0-9]+$')
                      credentialsSecret:
                        description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and perhaps AWS_SESSION_TOKEN and the endpoint's ca.crt.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: spec.restoreFrom.s3.credentialsSecret must be the name of a Secret
                          rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                      endpoint:
                        description: The storage's URL. Defaults to AWS.
                        maxLength: 512
                        type: string
                        x-kubernetes-validations:
                        - message: spec.restoreFrom.s3.endpoint must be a URL, such as https://s3.example.com
                          rule: self.matches(r'^https?://[-_.:a-zA-Z0-9\[\]]+(/[-_./a-zA-Z0-9]*)?$')
                      prefix:
                        default: ''
                        description: A folder in it.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: spec.restoreFrom.s3.prefix must be a path of letters, digits and - _ . =
                          rule: self.matches(r'^/?([-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*(/[-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*)*/?)?$')
                      region:
                        default: us-east-1
                        description: The bucket's region.
                        maxLength: 64
                        type: string
                        x-kubernetes-validations:
                        - message: spec.restoreFrom.s3.region must be a region's name, such as eu-west-1
                          rule: self.matches(r'^[-_a-zA-Z0-9]+$')
                    required:
                    - bucket
                    - credentialsSecret
                    type: object
                type: object
                x-kubernetes-validations:
                - message: spec.restoreFrom must have both s3 and backup, or neither
                  rule: has(self.s3) == has(self.backup)
              sequencers:
                default: 3
                description: The members that order requests, from 1 to 7. A majority must be up.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: spec.sequencers must be from 1 to 7
                  rule: self >= 1 && self <= 7
              serverCertificateSecret:
                description: A Secret with tls.crt and tls.key, and perhaps their ca.crt. Members show that certificate to the clients that ask for a DNS name in it, and their own to the rest.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: spec.serverCertificateSecret must be the name of a Secret
                  rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              service:
                description: The clients' Service.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Such as those that configure a load balancer.
                    type: object
                  type:
                    default: ClusterIP
                    description: ClusterIP, NodePort or LoadBalancer.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                type: object
              storage:
                default:
                  size: 8Gi
                  whenDeleted: Retain
                description: Each member's volume.
                properties:
                  size:
                    default: 8Gi
                    description: The volume's size, at least 256Mi. It bounds the quota. It can grow, if its class allows.
                    minimum: 0.0
                    pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: spec.storage.size must be a quantity of at least 256Mi
                      rule: '!(self == string(self) ? quantity(self) : quantity(''0'').add(int(self))).isLessThan(quantity(''256Mi''))'
                    - message: spec.storage.size cannot shrink
                      rule: '(self == string(self) ? quantity(self) : quantity(''0'').add(int(self))).compareTo((oldSelf == string(oldSelf) ? quantity(oldSelf) : quantity(''0'').add(int(oldSelf)))) >= 0'
                  storageClassName:
                    description: Defaults to the cluster's default class. Immutable.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: spec.storage.storageClassName must be the name of a StorageClass
                      rule: self == '' || self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  whenDeleted:
                    default: Retain
                    description: 'What deleting the resource does to its volumes and identity. Retain: they stay, and applying the resource again brings the data back. Delete: they are destroyed.'
                    enum:
                    - Retain
                    - Delete
                    type: string
                type: object
                x-kubernetes-validations:
                - message: spec.storage.storageClassName cannot be changed, added or removed
                  rule: 'has(self.storageClassName) ? has(oldSelf.storageClassName) && self.storageClassName == oldSelf.storageClassName : !has(oldSelf.storageClassName)'
              tolerations:
                description: As in a pod.
                items:
                  properties:
                    effect:
                      type: string
                    key:
                      type: string
                    operator:
                      type: string
                    tolerationSeconds:
                      format: int64
                      type: integer
                    value:
                      type: string
                  type: object
                type: array
            type: object
            x-kubernetes-validations:
            - message: spec.clientCASecret needs clientSecurity MutualTLS, or a client could do without a certificate
              rule: '!(has(self.clientCASecret)) || self.clientSecurity == ''MutualTLS'''
            - message: spec.serverCertificateSecret is of no use with clientSecurity Plaintext
              rule: '!has(self.serverCertificateSecret) || self.clientSecurity != ''Plaintext'''
            - message: spec.fleet must have ids that start with one of spec.offices, as in MTL1001
              rule: self.fleet.all(it, it.id.matches('^[A-Z]{3}[!-~]+$') && it.id.substring(0, 3) in self.offices)
            - message: spec.clientCertificates needs clientSecurity MutualTLS, or a client could do without a certificate
              rule: '!(has(self.clientCertificates)) || self.clientSecurity == ''MutualTLS'''
            - message: spec.podSecurityContext.runAsUser cannot be changed, since it owns the files on the volumes
              rule: '(has(self.podSecurityContext) && has(self.podSecurityContext.runAsUser) ? self.podSecurityContext.runAsUser : -1) == (has(oldSelf.podSecurityContext) && has(oldSelf.podSecurityContext.runAsUser) ? oldSelf.podSecurityContext.runAsUser : -1)'
            - message: spec.restoreFrom cannot be added to a resource that exists; restore into a new one
              rule: '!has(self.restoreFrom) || has(oldSelf.restoreFrom)'
          status:
            description: What the operator last saw.
            properties:
              backup:
                description: The last backup that was stored in S3 and read back whole.
                properties:
                  bytes:
                    description: Its size.
                    format: int64
                    type: integer
                  checksum:
                    description: The SHA-256 of all but its last 32 bytes, which repeat it.
                    type: string
                  name:
                    description: What spec.restoreFrom.backup would say.
                    type: string
                  time:
                    description: It has every write that was acknowledged before.
                    format: date-time
                    type: string
                  url:
                    description: Where it is.
                    type: string
                required:
                - bytes
                - checksum
                - name
                - time
                - url
                type: object
              backupRequest:
                description: The last value of the annotation quorate.dev/backup that an attempt was made for.
                type: string
              conditions:
                description: 'Available: it serves. Ready: every member is healthy and as the spec says. Consistent: the members'' digests agree (not on a mesh). Spread: no node holds more members than can be lost. BackedUp: the last backup succeeded, and none is overdue.'
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              cutLinks:
                description: In a mesh, the links on which a live member is not heard. At most 100 are listed.
                items:
                  properties:
                    from:
                      description: The member that is not heard.
                      type: string
                    oneWay:
                      description: Whether the other direction works.
                      type: boolean
                    to:
                      description: The member that does not hear it.
                      type: string
                  required:
                  - from
                  - oneWay
                  - to
                  type: object
                type: array
              defaultImage:
                description: The image that members run while spec.image is not set. Upgrading the operator keeps it.
                type: string
              healthy:
                description: How many members are healthy, out of how many, such as 2/3.
                type: string
              history:
                description: In a mesh, one entry for each member that has ever failed.
                items:
                  description: The failures of one member, whichever pods it has had.
                  properties:
                    failures:
                      description: How often it has been suspected or has crashed. A drained node that is turned off is noted below, but not counted.
                      format: int64
                      type: integer
                    lastCause:
                      description: As in members[].cause.
                      type: string
                    lastIncarnation:
                      description: The incarnation that failed last.
                      type: string
                    lastTime:
                      description: When the last failure was first seen.
                      format: date-time
                      type: string
                    member:
                      description: The member's name, which with placement EveryNode is its node's.
                      type: string
                  required:
                  - failures
                  - lastCause
                  - lastTime
                  - member
                  type: object
                type: array
              lastLeader:
                description: The member that was last seen to lead. It stays while nobody does.
                properties:
                  name:
                    description: As in members[].name.
                    type: string
                  process:
                    description: Its container's id. It tells a leader that was restarted from one that never stopped.
                    type: string
                required:
                - name
                - process
                type: object
              members:
                description: One entry for each pod.
                items:
                  properties:
                    cause:
                      description: 'In a mesh, why its peers do not hear it: Unknown, Crashed, Hung, Network, NodeDown or NodeDrained.'
                      type: string
                    incarnation:
                      description: Made when its volume is formatted, so a rebuild changes it and a restart does not. A member with no volume has a new one at each start.
                      type: string
                    leader:
                      description: Whether it leads. In a BftCluster, whether it is the primary.
                      type: boolean
                    name:
                      description: Its pod's name or, with placement EveryNode, its node's.
                      type: string
                    node:
                      description: The node that it runs on.
                      type: string
                    pod:
                      description: Its pod's name, where that is not its own.
                      type: string
                    rebuilds:
                      description: How often it has been rebuilt since it was last healthy for an hour. Further rebuilds wait from 2, and halt at 5.
                      format: int32
                      type: integer
                    role:
                      description: What it does in the cluster.
                      type: string
                    state:
                      description: 'Healthy. Joining: starting or catching up. Suspected: not answering. Faulty: its volume is lost or damaged, or its state is wrong.'
                      enum:
                      - Healthy
                      - Joining
                      - Suspected
                      - Faulty
                      type: string
                  required:
                  - leader
                  - name
                  - role
                  - state
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              quota:
                description: The same as quotaBytes, as a quantity.
                type: string
              quotaBytes:
                description: The most that the store will hold, history included. It follows from the memory limit and the volume size.
                format: int64
                type: integer
              replicas:
                default: 0
                description: How many seats there are in the role that spec.replicas counts.
                format: int32
                type: integer
              restoredFrom:
                description: The backup that the cluster was founded from.
                type: string
            type: object
        required:
        - spec
        title: ReplicatedReservationService
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 40 lower-case letters, digits and hyphens, start with a letter and not end with a hyphen
          rule: size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: failuredetectormeshes.quorate.dev
spec:
  group: quorate.dev
  names:
    categories:
    - quorate
    kind: FailureDetectorMesh
    plural: failuredetectormeshes
    shortNames:
    - fdmesh
    - fdm
    singular: failuredetectormesh
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.healthy
      name: Healthy
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Pods that watch each other, and report failed pods, nodes and one-way links in seconds.
        properties:
          spec:
            default:
              ackTimeout: 100ms
              autodiscovery: false
              clientSecurity: MutualTLS
              deadNodeGrace: 5m
              faultInjection: false
              firstHostPort: 7370
              hibernated: false
              hostNetwork: false
              networkPolicy: false
              paused: false
              period: 500ms
              placement: Replicas
              resources:
                limits: {}
                requests: {}
              retries: 5
              tolerance: 700ms
            description: Every field is optional.
            properties:
              ackTimeout:
                default: 100ms
                description: How long a heartbeat waits for its acknowledgement before it is sent again. At most period.
                maxLength: 16
                type: string
                x-kubernetes-validations:
                - message: spec.ackTimeout must be a duration from 1ms to 1m, such as 100ms
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m))+$') && duration(self).getMilliseconds() >= 1 && duration(self).getMilliseconds() <= 60000
              affinity:
                description: As in a pod. A podAntiAffinity replaces the one that spreads the members over nodes.
                properties:
                  nodeAffinity:
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            preference:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            weight:
                              format: int32
                              type: integer
                          required:
                          - preference
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        properties:
                          nodeSelectorTerms:
                            items:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            type: array
                        required:
                        - nodeSelectorTerms
                        type: object
                    type: object
                  podAffinity:
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            podAffinityTerm:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            labelSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            matchLabelKeys:
                              items:
                                type: string
                              type: array
                            mismatchLabelKeys:
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            namespaces:
                              items:
                                type: string
                              type: array
                            topologyKey:
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                    type: object
                  podAntiAffinity:
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            podAffinityTerm:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            labelSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            matchLabelKeys:
                              items:
                                type: string
                              type: array
                            mismatchLabelKeys:
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            namespaces:
                              items:
                                type: string
                              type: array
                            topologyKey:
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                    type: object
                type: object
              autodiscovery:
                default: false
                description: Lets members list up to 64 others that hold the mesh's key, before the operator names them.
                type: boolean
              clientCASecret:
                description: A Secret with a ca.crt. Clients may show a certificate under it, or under the resource's own.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: spec.clientCASecret must be the name of a Secret
                  rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              clientCertificates:
                description: Users that each get a client certificate in their own name, in the Secret NAME-client-USER.
                items:
                  properties:
                    name:
                      description: The user.
                      maxLength: 63
                      type: string
                    prefix:
                      description: In a key-value store, the certificate then opens the keys with this prefix and nothing else, whether or not authentication is on.
                      maxLength: 128
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: spec.clientCertificates must have names of lower-case letters, digits, hyphens and dots
                  rule: self.all(it, it.name.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'))
                - message: spec.clientCertificates can have a prefix only in a key-value store
                  rule: self.all(it, !has(it.prefix))
              clientSecurity:
                default: MutualTLS
                description: 'How clients connect. MutualTLS: they must show a certificate, as in the Secret NAME-client. TLS: encrypted, and open to anyone who can reach the port until authentication is enabled through the client API. Plaintext: not encrypted either.'
                enum:
                - MutualTLS
                - TLS
                - Plaintext
                type: string
              deadNodeGrace:
                default: 5m
                description: 'How long a node may be down before the members that are tied to it are replaced, volumes and all: a duration such as 5m, or Never.'
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: spec.deadNodeGrace must be a positive duration such as 90s, 1h30m or 7d, or Never
                  rule: self == 'Never' || (self.matches('^([0-9]{1,9}[smhd])+$') && self.matches('[1-9]'))
              extraCertificateNames:
                description: Further DNS names and IP addresses for the members' certificates.
                items:
                  maxLength: 253
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-validations:
                - message: spec.extraCertificateNames must each be a lower-case DNS name or an IP address
                  rule: self.all(item, item.matches(r'^(([*][.])?[a-z0-9]([-a-z0-9.]*[a-z0-9])?|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$'))
              faultInjection:
                default: false
                description: Lets `quorate fault` make members crash, freeze or go wrong. For test clusters.
                type: boolean
              firstHostPort:
                default: 7370
                description: With hostNetwork, the members take this port and the next three, for clients, heartbeats, probes and the admin API. Immutable.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: spec.firstHostPort must be from 1024 to 65532
                  rule: self >= 1024 && self <= 65532
                - message: spec.firstHostPort cannot be changed
                  rule: self == oldSelf
              hibernated:
                default: false
                description: While true, no pod runs. The volumes and the identity stay.
                type: boolean
              hostNetwork:
                default: false
                description: Watch the nodes' own network rather than the pods'. Needs placement EveryNode. Immutable.
                type: boolean
                x-kubernetes-validations:
                - message: spec.hostNetwork cannot be changed
                  rule: self == oldSelf
              image:
                description: The members' image. Defaults to the operator's image when the resource was created, which is in status.defaultImage. A change restarts the members one at a time.
                maxLength: 512
                type: string
                x-kubernetes-validations:
                - message: spec.image must be an image name, without spaces
                  rule: self.matches('^[!-~]+$')
              imagePullSecrets:
                description: As in a pod.
                items:
                  properties:
                    name:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              networkPolicy:
                default: false
                description: Makes a NetworkPolicy that opens the peer port to the members alone, the admin port to the operator alone, and the client and probe ports to everybody.
                type: boolean
              nodeSelector:
                additionalProperties:
                  type: string
                description: As in a pod.
                type: object
              paused:
                default: false
                description: While true, the operator watches and reports, but repairs and restarts nothing.
                type: boolean
              period:
                default: 500ms
                description: The time between two heartbeats to one peer, from 10ms to 1m.
                maxLength: 16
                type: string
                x-kubernetes-validations:
                - message: spec.period must be a duration from 10ms to 1m, such as 500ms
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m))+$') && duration(self).getMilliseconds() >= 10 && duration(self).getMilliseconds() <= 60000
              placement:
                default: Replicas
                description: 'Replicas: so many pods, spread over the nodes. EveryNode: one pod on each Linux node, tainted ones too. Immutable.'
                enum:
                - Replicas
                - EveryNode
                type: string
                x-kubernetes-validations:
                - message: spec.placement cannot be changed
                  rule: self == oldSelf
              podAnnotations:
                additionalProperties:
                  type: string
                description: For the members' pods.
                type: object
              podLabels:
                additionalProperties:
                  type: string
                description: For the members' pods, beside the operator's own.
                type: object
                x-kubernetes-validations:
                - message: spec.podLabels cannot set app.kubernetes.io/name, instance, component or managed-by
                  rule: '!["app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/component", "app.kubernetes.io/managed-by"].exists(key, key in self)'
              podSecurityContext:
                description: A pod's securityContext. Each field that is set replaces the default for that field.
                properties:
                  appArmorProfile:
                    properties:
                      localhostProfile:
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    type: object
                  fsGroup:
                    format: int64
                    type: integer
                  fsGroupChangePolicy:
                    type: string
                  runAsGroup:
                    format: int64
                    type: integer
                  runAsNonRoot:
                    type: boolean
                  runAsUser:
                    format: int64
                    type: integer
                  seLinuxChangePolicy:
                    type: string
                  seLinuxOptions:
                    properties:
                      level:
                        type: string
                      role:
                        type: string
                      type:
                        type: string
                      user:
                        type: string
                    type: object
                  seccompProfile:
                    properties:
                      localhostProfile:
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    type: object
                  supplementalGroups:
                    items:
                      format: int64
                      type: integer
                    type: array
                  supplementalGroupsPolicy:
                    type: string
                  sysctls:
                    items:
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                      required:
                      - name
                      - value
                      type: object
                    type: array
                  windowsOptions:
                    properties:
                      gmsaCredentialSpec:
                        type: string
                      gmsaCredentialSpecName:
                        type: string
                      hostProcess:
                        type: boolean
                      runAsUserName:
                        type: string
                    type: object
                type: object
              priorityClassName:
                description: As in a pod.
                type: string
              replicas:
                description: The number of members, from 1 to 1000. Defaults to 3. Not with placement EveryNode.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: spec.replicas must be from 1 to 1000
                  rule: self >= 1 && self <= 1000
              resources:
                default:
                  limits: {}
                  requests: {}
                description: Each member's compute resources, as in a container. The requests default to 10m of CPU and 16Mi of memory, and the memory limit to 128Mi or the request if that is more.
                properties:
                  limits:
                    default: {}
                    description: The most that a member may use.
                    properties:
                      cpu:
                        description: Cores, such as 2 or 500m.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                      ephemeral-storage:
                        description: Bytes of the node's own disk, which a member uses only for its container's log.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                      memory:
                        description: Bytes of memory, such as 4Gi.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: spec.resources.limits.memory must be a quantity of at least 32Mi
                          rule: '!(self == string(self) ? quantity(self) : quantity(''0'').add(int(self))).isLessThan(quantity(''32Mi''))'
                    type: object
                  requests:
                    default: {}
                    description: What the scheduler sets aside.
                    properties:
                      cpu:
                        description: Cores, such as 2 or 500m.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                      ephemeral-storage:
                        description: Bytes of the node's own disk, which a member uses only for its container's log.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                      memory:
                        description: Bytes of memory, such as 4Gi.
                        minimum: 0.0
                        pattern: ^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$
                        x-kubernetes-int-or-string: true
                    type: object
                type: object
                x-kubernetes-validations:
                - message: spec.resources.requests.cpu must not be more than spec.resources.limits.cpu
                  rule: '!has(self.requests.cpu) || !has(self.limits.cpu) || !(self.requests.cpu == string(self.requests.cpu) ? quantity(self.requests.cpu) : quantity(''0'').add(int(self.requests.cpu))).isGreaterThan((self.limits.cpu == string(self.limits.cpu) ? quantity(self.limits.cpu) : quantity(''0'').add(int(self.limits.cpu))))'
                - message: spec.resources.requests.memory must not be more than spec.resources.limits.memory
                  rule: '!has(self.requests.memory) || !has(self.limits.memory) || !(self.requests.memory == string(self.requests.memory) ? quantity(self.requests.memory) : quantity(''0'').add(int(self.requests.memory))).isGreaterThan((self.limits.memory == string(self.limits.memory) ? quantity(self.limits.memory) : quantity(''0'').add(int(self.limits.memory))))'
                - message: spec.resources.requests.ephemeral-storage must not be more than spec.resources.limits.ephemeral-storage
                  rule: '!has(self.requests.ephemeral__dash__storage) || !has(self.limits.ephemeral__dash__storage) || !(self.requests.ephemeral__dash__storage == string(self.requests.ephemeral__dash__storage) ? quantity(self.requests.ephemeral__dash__storage) : quantity(''0'').add(int(self.requests.ephemeral__dash__storage))).isGreaterThan((self.limits.ephemeral__dash__storage == string(self.limits.ephemeral__dash__storage) ? quantity(self.limits.ephemeral__dash__storage) : quantity(''0'').add(int(self.limits.ephemeral__dash__storage))))'
              retries:
                default: 5
                description: How many times it is sent again, from 0 to 20.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: spec.retries must be from 0 to 20
                  rule: self >= 0 && self <= 20
              serverCertificateSecret:
                description: A Secret with tls.crt and tls.key, and perhaps their ca.crt. Members show that certificate to the clients that ask for a DNS name in it, and their own to the rest.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: spec.serverCertificateSecret must be the name of a Secret
                  rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              service:
                description: The clients' Service.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Such as those that configure a load balancer.
                    type: object
                  type:
                    default: ClusterIP
                    description: ClusterIP, NodePort or LoadBalancer.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                type: object
              tolerance:
                default: 700ms
                description: How late a heartbeat may be before its sender is suspected. It must be more than retries times ackTimeout.
                maxLength: 16
                type: string
                x-kubernetes-validations:
                - message: spec.tolerance must be a duration from 10ms to 10m, such as 2s
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m))+$') && duration(self).getMilliseconds() >= 10 && duration(self).getMilliseconds() <= 600000
              tolerations:
                description: As in a pod.
                items:
                  properties:
                    effect:
                      type: string
                    key:
                      type: string
                    operator:
                      type: string
                    tolerationSeconds:
                      format: int64
                      type: integer
                    value:
                      type: string
                  type: object
                type: array
            type: object
            x-kubernetes-validations:
            - message: spec.clientCASecret needs clientSecurity MutualTLS, or a client could do without a certificate
              rule: '!(has(self.clientCASecret)) || self.clientSecurity == ''MutualTLS'''
            - message: spec.serverCertificateSecret is of no use with clientSecurity Plaintext
              rule: '!has(self.serverCertificateSecret) || self.clientSecurity != ''Plaintext'''
            - message: spec.replicas cannot be set with placement EveryNode
              rule: self.placement == 'Replicas' || !has(self.replicas)
            - message: spec.hostNetwork needs placement EveryNode
              rule: self.placement == 'EveryNode' || !self.hostNetwork
            - message: spec.nodeSelector cannot be set with placement EveryNode
              rule: self.placement == 'Replicas' || !has(self.nodeSelector)
            - message: spec.affinity cannot be set with placement EveryNode
              rule: self.placement == 'Replicas' || !has(self.affinity)
            - message: spec.networkPolicy has no effect with hostNetwork
              rule: '!self.hostNetwork || !self.networkPolicy'
            - message: spec.ackTimeout must not be more than spec.period
              rule: '!self.ackTimeout.matches(''^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m))+$'') || !self.period.matches(''^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m))+$'') || duration(self.ackTimeout).getMilliseconds() <= duration(self.period).getMilliseconds()'
            - message: spec.tolerance must be more than spec.retries times spec.ackTimeout, or the last retry would come too late
              rule: '!self.tolerance.matches(''^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m))+$'') || !self.ackTimeout.matches(''^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m))+$'') || duration(self.tolerance).getMilliseconds() > self.retries * duration(self.ackTimeout).getMilliseconds()'
          status:
            description: What the operator last saw.
            properties:
              backup:
                description: The last backup that was stored in S3 and read back whole.
                properties:
                  bytes:
                    description: Its size.
                    format: int64
                    type: integer
                  checksum:
                    description: The SHA-256 of all but its last 32 bytes, which repeat it.
                    type: string
                  name:
                    description: What spec.restoreFrom.backup would say.
                    type: string
                  time:
                    description: It has every write that was acknowledged before.
                    format: date-time
                    type: string
                  url:
                    description: Where it is.
                    type: string
                required:
                - bytes
                - checksum
                - name
                - time
                - url
                type: object
              backupRequest:
                description: The last value of the annotation quorate.dev/backup that an attempt was made for.
                type: string
              conditions:
                description: 'Available: it serves. Ready: every member is healthy and as the spec says. Consistent: the members'' digests agree (not on a mesh). Spread: no node holds more members than can be lost. BackedUp: the last backup succeeded, and none is overdue.'
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              cutLinks:
                description: In a mesh, the links on which a live member is not heard. At most 100 are listed.
                items:
                  properties:
                    from:
                      description: The member that is not heard.
                      type: string
                    oneWay:
                      description: Whether the other direction works.
                      type: boolean
                    to:
                      description: The member that does not hear it.
                      type: string
                  required:
                  - from
                  - oneWay
                  - to
                  type: object
                type: array
              defaultImage:
                description: The image that members run while spec.image is not set. Upgrading the operator keeps it.
                type: string
              healthy:
                description: How many members are healthy, out of how many, such as 2/3.
                type: string
              history:
                description: In a mesh, one entry for each member that has ever failed.
                items:
                  description: The failures of one member, whichever pods it has had.
                  properties:
                    failures:
                      description: How often it has been suspected or has crashed. A drained node that is turned off is noted below, but not counted.
                      format: int64
                      type: integer
                    lastCause:
                      description: As in members[].cause.
                      type: string
                    lastIncarnation:
                      description: The incarnation that failed last.
                      type: string
                    lastTime:
                      description: When the last failure was first seen.
                      format: date-time
                      type: string
                    member:
                      description: The member's name, which with placement EveryNode is its node's.
                      type: string
                  required:
                  - failures
                  - lastCause
                  - lastTime
                  - member
                  type: object
                type: array
              lastLeader:
                description: The member that was last seen to lead. It stays while nobody does.
                properties:
                  name:
                    description: As in members[].name.
                    type: string
                  process:
                    description: Its container's id. It tells a leader that was restarted from one that never stopped.
                    type: string
                required:
                - name
                - process
                type: object
              members:
                description: One entry for each pod.
                items:
                  properties:
                    cause:
                      description: 'In a mesh, why its peers do not hear it: Unknown, Crashed, Hung, Network, NodeDown or NodeDrained.'
                      type: string
                    incarnation:
                      description: Made when its volume is formatted, so a rebuild changes it and a restart does not. A member with no volume has a new one at each start.
                      type: string
                    leader:
                      description: Whether it leads. In a BftCluster, whether it is the primary.
                      type: boolean
                    name:
                      description: Its pod's name or, with placement EveryNode, its node's.
                      type: string
                    node:
                      description: The node that it runs on.
                      type: string
                    pod:
                      description: Its pod's name, where that is not its own.
                      type: string
                    rebuilds:
                      description: How often it has been rebuilt since it was last healthy for an hour. Further rebuilds wait from 2, and halt at 5.
                      format: int32
                      type: integer
                    role:
                      description: What it does in the cluster.
                      type: string
                    state:
                      description: 'Healthy. Joining: starting or catching up. Suspected: not answering. Faulty: its volume is lost or damaged, or its state is wrong.'
                      enum:
                      - Healthy
                      - Joining
                      - Suspected
                      - Faulty
                      type: string
                  required:
                  - leader
                  - name
                  - role
                  - state
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              quota:
                description: The same as quotaBytes, as a quantity.
                type: string
              quotaBytes:
                description: The most that the store will hold, history included. It follows from the memory limit and the volume size.
                format: int64
                type: integer
              replicas:
                default: 0
                description: How many seats there are in the role that spec.replicas counts.
                format: int32
                type: integer
              restoredFrom:
                description: The backup that the cluster was founded from.
                type: string
            type: object
        required:
        - spec
        title: FailureDetectorMesh
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 40 lower-case letters, digits and hyphens, start with a letter and not end with a hyphen
          rule: size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-operator
  labels:
    app.kubernetes.io/name: quorate-operator
    app.kubernetes.io/instance: "quorate"
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [quorate.dev]
    resources: [paxosstores, bftclusters, replicatedreservationservices, failuredetectormeshes]
    verbs: [get, list, watch, patch]
  - apiGroups: [quorate.dev]
    resources:
      - paxosstores/status
      - bftclusters/status
      - replicatedreservationservices/status
      - failuredetectormeshes/status
    verbs: [update]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [apps]
    resources: [statefulsets, daemonsets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate-operator
  labels:
    app.kubernetes.io/name: quorate-operator
    app.kubernetes.io/instance: "quorate"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: quorate-operator
subjects:
  - kind: ServiceAccount
    name: quorate-operator
    namespace: "quorate-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quorate-operator
  labels:
    app.kubernetes.io/name: quorate-operator
    app.kubernetes.io/instance: "quorate"
  namespace: "quorate-system"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: quorate-operator
  labels:
    app.kubernetes.io/name: quorate-operator
    app.kubernetes.io/instance: "quorate"
  namespace: "quorate-system"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: quorate-operator
subjects:
  - kind: ServiceAccount
    name: quorate-operator
    namespace: "quorate-system"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: quorate-operator
  labels:
    app.kubernetes.io/name: quorate-operator
    app.kubernetes.io/instance: "quorate"
  namespace: "quorate-system"
spec:
  # One works, and the others stand by.
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: quorate-operator
      app.kubernetes.io/instance: "quorate"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: quorate-operator
        app.kubernetes.io/instance: "quorate"
    spec:
      serviceAccountName: quorate-operator
      enableServiceLinks: false
      terminationGracePeriodSeconds: 5
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: quorate-operator
                    app.kubernetes.io/instance: "quorate"
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: "localhost/quorate:dev"
          command: [quorate-operator]
          args:
            - --image=localhost/quorate:dev
            - --cluster-domain=cluster.local
            - --fs-group=65532
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: RUST_LOG
              value: "info"
          ports:
            - name: probe
              containerPort: 8081
          startupProbe:
            httpGet: {path: /livez, port: probe}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /livez, port: probe}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: probe}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 10m
              memory: 64Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]

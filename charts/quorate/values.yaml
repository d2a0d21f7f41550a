# The operator's image. It is also the members' image in each resource that is created while this
# operator runs, unless the resource names another.
image:
  repository: localhost/quorate
  tag: dev

# The cluster's DNS domain. Members record their peers' addresses, so set it before the first
# resource is created.
clusterDomain: cluster.local

# The one namespace that the operator serves, and has rights in. Empty is all. No two operators may
# serve the same namespace.
watchNamespace: ""

crds:
  # The chart installs and upgrades the definitions, and never removes them. It leaves alone any
  # that were installed another way.
  install: true

members:
  # The group that owns the members' volumes. Set it to null where the platform assigns one, as
  # OpenShift does.
  fsGroup: 65532

# docs/monitoring.md describes these. Each `labels` is for the selector of whatever reads the object.
monitoring:
  # For the operator, and for the members in all namespaces. Needs the Prometheus Operator.
  podMonitors:
    enabled: false
    interval: 30s
    labels: {}
  # A PrometheusRule. Needs the Prometheus Operator.
  rules:
    enabled: false
    # Where alerts say that the runbook is.
    runbookURL: docs/runbook.md
    # The names of alerts to leave out.
    disabled: []
    labels: {}
  # A ConfigMap, for Grafana's sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

# The rest is for the operator's own pods. One of them works, and the others stand by.
replicas: 2
logLevel: info
resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {memory: 512Mi}
imagePullSecrets: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""

# The operator's image. It is also the members' image in each resource that is created while this
# operator runs, unless the resource names another.
image:
  repository: localhost/quorate
  tag: dev

# The cluster's DNS domain. Members record their peers' addresses, so set it before the first
# resource is created.
clusterDomain: cluster.local

crds:
  # The chart installs and upgrades the definitions, and never removes them. It leaves alone any
  # that were installed another way.
  install: true

members:
  # The group that owns the members' volumes. Set it to null where the platform assigns one, as
  # OpenShift does.
  fsGroup: 65532

# The rest is for the operator's own pod.
logLevel: info
resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {memory: 512Mi}
imagePullSecrets: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""

# A three-member key-value store that speaks etcd's API and plain HTTP.
apiVersion: quorate.dev/v1alpha1
kind: PaxosStore
metadata:
  name: kv
spec: {}
# Every field is optional. These are the defaults:
#
# spec:
#   replicas: 3                # 1 to 15
#   protocol: MultiPaxos       # or RingBroadcast, or PerKey
#   historyRetention: 1h       # or Never
#   tokenRetention: 5m         # how long an unused login lasts
#   advertisedURLs: []         # for clients outside the cluster
#   extraCertificateNames: []
#   clientCertificates: []     # such as {name: app, prefix: /app/}
#   clientSecurity: MutualTLS  # or TLS, or Plaintext
#   faultInjection: false      # true allows `quorate fault`
#   paused: false              # true: report, but repair nothing
#   hibernated: false          # true: no pods, but the volumes stay
#   deadNodeGrace: 5m          # or Never
#   storage:
#     size: 8Gi
#     whenDeleted: Retain      # or Delete
#   resources:
#     requests: {memory: 256Mi}
#     limits: {memory: 2Gi}    # the quota is a little under half of this

# Three pods that watch each other, and serve what they find at /v1/members and /v1/events.
apiVersion: quorate.dev/v1alpha1
kind: FailureDetectorMesh
metadata:
  name: mesh
spec: {}
# Every field is optional. These are the defaults:
#
# spec:
#   placement: Replicas        # or EveryNode: one pod on each node, in place of replicas
#   replicas: 3                # 1 to 1000
#   hostNetwork: false         # with EveryNode, true watches the nodes' own network
#   period: 500ms              # between two heartbeats
#   ackTimeout: 100ms
#   retries: 5
#   tolerance: 700ms           # more than retries times ackTimeout
#   autodiscovery: false
#   clientSecurity: MutualTLS  # or TLS, or Plaintext
#   faultInjection: false      # true allows `quorate fault`
#   paused: false              # true: report, but replace nothing

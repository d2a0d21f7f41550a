# For ring in playground.yaml.
apiVersion: chaos.quorate.dev/v1alpha1
kind: Experiment
metadata:
  name: ring-quorum-tolerance
spec:
  description: Three of seven members go down at once, and writes go on.
  steps:
    - crash tolerated
    - freeze tolerated

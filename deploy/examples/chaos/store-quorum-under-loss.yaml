# For kv, ring or keys in playground.yaml.
apiVersion: chaos.quorate.dev/v1alpha1
kind: Experiment
metadata:
  name: store-quorum-under-loss
spec:
  description: The store serves through message loss, and with only a bare quorum.
  steps:
    - loss=0.1 all
    - freeze any
    - freeze tolerated

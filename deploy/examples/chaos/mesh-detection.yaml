# For mesh in playground.yaml.
apiVersion: chaos.quorate.dev/v1alpha1
kind: Experiment
metadata:
  name: mesh-detection
spec:
  description: Real failures are reported in time, and a bad network is not taken for one.
  steps:
    - crash any
    - freeze any
    - partition any
    - loss=0.1 all
    - delay=200ms any
    - cut=any any

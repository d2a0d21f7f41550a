# For any kind.
apiVersion: chaos.quorate.dev/v1alpha1
kind: Experiment
metadata:
  name: game-day
spec:
  description: Pod kills alone, which need no faultInjection and no change to the resource.
  duration: 2m
  steps:
    - kill any
    - kill tolerated

# For ring in playground.yaml.
apiVersion: chaos.quorate.dev/v1alpha1
kind: Experiment
metadata:
  name: ring-normal-operation
spec:
  description: With no fault, every member answers from one order of the writes.
  observeOnly: true
  duration: 15s

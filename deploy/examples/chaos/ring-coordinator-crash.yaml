# For ring in playground.yaml.
apiVersion: chaos.quorate.dev/v1alpha1
kind: Experiment
metadata:
  name: ring-coordinator-crash
spec:
  description: >-
    The coordinator crashes under load, twice. Its successor completes the writes that it had begun,
    and those sent during the election take effect once.
  steps:
    - crash leader
    - crash leader

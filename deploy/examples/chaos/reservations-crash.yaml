# For rentals in playground.yaml.
apiVersion: chaos.quorate.dev/v1alpha1
kind: Experiment
metadata:
  name: reservations-crash
spec:
  description: One replica is killed and restarts. Another hangs, and its peers vote it out.
  hold: 10s
  steps:
    - kill replica-1
    - freeze replica-0

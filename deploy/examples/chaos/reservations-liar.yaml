# For rentals in playground.yaml.
apiVersion: chaos.quorate.dev/v1alpha1
kind: Experiment
metadata:
  name: reservations-liar
spec:
  description: A replica gives wrong results. It is outvoted and, after three, replaced.
  steps:
    - lie replica-2

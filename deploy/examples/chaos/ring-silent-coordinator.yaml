# For ring in playground.yaml.
apiVersion: chaos.quorate.dev/v1alpha1
kind: Experiment
metadata:
  name: ring-silent-coordinator
spec:
  description: The coordinator falls silent, so only its missing heartbeats start the election.
  steps:
    - freeze leader
    - partition leader

# For ledger in playground.yaml.
apiVersion: chaos.quorate.dev/v1alpha1
kind: Experiment
metadata:
  name: bft-traitors
spec:
  description: A backup lies, the primary equivocates, and its successor crashes. No answer is wrong.
  steps:
    - lie follower
    - equivocate leader
    - crash leader

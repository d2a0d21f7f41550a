# For kv, ring, keys, ledger or rentals in playground.yaml.
apiVersion: chaos.quorate.dev/v1alpha1
kind: Experiment
metadata:
  name: store-lost-volume
spec:
  description: A member loses its disk and another its memory, and each is rebuilt from the rest.
  steps:
    - lose-volume any
    - corrupt any

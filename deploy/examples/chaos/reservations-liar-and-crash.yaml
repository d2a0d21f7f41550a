# For rentals in playground.yaml.
apiVersion: chaos.quorate.dev/v1alpha1
kind: Experiment
metadata:
  name: reservations-liar-and-crash
spec:
  description: One replica lies while another is down. The other two answer, and both heal.
  steps:
    - lie replica-2 and kill replica-1

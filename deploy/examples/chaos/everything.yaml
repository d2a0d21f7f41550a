# For any kind.
apiVersion: chaos.quorate.dev/v1alpha1
kind: Experiment
metadata:
  name: everything
spec:
  description: Every fault that suits the resource, in a random order.
  duration: 5m
# Every field is optional. These are the others, with their defaults:
#
#   steps: [...]              # all that suit the resource
#   seed: ...                 # a random one
#   hold: 4s                  # how long a freeze or a network fault lasts
#   healWithin: 6m
#   detectWithin: 5400ms      # for a mesh: 3s and twice its period and tolerance
#   keyPrefix: quorate-chaos/
#   observeOnly: false

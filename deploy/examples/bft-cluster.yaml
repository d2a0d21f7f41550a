# A key-value store that stays right while one of its four replicas crashes or lies. Its two
# gateways speak etcd's API and plain HTTP.
apiVersion: quorate.dev/v1alpha1
kind: BftCluster
metadata:
  name: ledger
spec: {}
# Every field is optional. These are the defaults:
#
# spec:
#   replicas: 4                # or 7, or 10
#   gateways: 2                # 1 to 10
#   faultInjection: false      # true allows `quorate fault ledger ledger-replica-1 lie`
#
# The other fields are those of paxos-store.yaml, without `protocol`.

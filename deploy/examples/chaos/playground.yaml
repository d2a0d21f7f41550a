# Resources that welcome every fault, for the experiments beside this file. Apply it with kubectl, or
# give it to `quorate run -f`.
apiVersion: quorate.dev/v1alpha1
kind: PaxosStore
metadata: {name: kv}
spec: {faultInjection: true}
---
apiVersion: quorate.dev/v1alpha1
kind: PaxosStore
metadata: {name: ring}
spec: {faultInjection: true, protocol: RingBroadcast, replicas: 7}
---
apiVersion: quorate.dev/v1alpha1
kind: PaxosStore
metadata: {name: keys}
spec: {faultInjection: true, protocol: PerKey, replicas: 5}
---
apiVersion: quorate.dev/v1alpha1
kind: BftCluster
metadata: {name: ledger}
spec: {faultInjection: true}
---
apiVersion: quorate.dev/v1alpha1
kind: ReplicatedReservationService
metadata: {name: rentals}
spec: {faultInjection: true}
---
apiVersion: quorate.dev/v1alpha1
kind: FailureDetectorMesh
metadata: {name: mesh}
spec: {faultInjection: true, replicas: 5}

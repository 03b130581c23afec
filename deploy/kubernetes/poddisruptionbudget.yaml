apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tailrace
  labels:
    app.kubernetes.io/name: tailrace
spec:
  # Unlike minAvailable, this lets a node be drained even if there is only one replica.
  maxUnavailable: 1
  # Pods that are not ready, as all are while Kafka is away, do not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: tailrace

# For the status page and the API. Prometheus must scrape each pod, and not this address.
apiVersion: v1
kind: Service
metadata:
  name: tailrace
  labels:
    app.kubernetes.io/name: tailrace
spec:
  selector:
    app.kubernetes.io/name: tailrace
  # The page is needed most while Kafka is away, when no pod is ready.
  publishNotReadyAddresses: true
  # Each instance has its own history of lag, so a browser should stay with one.
  sessionAffinity: ClientIP
  ports:
    - name: admin
      port: 8080
      targetPort: admin

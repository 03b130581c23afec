# docs/deployment.md says how to create the Secret, and what to change here.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tailrace
  labels:
    app.kubernetes.io/name: tailrace
spec:
  # More replicas than partitions stand by.
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: tailrace
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tailrace
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      # TAILRACE_SHUTDOWN_TIMEOUT for the last writes, 15 s to commit and to leave the group, and some to spare.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: tailrace
      containers:
        - name: tailrace
          # Build the Dockerfile, push the image, and name it here.
          image: tailrace:local
          args: [run]
          env:
            - name: TAILRACE_KAFKA_BROKERS
              value: SASL_SSL://kafka:9093
            - name: TAILRACE_KAFKA_TOPICS_REGEX
              value: shop\.public\..*
            - name: TAILRACE_KAFKA_SASL_MECHANISM
              value: SCRAM-SHA-512
            - name: TAILRACE_KAFKA_SASL_USERNAME
              value: tailrace
            - name: TAILRACE_KAFKA_SASL_PASSWORD_FILE
              value: /etc/tailrace/secrets/kafka-password
            - name: TAILRACE_DESTINATION
              value: postgres
            - name: TAILRACE_POSTGRES_URL_FILE
              value: /etc/tailrace/secrets/postgres-url
            - name: TAILRACE_TABLES_FILE
              value: /etc/tailrace/tables/tables.yaml
            - name: TAILRACE_ADMIN_ADDR
              value: ":8080"
            - name: TAILRACE_ADMIN_TOKEN_FILE
              value: /etc/tailrace/secrets/admin-token
            - name: TAILRACE_BUFFER_BYTES
              value: 128Mi
            - name: TAILRACE_SHUTDOWN_TIMEOUT
              value: 15s
            - name: TAILRACE_LOG_FORMAT
              value: json
          ports:
            - name: admin
              containerPort: 8080
          # A stalled warehouse or an unreachable Kafka does not fail this, since a restart would cure neither.
          livenessProbe:
            httpGet:
              path: /healthz
              port: admin
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # A pod is ready once it has joined the group, which paces a rollout.
          readinessProbe:
            httpGet:
              path: /readyz
              port: admin
            periodSeconds: 5
            timeoutSeconds: 5
          # Keep the memory at least 256Mi above one and a quarter times TAILRACE_BUFFER_BYTES.
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          # So that `kubectl describe pod` shows why the process stopped.
          terminationMessagePolicy: FallbackToLogsOnError
          # Mount whole folders: Kubernetes never updates a file that is mounted with subPath.
          volumeMounts:
            - name: secrets
              mountPath: /etc/tailrace/secrets
              readOnly: true
            - name: tables
              mountPath: /etc/tailrace/tables
              readOnly: true
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: secrets
          secret:
            secretName: tailrace
            defaultMode: 288 # 0440
        - name: tables
          configMap:
            name: tailrace-tables
        # `tailrace verify` spills to it.
        - name: tmp
          emptyDir: {}

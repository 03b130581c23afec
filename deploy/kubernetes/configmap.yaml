apiVersion: v1
kind: ConfigMap
metadata:
  name: tailrace-tables
  labels:
    app.kubernetes.io/name: tailrace
data:
  # docs/table-options.md lists the options.
  tables.yaml: |
    tables:
      audit_*:
        tier: 2

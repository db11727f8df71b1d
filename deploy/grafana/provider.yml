apiVersion: 1
providers:
  - name: cycletap
    type: file
    options:
      path: /etc/grafana/dashboards

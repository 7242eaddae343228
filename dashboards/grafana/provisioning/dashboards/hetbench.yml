apiVersion: 1
providers:
  - name: hetbench
    folder: hetbench
    type: file
    options:
      # Where the files of dashboards/grafana/boards were copied to.
      path: /var/lib/grafana/dashboards/hetbench

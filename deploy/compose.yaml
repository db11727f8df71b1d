# CAN links live in the host's network, so all three services run there, each bound to loopback.
name: cycletap

services:
  cycletap:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: listen ${CHANNELS:-can0} --config /etc/cycletap/cycletap.toml
    network_mode: host
    restart: unless-stopped
    stop_grace_period: 30s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    tmpfs: [/tmp]
    volumes:
      - .:/etc/cycletap:ro
      - store:/var/lib/cycletap

  prometheus:
    image: prom/prometheus:v2.53.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    network_mode: host
    restart: unless-stopped
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:11.1.0
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set GRAFANA_PASSWORD}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    network_mode: host
    restart: unless-stopped
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/cycletap.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/cycletap.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/cycletap.json:ro
      - grafana:/var/lib/grafana

volumes:
  store:
  prometheus:
  grafana:

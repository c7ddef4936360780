# docker compose up                            on the CPU
# TOLKA_LANGUAGES=de,es docker compose up      with these languages, or with all
# docker compose --profile gpu up tolka-gpu    on an NVIDIA GPU, in its place
# docker compose run --rm pull de-en           install a model, which a running server then has
# docker compose --profile monitoring up       with Prometheus, and Grafana on 127.0.0.1:3000

x-service: &service
  ports: ["127.0.0.1:8000:8000"]
  volumes: ["models:/data"]
  environment:
    TOLKA_LANGUAGES:
    TOLKA_MODEL_INDEX:
    # It answers to these names and to localhost. If you publish the port more widely, add the name that clients use.
    TOLKA_ALLOWED_HOST: ${TOLKA_ALLOWED_HOST:-tolka tolka-gpu}
  restart: unless-stopped
  stop_grace_period: 2m

services:
  tolka:
    <<: *service
    build: { context: ., target: cpu }

  tolka-gpu:
    <<: *service
    profiles: [gpu]
    build: { context: ., target: cuda }
    networks: { default: { aliases: [tolka] } }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  pull:
    profiles: [pull]
    build: { context: ., target: convert }
    environment:
      TOLKA_MODEL_INDEX:
    volumes: ["models:/data"]

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - ./deploy/monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - metrics:/prometheus

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true" # As a viewer. There is no account to log in to.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboard.json
    volumes:
      - ./deploy/monitoring/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./deploy/monitoring/dashboard.json:/etc/grafana/dashboard.json:ro

volumes:
  models:
  metrics:

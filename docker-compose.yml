# docker compose up                            on the CPU
# docker compose --profile gpu up tolka-gpu    on an NVIDIA GPU, in its place

x-service: &service
  ports: ["127.0.0.1:8000:8000"]
  volumes: ["models:/data"]
  restart: unless-stopped

services:
  tolka:
    <<: *service
    build: { context: ., target: cpu }

  tolka-gpu:
    <<: *service
    profiles: [gpu]
    build: { context: ., target: cuda }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

volumes:
  models:
